"""The facts that no KE dialogue states."""

from pathlib import Path

import polars as pl

from ke_core.kb.tables import KB

LISTED_ROWS = 3
ADVICE = "See generate.max_dialogues, generate.drills_per_fact and generate.sampled_tables."


def coverage(kb: KB, dialogues: Path) -> tuple[dict[str, int], list[str]]:
    facts, untaught = untaught_facts(kb, dialogues)
    sizes = {"rows": sum(map(len, kb.frames.values())), "facts": facts, "facts_taught": facts - len(untaught)}
    return sizes, describe_untaught(untaught)


def untaught_facts(kb: KB, dialogues: Path) -> tuple[int, pl.DataFrame]:
    """How many facts there are, and the name and column of each that is not taught."""
    stated = pl.scan_parquet(dialogues, glob=False).select(pl.col("facts").explode().drop_nulls().hash())
    taught = stated.collect(engine="streaming").to_series().unique().implode()
    total, missing = 0, []
    for table in kb:
        for column in table.labels:
            facts = table.by_name.select(name=table.name_column, column=pl.lit(column), value=column)
            facts = facts.drop_nulls().unique(maintain_order=True)
            total += len(facts)
            left = facts.filter(~pl.struct(pl.all()).hash().is_in(taught))
            missing.append(left.select("name", column=pl.lit(kb.qualified(table, column))))
    return total, pl.concat(missing)


def describe_untaught(untaught: pl.DataFrame) -> list[str]:
    lines = [
        f"  {column} of {len(rows)} rows, such as {', '.join(map(repr, rows['name'].head(LISTED_ROWS)))}"
        for (column,), rows in untaught.group_by("column", maintain_order=True)
    ]
    return [f"{len(untaught)} facts are in no dialogue. {ADVICE}", *lines] if lines else []
