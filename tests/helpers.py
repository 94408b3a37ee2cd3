from pathlib import Path

from ke_core.dialogue import Dialogue, assistant, user
from ke_core.kb.files import table_of_records
from ke_core.recipes import KBSettings


def table(header, *rows, **settings):
    """A KB from lines of cells that are separated by |."""
    records = [dict(zip(header.split("|"), row.split("|"), strict=True)) for row in rows]
    return table_of_records(records, KBSettings(**settings), Path("kb"))


def turns(*texts):
    return [(assistant if index % 2 else user)(text) for index, text in enumerate(texts)]


def dialogue(*texts):
    return Dialogue("example", turns(*texts))


def texts_of(dialogues):
    return [tuple(turn["content"] for turn in messages) for messages in dialogues["messages"].to_list()]
