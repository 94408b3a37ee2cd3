"""The facts that no KE dialogue states."""

from pathlib import Path

import polars as pl

from ke_core.kb.graph import REVERSE
from ke_core.kb.kb import KB

LISTED_ROWS, LISTED_COLUMNS = 3, 40
ADVICE = "See generate.max_dialogues, generate.drills_per_fact, generate.sampled_tables and kb.subgraph_nodes."


def count_taught_facts(kb: KB, dialogues: Path) -> tuple[dict[str, int], list[str]]:
    """The sizes of the KB and of what a file of dialogues teaches, and lines about what it does not."""
    fact = pl.col("facts").explode().drop_nulls()
    name, column, value = (fact.struct[part] for part in ("name", "column", "value"))
    both_ways = pl.scan_parquet(dialogues, glob=False).select(
        forward=fact.hash(), backward=pl.struct(name=value, column=REVERSE + column, value=name).hash()
    )
    taught = pl.concat(both_ways.collect(engine="streaming").get_columns()).unique().implode()
    untaught = kb.facts.filter(~pl.struct("name", "column", "value").hash().is_in(taught))
    sizes = kb.sizes() | {"facts": len(kb.facts), "facts_taught": len(kb.facts) - len(untaught)}
    lines = []
    for (table, attribute), rows in untaught.group_by("table", "column", maintain_order=True):
        examples = ", ".join(map(repr, rows["name"].head(LISTED_ROWS)))
        lines.append(f"  {kb.qualified(table, attribute)} of {len(rows)} rows, such as {examples}")
    return sizes, [f"{len(untaught)} facts are in no dialogue. {ADVICE}", *lines[:LISTED_COLUMNS]] if lines else []
