"""A split's dialogues, grouped by the KBs that they bring."""

import json
from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from ke_core.base.dialogue import Dialogue
from ke_core.kb.table import Row, Table
from ke_core.kb.tables import Tables


class OwnKB(BaseModel):
    """Content alone, with no dialogue's id, so that it can be a cache key."""

    table: str
    rows: list[Row]
    histories: list[list[dict[str, str]]]
    """What came before each reply that is wanted from this KB."""

    def as_table(self, kinds: Tables) -> Table:
        return kinds[self.table].with_rows(self.rows)


def own_kbs(dialogues: Sequence[Dialogue]) -> dict[str, OwnKB]:
    """Each under the id of the first dialogue that brings it."""
    return {
        name: OwnKB.model_validate(
            {
                "table": group[0].hints["table"],
                "rows": _rows(group[0]),
                "histories": [history for dialogue in group for history in dialogue.histories()],
            }
        )
        for name, group in _groups(dialogues).items()
    }


def merge_replies(
    dialogues: Sequence[Dialogue], unadapted: Sequence[list[str]], adapted: Mapping[str, list[str]]
) -> list[list[str]]:
    """`adapted` has the replies for each of `own_kbs`. A dialogue without a KB keeps the base model's."""
    by_id = {dialogue.id: replies for dialogue, replies in zip(dialogues, unadapted, strict=True)}
    for name, group in _groups(dialogues).items():
        replies = iter(adapted[name])
        by_id |= {dialogue.id: [next(replies) for _ in dialogue.replies()] for dialogue in group}
    return list(by_id.values())


def _groups(dialogues: Sequence[Dialogue]) -> dict[str, list[Dialogue]]:
    groups: dict[str, list[Dialogue]] = {}
    for dialogue in dialogues:
        if dialogue.hints.get("rows") and dialogue.replies():
            groups.setdefault(json.dumps([dialogue.hints["table"], _rows(dialogue)]), []).append(dialogue)
    return {group[0].id: group for group in groups.values()}


def _rows(dialogue: Dialogue) -> list[Row]:
    return sorted(dialogue.hints["rows"], key=json.dumps)
