"""The difference between two versions of a KB, whatever the order of their rows and columns."""

from dataclasses import dataclass
from typing import NamedTuple

from ke_core.base.mentions import squash
from ke_core.kb.table import Fact
from ke_core.kb.tables import KB

ASKED_APART = ("name", "yes_no", "list")


class RowName(NamedTuple):
    table: str
    name: str


TableFact = tuple[str, Fact]
"""A fact, after the name of its table."""


@dataclass(frozen=True)
class Diff:
    added: list[RowName]
    changed: list[RowName]
    removed: list[RowName]
    new: list[TableFact]
    outdated: list[TableFact]
    """Facts that were changed, emptied, or removed with their row."""
    untouched: list[TableFact]
    columns_added: list[str]
    columns_removed: list[str]

    def __bool__(self) -> bool:
        return any([self.added, self.changed, self.removed, self.changes_schema])

    @property
    def changes_schema(self) -> bool:
        return bool(self.columns_added or self.columns_removed)

    @property
    def share(self) -> float:
        """Of the cells that hold a fact in either version, those that differ."""
        touched = len({(table, fact.name, fact.column) for table, fact in self.new + self.outdated})
        return touched / max(1, touched + len(self.untouched))

    def reason_to_retrain(self, max_share: float) -> str | None:
        if self.changes_schema:
            lists = {"added": self.columns_added, "removed": self.columns_removed}
            return "columns were " + " and ".join(f"{verb} ({', '.join(one)})" for verb, one in lists.items() if one)
        if self.share > max_share:
            return f"{self.share:.0%} of the facts changed, and update.max_share is {max_share:g}"
        return None

    def counts(self) -> dict[str, int]:
        rows = {"rows_added": self.added, "rows_changed": self.changed, "rows_removed": self.removed}
        facts = {"new_facts": self.new, "outdated_facts": self.outdated}
        return {name: len(found) for name, found in (rows | facts).items()}


def diff(old: KB, new: KB) -> Diff:
    """Rows are matched by name, so a renamed row is one removed and one added. Case and spacing change no fact."""
    (old_rows, old_facts), (new_rows, new_facts) = _index(old), _index(new)
    touched = {key[:2] for key in old_facts.keys() ^ new_facts.keys()}
    old_columns, new_columns = _columns(old), _columns(new)
    return Diff(
        added=[row for key, row in new_rows.items() if key not in old_rows],
        changed=[row for key, row in new_rows.items() if key in old_rows and key in touched],
        removed=[row for key, row in old_rows.items() if key not in new_rows],
        new=[fact for key, fact in new_facts.items() if key not in old_facts],
        outdated=[fact for key, fact in old_facts.items() if key not in new_facts],
        untouched=[fact for key, fact in new_facts.items() if key in old_facts],
        columns_added=[column for key, column in new_columns.items() if key not in old_columns],
        columns_removed=[column for key, column in old_columns.items() if key not in new_columns],
    )


def _index(kb: KB) -> tuple[dict[tuple[str, ...], RowName], dict[tuple[str, ...], TableFact]]:
    names = (RowName(table.name, name) for table in kb for name in table.frame[table.name_column])
    facts = ((table.name, fact) for table in kb for fact in table.facts())
    return (
        {(row.table, _plain(row.name)): row for row in names},
        {(table, _plain(fact.name), fact.column, _plain(fact.value)): (table, fact) for table, fact in facts},
    )


def _plain(text: str) -> str:
    return squash(text) or text


def _columns(kb: KB) -> dict[tuple[str, str, str], str]:
    """A column that is asked about in another way than before is another column."""
    return {
        (table.name, column, kind if (kind := table.kind(column)) in ASKED_APART else ""): kb.qualified(table, column)
        for table in kb
        for column in table.spoken_columns
    }
