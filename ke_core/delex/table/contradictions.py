"""Finding the reply of an example dialogue that gives a row another value than the KB does."""

from collections.abc import Iterator
from itertools import pairwise

import regex

from ke_core.base.dialogue import Dialogue
from ke_core.base.mentions import Value
from ke_core.delex.table.mentions import ReadTurn, names_label, read_turn, stems
from ke_core.kb.table import PART, Row, Table
from ke_core.templates import cues
from ke_core.templates.vocabulary import kb_finder

NOT_PLAINLY_A_CELL = regex.compile(
    r"(?i)\?\s*$|\b(?:than|under|over|about|around|below|above|less|more|was|were|if|or|unlike|like|also have|other"
    r"|off|total|together|shipping|delivery|for (?:\d+|two|three|four|five))\b"
)
AMOUNT = r"\d(?:[\d.,]*\d)?"


class ContradictionFinder:
    def __init__(self, table: Table) -> None:
        self._table, self._finder = table, kb_finder(table)

    def find(self, dialogue: Dialogue) -> str | None:
        """A sentence with the KB's value, if a reply contradicts it."""
        names: set[str] = set()
        for message in dialogue.messages:
            turn = read_turn(message, [], self._finder, self._table)
            for start, end in pairwise(cues.clause_edges(turn.blanked)):
                readings = [mention.values for mention in turn.mentions if start <= mention.start < end]
                named = {
                    value.text for values in readings for value in values if value.column == self._table.name_column
                }
                is_about_them = named or regex.match(r"(?i)(?:(?:yes|no), )?(?:it|its|the)\b", turn.text[start:end])
                names = named or (names if turn.role == "assistant" or not readings else set())
                clause = turn.blanked[start:end]
                is_plain = not (cues.NEGATION.search(clause) or NOT_PLAINLY_A_CELL.search(clause))
                if turn.role == "assistant" and is_about_them and len(names) == 1 and is_plain:
                    (name,) = names
                    rows = self._table.rows_with({self._table.name_column: name})
                    for column in self._wrong_columns(rows, readings, turn, start, end):
                        label, value = self._table.labels[column], rows[0][column]
                        return f"{turn.text[start:end].strip()} The KB's {label} of {name} is {value}."
        return None

    def _wrong_columns(
        self, rows: list[Row], readings: list[tuple[Value, ...]], turn: ReadTurn, start: int, end: int
    ) -> Iterator[str]:
        table, text = self._table, turn.text[start:end]
        name = {table.name_column: str(rows[0][table.name_column])}
        held = [value for values in readings for value in values if table.rows_with(name | dict([value]))]
        wrong = [values[0] for values in readings if not set(values) & set(held)]
        suspects = [value.column for value in wrong if not value.text.isdigit()]
        for unit in dict.fromkeys(table.units.values()):
            columns = [column for column in table.units if table.units[column] == unit]
            written = regex.escape(unit)
            numbers = set(map(_number, regex.findall(rf"{written} ?{AMOUNT}|{AMOUNT} ?{written}(?!\w)", text)))
            if numbers and numbers.isdisjoint(_number(row[column]) for row in rows for column in columns):
                suspects.append(max(columns, key=lambda column: stems(table.labels[column]) <= stems(text)))
        for column in table.labels:
            noun = regex.search(rf"(?<![\w.,])({AMOUNT}) (\p{{L}}+)", text)
            is_counted = table.kind(column) == "amount" and noun and names_label(stems(noun[2]), table.labels[column])
            if is_counted and noun and _number(noun[1]) not in {_number(row[column]) for row in rows}:
                suspects.append(column)
        confirmed = {value.column for value in held}
        for column in suspects:
            if column not in confirmed and rows[0].get(column.removesuffix(PART)):
                yield column.removesuffix(PART)


def _number(text: str | None) -> str:
    """Its digits, so that $7.5 is $7.50 and 1,200 is 1200."""
    found = regex.search(AMOUNT, text or "")
    return regex.sub(r"[.,]", "", regex.sub(r"(?<=[.,]\d)0$|[.,]00?$", "", found[0])) if found else ""
