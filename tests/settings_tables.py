"""The reference's tables of settings, from their declarations. `python -m tests.settings_tables` rewrites them."""

import json
from collections import defaultdict
from pathlib import Path

from pydantic import BaseModel

from ke_core.base.settings import Recipe, TrainSettings, TuningSettings

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
START, END = "<!-- settings -->", "<!-- end of settings -->"
TIERS = {
    "Those that most users need": (
        *("method", "seed", "kb.tables", "kb.name_column", "kb.fact_columns", "kb.labels", "kb.kinds"),
        *("imprint.synonyms", "imprint.declines", "gate.enabled", "gate.max_lost_share", "gate.accept_columns"),
    ),
    "Imprinting, the audit, the gate and machines": ("kb.", "imprint.", "evaluate.", "gate.", "launch."),
    "Fine-tuning": ("generate.", "model.", "train.", "update.", "polish.", "adapt."),
    "Recommending": ("recommend.", "respond."),
}


def declarations():
    for group, field in list(Recipe.model_fields.items())[1:]:
        if isinstance(field.default, BaseModel):
            yield from ((f"{group}.{name}", inner) for name, inner in type(field.default).model_fields.items())
        else:
            yield group, field


def meaning(key, field):
    """A setting without words of its own means what its namesake does."""
    name = key.rpartition(".")[2]
    fields = [field, *(group.model_fields.get(name) for group in (TuningSettings, TrainSettings))]
    return " ".join(next(field.description for field in fields if field and field.description).split())


def shown(field):
    value = field.default
    return "" if value in (None, {}, []) else f"`{value if isinstance(value, str) else json.dumps(value)}`"


def tables():
    rows = {title: defaultdict(list) for title in TIERS}
    for key, field in declarations():
        title = next(title for title, starts in TIERS.items() if key.startswith(starts))
        rows[title][key.rpartition(".")[2], meaning(key, field)].append((key, "" if key == "method" else shown(field)))
    for title, groups in rows.items():
        lines = [
            f"| {', '.join(f'`{key}`' for key, _ in same)} | {', '.join(filter(None, dict(same).values()))} | {words} |"
            for (_, words), same in groups.items()
        ]
        yield "\n".join([f"### {title}\n", "| Setting | Default | Meaning |", "|---|---|---|", *lines])


def with_tables(page):
    return "\n\n".join([page.partition(START)[0] + START, *tables(), END + page.partition(END)[2]])


if __name__ == "__main__":
    PAGE.write_text(with_tables(PAGE.read_text()))
