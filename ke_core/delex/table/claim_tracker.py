"""The second step of KE-DELEX: following a dialogue's claims about the KB, as far as the KB confirms them."""

import copy
import re
from collections import Counter
from dataclasses import replace
from itertools import pairwise

from ke_core.base.english import singular
from ke_core.base.mentions import Mention, Value, words
from ke_core.delex.rejections import STRAY_VALUE, UnsupportedClaim
from ke_core.delex.table.claims import Claims, Count, Search, Span
from ke_core.delex.table.loose_words import LooseWords
from ke_core.delex.table.mentions import ReadTurn, names_label, precedes_its_label, stems
from ke_core.delex.table.ordering import Cells, Offer
from ke_core.delex.table.superlatives import RankingTracker
from ke_core.kb.table import LIST_GAP, PART, Table
from ke_core.templates import cues
from ke_core.templates.slots import NUMBER_WORDS
from ke_core.templates.vocabulary import ELSEWHERE


class ClaimTracker:
    """Follows a dialogue turn by turn."""

    def __init__(
        self, kb: Table, stray_words: set[str], loose_words: LooseWords | None, teaches_wordings: bool = False
    ) -> None:
        """Without `loose_words`, a corpus's annotation is trusted to mark all that is about the KB.

        Where the dialogue only `teaches_wordings`, no request is copied to other rows, so its loose words do no harm.
        """
        self._teaches_wordings = teaches_wordings
        self._nouns: set[str] = set()  # Those of the search so far that only some names have.
        self._asked_for: int | None = None  # How many rows the last request wants named.
        self.claims = Claims()
        self._kb = kb
        self._stray_words, self._loose_words = stray_words, loose_words
        self.searches: list[Search] = []
        self._rankings = RankingTracker(kb)
        self._wanted: Cells = {}  # The user's search so far.
        self._insisted: set[str] = set()  # The columns of it that an offer may not ignore.
        self._current: list[Cells] = []  # The rows that "it" may mean, latest first.
        self._doubted: set[str] = set()  # Columns that the user guessed wrongly, until a reply gives the right value.
        self._last_request = ""
        self._has_let_go = False  # An offer may miss an earlier wish if the user gave one up, or if the reply says so.
        self._stated: set[str] = set()  # The columns that this reply gives values of.
        self._is_searching = False  # The last request gave values and no name.
        self._loose: list[str] = []  # The last request's words that bind no cell.
        self._conditions: list[str] = []  # Such words of the search so far.
        self._guessed: list[Value] = []  # The values that the last request asked a row about.

    def read(self, index: int, turn: ReadTurn) -> None:
        if turn.role == "system" and not turn.mentions:  # As true beside one row as beside another.
            return
        nouns = self._loose_words.doubtful_nouns(turn.blanked) if self._loose_words else set()  # Checked as conditions.
        strays = [word for word in words(turn.blanked) if word in self._stray_words and singular(word) not in nouns]
        strays += cues.JUDGEMENT.findall(turn.blanked)
        if strays and not (self._teaches_wordings and turn.role == "user"):
            raise UnsupportedClaim(STRAY_VALUE, strays[0])
        if any(mention.values[0].column == ELSEWHERE for mention in turn.mentions):
            raise UnsupportedClaim("a value of another table")
        turn = self._rankings.take(turn)
        self.claims.speaks_of_pair |= bool(cues.PAIR.search(turn.blanked))
        if turn.role == "assistant":
            before = copy.deepcopy(self.claims) if self._is_searching and not self._rankings.is_open else None
            wanted = dict(self._wanted)
            self._read_reply(index, turn)
            if before and (len(before.rows), len(before.counts)) != (len(self.claims.rows), len(self.claims.counts)):
                self.searches.append(Search(index, before, wanted))
            self.claims.places += self._rankings.settle(turn, self._current, dict(self._wanted))
        else:
            self._read_request(index, turn)

    def _read_request(self, index: int, turn: ReadTurn) -> None:
        few = cues.ASKS_FOR_SO_MANY.search(turn.blanked)
        self._asked_for = NUMBER_WORDS.index(few["n"].lower()) if few else None
        if len(cues.NUMBER.findall(turn.blanked)) > bool(few) and not self._teaches_wordings:
            raise UnsupportedClaim("a number that is not in the KB")
        if any(cues.EXCLUSION.search(turn.text, 0, mention.start) for mention in turn.mentions):
            raise UnsupportedClaim("a request that excludes a value")
        self._last_request = turn.blanked
        self._has_let_go |= bool(cues.LETS_GO.search(turn.blanked))
        mentions = [self._as_part(mention) for mention in turn.mentions]
        names, values = self._split(self._resolve(index, mentions, turn.blanked))
        asked = cues.ASKS_OF_IT.search(turn.blanked)
        if asked and not names and all(asked.start() < mention.start < asked.end() for mention in turn.mentions):
            column = self._kb.name_column
            names = [Value(column, row[column]) for row in self._current if column in row and len(self._current) == 1]
        self._is_searching = bool(values and not names)
        self._guessed = values if names else []
        self._loose = self._loose_words.in_request(turn.blanked) if self._loose_words else []
        if not names and (values or not self._current):
            self._conditions += self._loose
            self._nouns |= self._loose_words.doubtful_nouns(turn.blanked) if self._loose_words else set()
        if names:
            self._current = [self._row_for(dict([name])) for name in reversed(names)]
            for value in values:
                if not self._attach(value, self._current):
                    self._doubted.add(value.column)
                    if self._kb.frame[self._kb.name_column].is_duplicated().any():  # A namesake may have it.
                        self.claims.counts += [Count(dict([name, value]), 0, 0) for name in names]
        elif len(dict(values)) < len(values) and not cues.CHANGE_OF_MIND.search(turn.blanked):
            raise UnsupportedClaim("a request with alternatives")
        elif values:
            self._wanted |= dict(values)
            self._insisted = {value.column for value in values}
            fitting = [row for row in self._current if self._exists(row, dict(values))]
            self._current = fitting[:1]
            for row in self._current:
                row |= dict(values)

    def _read_reply(self, index: int, turn: ReadTurn) -> None:
        self._stated = {value.column for mention in turn.mentions for value in mention.values}
        self._read_bare_denial(turn)
        named = {
            value.text for mention in turn.mentions for value in mention.values if value.column == self._kb.name_column
        }
        if self._asked_for not in (None, len(named)):
            raise UnsupportedClaim("a number that is not in the KB")
        is_confirmed = self._teaches_wordings and self._stated - {self._kb.name_column}
        if self._loose and not self._is_searching and cues.AFFIRMS.match(turn.blanked) and not is_confirmed:
            raise UnsupportedClaim("a yes that no cell confirms", self._loose[0])
        if cues.END_OF_LIST.search(turn.blanked):
            raise UnsupportedClaim("a claim about all rows")
        for start, end in pairwise(cues.clause_edges(turn.blanked)):
            clause = turn.blanked[start:end]
            mentions = [mention for mention in turn.mentions if start <= mention.start < end]
            number = self._stated_number(turn, start, end)
            mentions = [mention for mention in mentions if not number or mention.start != number.start("n")]
            mentions = [self._as_part_or_whole(mention, mentions, clause) for mention in mentions]
            found = self._resolve(index, mentions, clause)
            names, values = self._split(found)
            self._settle_doubts(values)
            if cues.NEGATION.search(clause):
                self._claim_absence(names, values)
                continue
            counted = self._claim_count(index, clause, number, values)
            if values and cues.UNIVERSAL.search(cues.EXACTLY_ONE.sub("", clause)) and len(names) < 2:
                raise UnsupportedClaim("a claim about all rows")
            if names:
                self._describe_named(found)
                if cues.WHOLE_LIST.search(clause):
                    self._claim_whole_list(names, values)
            elif values or counted:
                self._describe_unnamed(values, is_search=counted or clause.rstrip().endswith("?"))
                if not counted and cues.OF_SEVERAL.search(clause):  # "They are in the north" may mean every row.
                    for value in values:
                        self._attach(value, self._current)
            self._check_labels(clause)
            self._check_loose_words(clause, bool(found or counted))
            if not (counted or clause.rstrip().endswith("?")):
                self._claim_plurals(mentions, found)
        if self._doubted:
            raise UnsupportedClaim("a guess of the user's that the reply does not correct")

    def _settle_doubts(self, values: list[Value]) -> None:
        """A whole list answers a guess at a part, as long as the next row's list lacks that part too."""
        for guess in self._guessed:
            if guess.column in self._doubted and any(value.column + PART == guess.column for value in values):
                self._claim_lack(self._current, [guess])
                self._doubted.remove(guess.column)
        self._doubted -= {value.column for value in values}

    def _check_loose_words(self, clause: str, has_claims: bool) -> None:
        is_about_row = has_claims or (self._current and cues.OPENS_WITH_IT.match(clause))
        is_statement = self._loose_words and is_about_row and not clause.rstrip().endswith("?")
        if is_statement and self._loose_words and (loose := self._loose_words.in_statement(clause)):
            raise UnsupportedClaim("a claim about a row that no cell confirms", loose[0])

    def _check_conditions(self, cells: Cells) -> None:
        """Of the rows that the reply offers or counts."""
        names = [stems(row[self._kb.name_column] or "") for row in self._kb.rows_with(cells)] if self._nouns else []
        self._nouns = {noun for noun in self._nouns if all(noun in name for name in names)}
        if (unbound := [*self._conditions, *self._loose, *sorted(self._nouns)]) and not self._teaches_wordings:
            raise UnsupportedClaim("a condition that no cell confirms, or a shortened value", unbound[0])

    def _as_part(self, mention: Mention) -> Mention:
        """Whoever asks for "nuts" wants any list that has them."""
        values = tuple(value for value in mention.values if value.column not in self._kb.list_columns)
        if not values:
            raise UnsupportedClaim("a request for several parts of a list")
        return replace(mention, values=values)

    def _as_part_or_whole(self, mention: Mention, beside: list[Mention], clause: str) -> Mention:
        """The "gluten" of "the allergens are gluten" is the whole list. Not so where the user asked for it."""
        wholes = [value for value in mention.values if value.column in self._kb.list_columns]
        if not wholes or LIST_GAP in wholes[0].text:
            return mention
        asked = Value(wholes[0].column + PART, wholes[0].text) in [*self._wanted.items(), *self._guessed]
        named = [
            dict([value]) for neighbour in beside for value in neighbour.values if value.column == self._kb.name_column
        ]
        is_all = any(self._exists(row, dict(wholes[:1])) for row in named or self._current)
        is_whole = is_all and not cues.NEGATION.search(clause) and not asked
        return replace(mention, values=tuple(wholes)) if is_whole else self._as_part(mention)

    def _read_bare_denial(self, turn: ReadTurn) -> None:
        """A "No." or a "Sorry." that does not say what it denies."""
        lacking = [guess for guess in self._guessed if guess.column in self._doubted and guess.column.endswith(PART)]
        if lacking and cues.REFUSAL.match(turn.blanked):
            self._claim_lack(self._current, lacking)
            self._doubted -= {guess.column for guess in lacking}
            return
        if self._doubted or cues.NEGATION.search(turn.blanked):
            return
        if cues.REFUSAL.match(turn.blanked) or (cues.REGRET.search(turn.blanked) and not turn.mentions):
            if not self._is_searching:
                raise UnsupportedClaim("a denial that the KB does not confirm")
            self._claim_absence([], [])

    def _check_labels(self, clause: str) -> None:
        """In "they have the same colour" or "it has one bedroom", no slot would follow the row."""
        if not self._current or clause.rstrip().endswith("?"):
            return
        given = {column.removesuffix(PART) for column in self._stated | set(self._wanted)}
        if any(stems(label) <= stems(clause) for column, label in self._kb.labels.items() if column not in given):
            raise UnsupportedClaim("a column is spoken of without its value")

    def _resolve(self, index: int, mentions: list[Mention], context: str) -> list[Value]:
        """Choose a column for each mention, and note where it stands."""
        context_stems = stems(f"{context} {self._last_request}")
        named = [
            dict([value]) for mention in mentions for value in mention.values if value.column == self._kb.name_column
        ]

        def evidence(value: Value) -> tuple[bool, bool]:
            held = any(self._exists(row, dict([value])) for row in named or self._current)
            return held, names_label(context_stems, self._kb.label(value.column))

        values = []
        for mention in mentions:
            best, *others = sorted(mention.values, key=evidence, reverse=True)
            if any(other.column != best.column and evidence(other) == evidence(best) for other in others):
                raise UnsupportedClaim("a value that could belong to several columns")
            is_small = best.text.isdigit() and len(best.text) < 3 and best.column != self._kb.name_column
            if is_small and not evidence(best)[1]:  # Some column holds nearly every small number.
                raise UnsupportedClaim("a small number without its column's name (see kb.labels)")
            values.append(best)
            self.claims.spans.append(Span(index, mention.start, mention.end, best, mention.forms))
        return values

    def _split(self, found: list[Value]) -> tuple[list[Value], list[Value]]:
        names = [value for value in dict.fromkeys(found) if value.column == self._kb.name_column]
        return names, [value for value in dict.fromkeys(found) if value not in names]

    def _stated_number(self, turn: ReadTurn, start: int, end: int) -> re.Match[str] | None:
        """The "three" of "there are three", which counts even where the KB holds a 3. A longer value needs "there"."""
        number = cues.COUNT.search(turn.text, start, end)
        if number is None or number["n"] == turn.blanked[slice(*number.span("n"))]:
            return number
        mention = next((mention for mention in turn.mentions if (mention.start, mention.end) == number.span("n")), None)
        if mention is None or precedes_its_label(mention, turn.text, self._kb):
            return None
        is_small = len(mention.values[0].text) < 3
        return number if is_small or turn.text[: number.start()].lower().endswith("there ") else None

    def _claim_lack(self, rows: list[Cells], parts: list[Value]) -> None:
        """The row has a list, and these parts are not in it."""
        name = self._kb.name_column
        for part in parts:
            holders = self._kb.rows_with(rows[0]) if len(rows) == 1 and name in rows[0] else []
            whole = holders[0][part.column.removesuffix(PART)] if len(holders) == 1 else None
            if not whole or part.text in whole.split(LIST_GAP):
                raise UnsupportedClaim("a denial that the KB does not confirm")
            rows[0][part.column.removesuffix(PART)] = whole
            self.claims.counts.append(Count({name: rows[0][name], part.column: part.text}, 0, 0))

    def _claim_absence(self, names: list[Value], values: list[Value]) -> None:
        if values and all(value.column.endswith(PART) for value in values) and (names or self._guessed):
            self._claim_lack([self._row_for(dict([name])) for name in names] or self._current, values)
            return
        if not names and len(dict(values)) == len(values):
            for where in (dict(values), self._wanted | dict(values)):
                if where and not self._kb.rows_with(where):
                    self.claims.counts.append(Count(where, 0, 0))
                    self._insisted, self._current = set(), []
                    return
        raise UnsupportedClaim("a denial that the KB does not confirm")

    def _claim_count(self, index: int, clause: str, number: re.Match[str] | None, values: list[Value]) -> bool:
        exactly_one = cues.EXACTLY_ONE.search(clause)
        fewest = max((least for cue, least in cues.VAGUE_COUNTS.items() if cue.search(clause)), default=0)
        if len(cues.NUMBER.findall(cues.EXACTLY_ONE.sub("", clause))) > bool(number):
            raise UnsupportedClaim("a number that is not in the KB")
        if not (number or exactly_one or fewest):
            return False
        self._check_conditions(where := self._wanted | _once(values))
        actual = len(self._kb.rows_with(where))
        if number:
            text = number["n"].lower()
            confirmed = actual == (int(text) if text.isdigit() else NUMBER_WORDS.index(text)) and not exactly_one
            count = Count(where, 2)
            self.claims.spans.append(Span(index, *number.span("n"), count, () if text.isdigit() else ("words",)))
        elif exactly_one:
            confirmed, count = actual == 1 and not fewest, Count(where, 1, 1)
        else:
            confirmed, count = actual > 1, Count(where, min(fewest, actual))
        if not confirmed or actual < count.low:
            raise UnsupportedClaim("a count that the KB does not confirm")
        self.claims.counts.append(count)
        return True

    def _claim_whole_list(self, names: list[Value], values: list[Value]) -> None:
        for where in (self._wanted, self._wanted | _once(values)):
            if len(self._kb.rows_with(where)) == len(names):
                self.claims.counts.append(Count(dict(where), len(names), len(names)))
                return
        raise UnsupportedClaim("a claim about all rows")

    def _claim_plurals(self, mentions: list[Mention], found: list[Value]) -> None:
        """Talk of "museums" needs two."""
        for mention, value in zip(mentions, found, strict=True):
            where = self._wanted | dict([value])
            if "plural" in mention.forms and len(self._kb.rows_with(where)) > 1:
                self.claims.counts.append(Count(where, 2))

    def _describe_named(self, found: list[Value]) -> None:
        named = {row.get(self._kb.name_column) for row in self.claims.rows}
        rows = {value: self._offer(dict([value])) for value in found if value.column == self._kb.name_column}
        self.claims.offers += [Offer(name.text, dict(self._wanted)) for name in rows if name.text not in named]
        for position, value in enumerate(found):
            if value not in rows:
                before = [rows[name] for name in found[:position] if name in rows][-1:]
                after = [rows[name] for name in found[position:] if name in rows][:1]
                if not self._attach(value, before + after):
                    raise UnsupportedClaim("a value that is not the row's in the KB")
                self._attach(value, list(rows.values()))
        self._current = list(reversed(rows.values()))

    def _describe_unnamed(self, values: list[Value], is_search: bool) -> None:
        shared = _once(values)
        alternatives = [value for value in values if value.column not in shared]
        if len({value.column for value in alternatives}) > 1:
            raise UnsupportedClaim("values of several rows that are not named")
        if self._current and not is_search:
            if not alternatives and (row := next((row for row in self._current if self._exists(row, shared)), None)):
                row |= shared
            elif not all(self._attach(value, self._current) for value in values):
                raise UnsupportedClaim("a value that is not the row's in the KB")
        else:
            self._current = [self._offer(shared | dict([alternative])) for alternative in alternatives] or [
                self._offer(shared)
            ]

    def _offer(self, cells: Cells) -> Cells:
        """A row that the assistant brings up, tied to as much of the user's search as it meets."""
        if not self._kb.rows_with(cells):
            raise UnsupportedClaim("a combination of values that no row has")
        if not any(cells.items() <= row.items() for row in self.claims.rows):
            self._check_conditions(cells)
        row = self._row_for(cells)
        for column in sorted(self._wanted, key=lambda column: column not in self._insisted):
            if not self._attach(Value(column, self._wanted[column]), [row]):
                if column in self._insisted or not (self._has_let_go or column in self._stated):
                    raise UnsupportedClaim("an offer that does not meet the request")
                del self._wanted[column]
        return row

    def _row_for(self, cells: Cells) -> Cells:
        """The fewest rows: reuse the one with this name, or an unnamed one in play that fits."""
        name = self._kb.name_column
        same = (row for row in self.claims.rows if name in cells and row.get(name) == cells[name])
        unnamed = (row for row in self._current if name not in row and name in cells and self._exists(row, cells))
        row = next(same, None) or next(unnamed, None)
        if row is None:
            self.claims.rows.append(row := {})
        row |= cells
        return row

    def _attach(self, value: Value, rows: list[Cells]) -> bool:
        holders = [row for row in rows if self._exists(row, dict([value]))]
        for row in holders:
            row[value.column] = value.text
        return bool(holders)

    def _exists(self, row: Cells, more: Cells) -> bool:
        agree = all(row.get(column, text) == text for column, text in more.items())
        return agree and bool(self._kb.rows_with(row | more))


def _once(values: list[Value]) -> Cells:
    """The values that are alone in their column."""
    sizes = Counter(value.column for value in values)
    return {value.column: value.text for value in values if sizes[value.column] == 1}
