"""Visitors' wordings, each filled from the table. A slot says which wish it stands for, so the answer is known."""

import random
import re
import string
import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Literal

import polars as pl

from ke_core.audit.question import Condition, Question, extremes, fitting, measures, names_of
from ke_core.base.english import plural
from ke_core.kb.ordering import MIDNIGHT
from ke_core.kb.table import LIST_GAP, Table
from ke_core.templates.traits import trait_of

WORDINGS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
KINDS = list(WORDINGS["test"])
RELATIONS = {"under": "<", "at_most": "<=", "over": ">", "at_least": ">="}
PRICE = re.compile(r"\b(price|cost|fee|fare|rent)\b", re.IGNORECASE)
UNMET = "refurbished handmade antique waterproof biodegradable patented imported ergonomic certified secluded".split()
MAX_CHOICES = 8


class Lacking(Exception):
    """The table has nothing for some slot."""


def price_column(table: Table) -> str | None:
    return next(
        (one for one, label in table.labels.items() if PRICE.search(label) and measures(table, one) is not None), None
    )


def visitors_question(
    kind: str, table: Table, noun: str, split: Literal["dev", "test"], rng: random.Random
) -> Question | None:
    wording = rng.choice(WORDINGS[split][kind])
    try:
        return _Visitor(table, noun, rng).question(kind, wording)
    except Lacking:
        return None


