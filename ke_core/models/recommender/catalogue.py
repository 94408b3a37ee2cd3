"""A KB as entities with a name, a type and a text, and a corpus's dialogues linked to them."""

from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from ke_core.base.dialogue import Dialogue
from ke_core.base.errors import InputError
from ke_core.kb.graph import REVERSE, Graph
from ke_core.kb.kb import KB
from ke_core.kb.table import Table, identifier
from ke_core.models.recommender.facts import SEPARATOR, TYPE_HEADERS
from ke_core.models.recommender.linking import Linked, Linker

TURN = pl.Struct({"is_reply": pl.Boolean, "pieces": pl.List(pl.String), "entities": pl.List(pl.Int64)})
LINKED = pl.Schema({"split": pl.String(), "turns": pl.List(TURN)})


def entities_of(kb: KB, type_column: str | None) -> pl.DataFrame:
    """Sorted by name. Of rows that share one, the first stands for all."""
    if type_column and not any(identifier(type_column) in table.frame for table in kb):
        raise InputError(f"recommend.type_column: the KB has no column {type_column!r}.")
    parts = [_of_graph(kb)] if isinstance(kb, Graph) else [_of_table(table, type_column) for table in kb]
    return pl.concat(parts).unique("name", keep="first").sort("name")


def type_columns(chosen: str | None) -> list[str]:
    return [identifier(chosen)] if chosen else list(TYPE_HEADERS)


def _of_table(table: Table, type_column: str | None) -> pl.DataFrame:
    frame, name = table.frame, pl.col(table.name_column)
    typed_by = [column for column in type_columns(type_column) if column in frame]
    # The longest last, since the encoder reads only so far.
    columns = sorted(table.labels, key=lambda column: (frame[column].str.len_chars().mean(), column))
    attributes = (pl.lit(f"{table.labels[column]}: ") + pl.col(column) for column in columns)
    return frame.select(
        name=name,
        type=pl.coalesce(*typed_by[:1], pl.lit(table.name)),
        text=pl.concat_str(name, *attributes, separator=SEPARATOR, ignore_nulls=True),
    )


def _of_graph(graph: Graph) -> pl.DataFrame:
    attribute = (
        pl.col("column").str.replace(f"^{REVERSE}(.*)", "$1 of").str.replace_all("_", " ") + ": " + pl.col("value")
    )
    nodes = pl.DataFrame(list(graph.types.items()), schema=["name", "type"], orient="row")
    attributes = graph.facts.group_by("name").agg(text=attribute.str.join(SEPARATOR))
    text = pl.concat_str("name", "text", separator=SEPARATOR, ignore_nulls=True)
    return nodes.join(attributes, "name", "left").with_columns(text=text)


def link_splits(splits: Mapping[str, Sequence[Dialogue]], names: Sequence[str]) -> pl.DataFrame:
    linker = Linker(names)
    return frame_of({split: map(linker.link, dialogues) for split, dialogues in splits.items()})


def frame_of(splits: Mapping[str, Iterable[Linked]]) -> pl.DataFrame:
    rows = [
        {"split": split, "turns": [utterance._asdict() for utterance in dialogue]}
        for split, dialogues in splits.items()
        for dialogue in dialogues
    ]
    return pl.DataFrame(rows, schema=LINKED)
