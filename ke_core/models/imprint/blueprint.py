"""All that a reader is trained from: a KB's columns, and dialogues whose names and values are blanks. It holds no cell.

The reader sees only what kind of token stands in a blank. For a blank in a reply, it learns which kind of answer is due
and which earlier tokens decide it. The written rows then decide which token of that kind is said.
"""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

BLUEPRINT = "blueprint.json"
NAME = 0
"""The place of the names among the columns."""


@dataclass(frozen=True)
class Column:
    """Tables that have the same column share it."""

    name: str
    label: str
    kind: str
    link: str | None = None
    """The table whose rows its values name."""


@dataclass(frozen=True)
class Derivation:
    """A reply that a template's query decides, given the values in the request."""

    template_id: str
    reply: str
    inputs: dict[str, int]
    """The column of each slot in the request."""


@dataclass(frozen=True)
class Answer:
    """A kind of token that a reply can hold."""

    what: Literal["name", "value", "verdict", "result"]
    """A row's name, its value in a column, a whole yes or no, or a whole reply that was derived from the KB."""
    table: str = ""
    column: int = NAME
    forms: list[str] = field(default_factory=list)
    derivations: list[Derivation] = field(default_factory=list)


@dataclass(frozen=True)
class Blank:
    ref: str
    """Blanks with one `ref` hold the same thing."""
    features: list[int]
    """What the reader sees of it."""
    answer: int | None = None
    subject: str | None = None
    """For a value, the blank with its row's name."""
    wants: list[tuple[int, str | None]] = field(default_factory=list)
    """The columns that a name or a result must match, each with the blank of its value. None is a yes."""
    otherwise: str = ""
    """What is said where no token fits. If it is a sentence, the reply ends there."""
    as_history: list["str | Blank"] = field(default_factory=list)
    """For a token that is a whole reply, how the tokenizer reads that reply in later turns."""


Piece = str | Blank


@dataclass(frozen=True)
class Script:
    turns: list[list[Piece]]
    """Requests and replies in turn."""
    weight: float = 1


@dataclass
class Blueprint:
    columns: list[Column]
    tables: dict[str, list[int]]
    """The places of each table's fact columns."""
    answers: list[Answer] = field(default_factory=list)
    scripts: list[Script] = field(default_factory=list)
    typed_forms: list[tuple[int, str]] = field(default_factory=list)
    """Columns whose values users also type in another form, such as the plural."""

    @property
    def feature_count(self) -> int:
        """One for each column, one for each table, and one for a token that is a whole reply."""
        return len(self.columns) + len(self.tables) + 1

    def name_features(self, table: str) -> list[int]:
        return [NAME, len(self.columns) + list(self.tables).index(table)]

    def value_features(self, column: int) -> list[int]:
        link = self.columns[column].link
        return [column, *(self.name_features(link) if link else [])]

    @property
    def reply_features(self) -> list[int]:
        return [self.feature_count - 1]

    def number_of(self, answer: Answer) -> int:
        """The answer's place among the kinds of answer. A new kind is added."""
        if answer not in self.answers:
            self.answers.append(answer)
        return self.answers.index(answer)

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)), encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**json.loads(path.read_text(encoding="utf-8"), object_hook=_as_part))


def _as_part(fields: dict[str, Any]) -> Any:
    for part in (Column, Derivation, Answer, Blank, Script):
        if fields.keys() == part.__dataclass_fields__.keys() and any(not _is_place(value) for value in fields.values()):
            return part(**fields)
    return fields


def _is_place(value: Any) -> bool:
    """Tables and slots are named by the user, and so may be named like a part's fields. Their values are places."""
    return isinstance(value, int) or (isinstance(value, list) and all(isinstance(item, int) for item in value))