class _Visitor:
    """Has one row in mind, so that some row fits."""

    def __init__(self, table: Table, noun: str, rng: random.Random) -> None:
        self._table, self._rng, self._place = table, rng, rng.randrange(len(table.frame))
        self._row, self._free = (
            table.frame.row(self._place, named=True),
            rng.sample(list(table.labels), len(table.labels)),
        )
        self._words, self._columns = {"one": noun, "many": plural(noun)}, dict[str, str]()
        self._conditions: list[Condition] = []

    def question(self, kind: str, wording: str) -> Question:
        slots = [slot for _, slot, _, _ in string.Formatter().parse(wording) if slot]
        # Some slots are about the column of another.
        for slot in sorted(dict.fromkeys(slots), key=lambda slot: slot not in ("value", "measure")):
            self._words[slot] = self._words.get(slot) or self._filled(slot, kind)
        table, fits = self._table, fitting(self._table, self._conditions)
        turns, names = wording.format(**self._words).split(" | "), names_of(table, fits)
        asked = Question(kind, turns, "row", table.name, conditions=self._conditions, names=names)
        if kind in ("cheapest", "highest"):
            column = self._price() if kind == "cheapest" else self._columns["measure"]
            asked = replace(asked, names=extremes(table, column, fits, kind == "highest"))
        elif kind == "first_few":
            asked = replace(asked, wants="rows", names=self._cheapest(fits, int(self._words["few"])))
        elif kind == "asked":
            cells = [
                (self._words["name"], self._columns[slot])
                for slot in re.findall(r"{(label2?)}", wording.split(" | ")[-1])
            ]
            return Question(kind, turns, "facts", table.name, cells)
        elif kind in ("choices", "average"):
            return replace(asked, wants="words", any_of=self._choices() if kind == "choices" else self._averages(fits))
        elif kind == "service":
            return Question(kind, turns, "refusal", table.name)
        if not asked.names:
            raise Lacking
        return replace(asked, wants="count" if kind == "counted" else asked.wants, unmet=self._words.get("unknown", ""))

    def _filled(self, slot: str, kind: str) -> str:
        table, rng = self._table, self._rng
        if slot.startswith(("price_", "n_")):
            return self._bound(
                self._price() if slot[0] == "p" else self._columns["measure"], slot.partition("_")[2], slot[0] == "p"
            )
        if slot in ("value", "value2"):
            return self._wish(self._column(slot, "category", "list"))
        if slot in ("or_value", "dropped", "avoided"):
            return self._other_value(slot)
        if slot in ("yes", "has", "no"):
            column = self._column(slot, "yes_no")
            self._conditions.append(Condition(column, "=", "no" if slot == "no" else "yes"))
            trait = trait_of(table.label(column))
            return f"{trait.verb} {trait.rest}" if slot == "has" else re.sub("^an? ", "", trait.rest)
        if slot in ("measure", "label", "label2"):
            kinds = (
                ["amount"]
                if slot == "measure"
                else ["category"]
                if kind == "choices"
                else ["category", "amount", "date", "code"]
            )
            return table.label(self._column(slot, *kinds))
        if slot == "unknown":
            words = table.frame.select(pl.concat_str(pl.all(), ignore_nulls=True).str.to_lowercase()).to_series()
            word = rng.choice(UNMET)
            if words.str.contains(word).any() or word in " ".join(table.labels.values()).lower():
                raise Lacking
            return word
        return str(rng.randint(2, 4)) if slot == "few" else self._row[table.name_column]

    def _column(self, slot: str, *kinds: str) -> str:
        for column in self._free:
            is_a_bound_twice = slot == "measure" and column == price_column(self._table) and len(self._free) > 1
            if self._table.kind(column) in kinds and self._row[column] and not is_a_bound_twice:
                self._free.remove(column)
                return self._columns.setdefault(slot, column)
        if slot == "measure" and (price := price_column(self._table)):
            return self._columns.setdefault(slot, price)
        raise Lacking

    def _price(self) -> str:
        if not (column := price_column(self._table)):
            raise Lacking
        return column

    def _parts(self, column: str, cell: str) -> list[str]:
        return cell.split(LIST_GAP) if self._table.kind(column) == "list" else [cell]

    def _bare(self, column: str, value: str) -> str:
        """Without its label, a value must belong to one column."""
        others = (one for one in self._table.labels if one != column and self._table.kind(one) in ("category", "list"))
        if any(self._table.frame[one].str.contains(value, literal=True).any() for one in others) or len(value) < 3:
            raise Lacking
        return value

    def _wish(self, column: str) -> str:
        value = self._bare(column, self._rng.choice(self._parts(column, self._row[column])))
        self._conditions.append(Condition(column, "=", value))
        return value

    def _other_value(self, slot: str) -> str:
        column = self._column(slot, "category", "list") if slot == "avoided" else self._columns["value"]
        cell = self._table.frame[column][self._rng.randrange(len(self._table.frame))]
        others = [
            part
            for part in self._parts(column, cell or "")
            if part not in ["", *self._parts(column, self._row[column])]
        ]
        if not others or (slot != "avoided" and self._table.kind(column) == "list"):
            raise Lacking
        value = self._bare(column, self._rng.choice(others))
        if slot == "avoided":
            self._conditions.append(Condition(column, "!=", value))
        elif slot == "or_value":
            wanted = next(one for one in self._conditions if one.column == column)
            self._conditions[self._conditions.index(wanted)] = replace(wanted, others=(value,))
        return value

    def _bound(self, column: str, relation: str, is_money: bool) -> str:
        """Any number, a little to the right side of the row's own."""
        known = measures(self._table, column)
        if known is None or (own := known["number"][self._place]) is None or not 0 < own < MIDNIGHT:
            raise Lacking
        is_upper, is_whole = RELATIONS[relation][0] == "<", (known["number"] % 1 == 0).all()
        number = round(
            own * (1 + self._rng.uniform(0.02, 0.3) * (1 if is_upper else -1)),
            0 if is_whole else self._rng.randint(0, 2),
        )
        self._conditions.append(Condition(column, RELATIONS[relation], number))
        unit = self._table.units.get(column, "")
        return (unit if is_money and len(unit) == 1 else "") + (f"{number:.0f}" if number % 1 == 0 else f"{number:.2f}")

    def _cheapest(self, fits: pl.Series, count: int) -> list[str]:
        known = measures(self._table, self._price())
        assert known is not None
        places = known["place"].filter(fits).drop_nulls().sort()
        if len(places) <= count or places[count - 1] == places[count]:
            raise Lacking
        return names_of(self._table, fits & (known["place"] < places[count]).fill_null(False))

    def _choices(self) -> list[list[str]]:
        if len(values := list(self._table.values(self._columns["label"]))) > MAX_CHOICES:
            raise Lacking
        return [values]

    def _averages(self, fits: pl.Series) -> list[list[str]]:
        known = measures(self._table, self._columns["measure"])
        if known is None or not isinstance(mean := known["number"].filter(fits).mean(), float):
            raise Lacking
        return [[f"{mean:{comma}.{digits}f}"] for digits in range(3) for comma in ("", ",")]
