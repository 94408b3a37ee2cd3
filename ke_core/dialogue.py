"""Dialogue and Turn: the one form that every corpus is read into."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

Role = Literal["system", "user", "assistant"]


class Turn(TypedDict):
    """A chat message, in the form that transformers and other trainers read."""

    role: Role
    content: str


@dataclass(frozen=True)
class Dialogue:
    id: str
    messages: list[Turn]
    annotation: dict[str, Any] = field(default_factory=dict)
    """What the corpus's scorer needs besides the turns. No model sees it."""

    def histories(self) -> list[list[Turn]]:
        """What came before each reply."""
        return [self.messages[:index] for index, turn in enumerate(self.messages) if turn["role"] == "assistant"]

    def replies(self) -> list[str]:
        return [turn["content"] for turn in self.messages if turn["role"] == "assistant"]


def user(content: str) -> Turn:
    return {"role": "user", "content": content}


def assistant(content: str) -> Turn:
    return {"role": "assistant", "content": content}
