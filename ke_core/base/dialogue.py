"""Dialogue and Turn: the one form that every corpus is read into."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

Role = Literal["system", "user", "assistant"]


class Turn(TypedDict):
    """A chat message, in the form that transformers and other trainers read."""

    role: Role
    content: str


class Hints(TypedDict, total=False):
    """What a corpus's annotation tells the method."""

    table: str
    """Which table the dialogue is about. It may be none of the KB's."""
    rows: list[dict[str, str | None]]
    """That table's rows for this dialogue alone, where each brings its own KB."""
    spans: list[tuple[int, int, int, str | None]]
    """Turn, start, end, and the column that this text is a value of. None if it is not about the KB."""
    bounds: list[tuple[str, str, str]]
    """Column, `=`, `>=` or `<=`, and text: what every row that is spoken of must meet."""
    edges: list[tuple[str, str, str]]
    """On a graph, the triples that the speakers marked as what they talk about."""
    entities: list[tuple[int, int, int, str]]
    """For a recommender, every mention in order: turn, start, end, and the entity's name."""


@dataclass(frozen=True)
class Dialogue:
    id: str
    messages: list[Turn]
    annotation: dict[str, Any] = field(default_factory=dict)
    """`hints`, `calls`, and what the corpus's scorer needs besides the turns. No model sees it."""

    @property
    def hints(self) -> Hints:
        return self.annotation.get("hints", {})

    def histories(self) -> list[list[Turn]]:
        """What came before each reply."""
        return [self.messages[:index] for index in self._replies()]

    def replies(self) -> list[str]:
        return [self.messages[index]["content"] for index in self._replies()]

    def _replies(self) -> list[int]:
        """A call to a booking system is learnt like a reply, but is not said to the user, nor scored."""
        calls = self.annotation.get("calls", ())
        return [index for index, turn in enumerate(self.messages) if turn["role"] == "assistant" and index not in calls]


def user(content: str) -> Turn:
    return {"role": "user", "content": content}


def assistant(content: str) -> Turn:
    return {"role": "assistant", "content": content}
