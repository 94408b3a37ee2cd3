"""All that a reader is trained from: a KB's columns, how people ask about them, and the replies. It holds no row.

The reader turns a request into a `Meaning`: one plan, some flags, and pointers at earlier tokens. The plan opens a path
through the reply's places. Which step is taken from each depends on the meaning and on the rows that were found.
"""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, Self

BLUEPRINT = "blueprint.json"
NAME = 0
"""The place of the names among the columns."""
NEIGHBOURS = 1
"""A graph's one other column."""
MAX_ROLES_IN_PATHS = 32
UPPER_BOUNDS, LOWER_BOUNDS = ("under", "at most"), ("over", "at least")
BOUNDS = (*LOWER_BOUNDS, *UPPER_BOUNDS)
LIKELY_SPAN = (0, 0.0, "by name")
SPANS = [(0, -5.0, "by name"), (0, -3.0, "by letters"), LIKELY_SPAN, (1, -1.0, "by long name")]
"""The words that are tried as a loose name, in turn: which of the reader's two tags marks them, from what logit, and
which names they may be. The first tag is for the whole name, and the second for all but its last word, which may be a
word after it. A narrow span cannot be a short name, or "Amber Falcon" would pass for "Amber"."""

WHOLE = "whole"
"""The form of a text that keeps its full stop."""

Rules = dict[str, list[str]]
"""Lines of the stock's grammar, by name."""


def faq_plan(table: str, question: str) -> str:
    return f"faq {table} {question}"


@dataclass(frozen=True)
class Column:
    """Tables that have the same column share it."""

    name: str
    label: str
    kind: str
    link: str | None = None
    """The table whose rows its values name."""
    is_ordered: bool = False
    rules: Rules = field(default_factory=dict)

    @property
    def is_typed(self) -> bool:
        """Whether a request can hold one of its values."""
        return self.kind not in ("yes_no", "text")

    @property
    def can_be_avoided(self) -> bool:
        return self.kind in ("category", "list")


@dataclass(frozen=True)
class Derivation:
    """A reply that a template's query decides, given the values in the request."""

    template_id: str
    reply: str
    inputs: dict[str, int]
    """The column of each slot in the request."""


@dataclass(frozen=True)
class Slot:
    """A kind of token that the KB decides. A row's token writes nothing, and makes that row the one spoken of.

    A node's `edges` by one role are such a row too. That role is the slot's `table`. A `probe` only finds out
    whether a row exists. An `answer` is that to the FAQ's question in its `forms`.
    """

    what: Literal["row", "edges", "value", "number", "count", "result", "answer", "probe", "letter", "end"]
    table: str = ""
    column: int = NAME
    forms: list[str] = field(default_factory=list)
    derivations: list[Derivation] = field(default_factory=list)


@dataclass(frozen=True)
class Step:
    """A token that writes its text and leads to a place. Of several whose needs are met, the first is taken."""

    text: str
    needs: dict[str, bool]
    place: int
    choice: int | None = None
    """Of steps that have one, the reader takes the wording that it likes best."""


@dataclass(frozen=True)
class Place:
    slot: int | None
    gates: list[str]
    """What the slot's token must match."""
    then: list[Step]
    """What follows the slot's token."""
    otherwise: list[Step]
    """What follows if no token fits."""


@dataclass(frozen=True)
class Meaning:
    plan: str
    flags: list[str] = field(default_factory=list)
    pointers: dict[str, str] = field(default_factory=dict)
    """What each points at. Any other points at the first token, which stands for nothing."""


@dataclass(frozen=True)
class Exchange:
    """A request of an example dialogue. Its pieces are text and slots, in turn."""

    pieces: list[str]
    columns: dict[str, int]
    meaning: Meaning
    table: str


@dataclass(frozen=True)
class Reading:
    """What the reader should make of the history before a real reply."""

    plans: list[str]
    """Any of them will do."""
    flags: list[str]
    pointers: dict[str, int]
    merits: dict[str, float]
    """Of the wordings that could have been chosen, by their numbers."""


@dataclass(frozen=True)
class Heard:
    """A turn of a real dialogue."""

    role: str
    texts: list[str]
    mentions: list[list]
    """One lies between each two texts: the number of what it means, its key as it was typed, and its features."""
    reading: Reading | None


Recording = list[Heard]


