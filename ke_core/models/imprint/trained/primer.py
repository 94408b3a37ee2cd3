"""The primer: a reader that was trained once on many made-up schemas, and from which a table's reader starts.

Its weights for a column go by the column's topic, such as "price", or else by its kind. `primer_training` makes it.
"""

import json
import re
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from safetensors import safe_open

from ke_core.models.imprint.trained import stock
from ke_core.models.imprint.trained.blueprint import Blueprint

if TYPE_CHECKING:
    import torch

    from ke_core.base.settings import ImprintSettings
    from ke_core.models.imprint.trained.network import Reader

FILE = Path(__file__).with_suffix(".safetensors")
OF_EVERY_SCHEMA = ["elsewhere", "in a crowded name", "in a name", "number", "user", "reply", "common"]
"""The last of a reader's features."""


def suits(blueprint: Blueprint, settings: "ImprintSettings") -> bool:
    if blueprint.roles or blueprint.recordings:
        return False
    return all(getattr(settings, name) == value for name, value in _notes()["settings"].items())


def _notes() -> dict:
    with safe_open(FILE, "numpy") as stored:
        return json.loads(stored.metadata()["notes"])


def row_names(blueprint: Blueprint) -> dict[str, list[str]]:
    """For each matrix that has a row for some part of the schema, what those rows mean in any schema."""
    topics = {id(topic): name for name, topic in stock.read("topics").items()}
    seen: Counter[str] = Counter()
    columns = []
    for column in blueprint.columns:
        sort = f"{topics.get(id(stock.topic_of(column)), 'any')} {column.kind}"
        seen[sort] += 1
        columns.append(f"{sort} {seen[sort]}")

    def general(name: str) -> str:
        first, _, rest = name.partition(" ")
        if first in ("offer", "another", "list", "count", "best") and rest in blueprint.tables:
            return f"{first} table {list(blueprint.tables).index(rest)}"
        is_of_a_column = re.fullmatch(r"(fact|want|ask|yes|no|range|lowest|highest) \d+", name)
        return f"{first} {columns[int(rest)]}" if is_of_a_column else name

    pointers = [*map(general, blueprint.pointers), "common"]
    return {
        "features": [*columns, *(f"table {number}" for number in range(len(blueprint.tables))), *OF_EVERY_SCHEMA],
        "plans": list(map(general, blueprint.plans)),
        "flags": list(map(general, blueprint.flags)),
        "queries": pointers,
        "keys": pointers,
    }


def prime(reader: "Reader", blueprint: Blueprint, axes: "torch.Tensor") -> None:
    """`axes` are those of the word vectors, whose signs differ between machines."""
    from safetensors.torch import load_file

    kept = {name: weights.float() for name, weights in load_file(FILE).items()}
    kept["projection"] = axes @ kept["projection"]
    known, own = _notes()["rows"], row_names(blueprint)
    for name, weights in reader.named_parameters():
        if name not in own:
            weights.data.copy_(kept[name])
        for row, meaning in enumerate(own.get(name, [])):
            if meaning in known[name]:
                weights.data[row] = kept[name][known[name].index(meaning)]