@dataclass
class Blueprint:
    columns: list[Column]
    tables: dict[str, list[int]]
    """The places of each table's fact columns."""
    rules: Rules = field(default_factory=dict)
    roles: list[Column] = field(default_factory=list)
    """Of a graph."""
    examples: list[list[Exchange]] = field(default_factory=list)
    typed_forms: list[list[str]] = field(default_factory=list)
    """Each is a column's name and a form in which users type its values, such as `ly`."""
    slots: list[Slot] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)
    plans: dict[str, list[Step]] = field(default_factory=dict)
    declines: list[str] = field(default_factory=list)
    earlier_exchanges: int = 3
    """How many of them the model reads."""
    faqs: dict[str, list[str]] = field(default_factory=dict)
    """The questions of each table that is an FAQ. The reader learns these, and not their answers."""
    recordings: list[Recording] = field(default_factory=list)
    wordings: int = 0
    """How many of the recordings' replies are kept."""
    synonyms: dict[str, list[str]] = field(default_factory=dict)
    """The recordings' other words for names and values."""
    has_own_kbs: bool = False
    """Each dialogue brings its rows, and the KB only lists their names and values."""

    @property
    def facts(self) -> range:
        return range(1, len(self.columns))

    @property
    def quotes(self) -> bool:
        return Slot("letter") in self.slots

    @property
    def follows_paths(self) -> bool:
        """Whether one request may follow two edges. Each pair of roles takes tokens of its own."""
        return len(self.roles) <= MAX_ROLES_IN_PATHS

    @property
    def ordered(self) -> list[int]:
        return [place for place in self.facts if self.columns[place].is_ordered]

    @property
    def pointers(self) -> list[str]:
        wants = [f"want {place}" for place in self.facts if self.columns[place].is_typed]
        return ["name", "second", "avoid", *wants, *(BOUNDS if self.ordered else ())]

    @property
    def flags(self) -> list[str]:
        yes_no = [place for place in self.facts if self.columns[place].kind == "yes_no"]
        return [
            "loose",  # The name is no token of its own, so it is matched by its letters.
            *(f"then {role}" for role in range(len(self.roles)) if self.follows_paths),
            *(f"ask {place}" for place in self.facts),
            *(f"{answer} {place}" for place in yes_no for answer in ("yes", "no")),
            *(f"{use} {place}" for place in self.ordered for use in ("range", "lowest", "highest")),
        ]

    @property
    def feature_count(self) -> int:
        """What the reader sees of the KB in a token: its columns, the tables that it names a row of, and four more."""
        return len(self.columns) + len(self.tables) + 4

    @property
    def elsewhere_feature(self) -> int:
        """Of a value that several columns of categories hold. It looks like one of the column that has it most."""
        return self.feature_count - 4

    def in_a_name_feature(self, is_crowded: bool) -> int:
        """Of an ordinary piece of text that some name holds. Among many names, most pieces are."""
        return self.feature_count - 2 - is_crowded

    @property
    def number_feature(self) -> int:
        return self.feature_count - 1

    def name_features(self, table: str) -> list[int]:
        return [NAME, len(self.columns) + list(self.tables).index(table)]

    def value_features(self, place: int) -> list[int]:
        column = self.columns[place]
        features = [place, *(self.name_features(column.link) if column.link else [])]
        return features + [self.number_feature] * (column.is_ordered and "has_days" not in column.rules)

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)), encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> Self:
        stored = json.loads(path.read_text(encoding="utf-8"))

        def steps(fields: list[dict]) -> list[Step]:
            return [Step(**step) for step in fields]

        parts = {
            **{name: [Column(**column) for column in stored[name]] for name in ("columns", "roles")},
            "examples": [
                [Exchange(**turn | {"meaning": Meaning(**turn["meaning"])}) for turn in example]
                for example in stored["examples"]
            ],
            "recordings": [
                [Heard(**turn | {"reading": turn["reading"] and Reading(**turn["reading"])}) for turn in recording]
                for recording in stored.get("recordings", [])
            ],
            "slots": [
                Slot(**slot | {"derivations": [Derivation(**fields) for fields in slot["derivations"]]})
                for slot in stored["slots"]
            ],
            "places": [
                Place(place["slot"], place["gates"], steps(place["then"]), steps(place["otherwise"]))
                for place in stored["places"]
            ],
            "plans": {plan: steps(first) for plan, first in stored["plans"].items()},
        }
        return cls(**stored | parts)
