"""What `ke generate` writes and reports."""

import json
import logging
import shutil
import tempfile
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from ke_core.base import storage
from ke_core.base.errors import InputError
from ke_core.base.home import MANIFEST
from ke_core.base.settings import Recipe
from ke_core.corpora.source import Source
from ke_core.kb.graph import REVERSE
from ke_core.kb.kb import KB
from ke_core.kb.read import load_kb
from ke_core.kb.table import TABLE
from ke_core.kb.tables import Tables, links_of
from ke_core.pipeline.disclosure import disclosure
from ke_core.pipeline.generate import TEMPLATES
from ke_core.pipeline.kind import read_source
from ke_core.pipeline.kinds import kind_of
from ke_core.pipeline.run import PlainRun
from ke_core.relex.fill import DIALOGUES
from ke_core.templates import wordings

logger = logging.getLogger(__name__)

SAMPLES = 10
LISTED_ROWS, LISTED_COLUMNS = 3, 40
ADVICE = "See generate.max_dialogues, generate.drills_per_fact, generate.sampled_tables and kb.subgraph_nodes."


def write_generated(source: Source, recipe: Recipe, out: Path) -> dict[str, Any]:
    """Write templates.parquet and dialogues.parquet, and return their counts."""
    check_out(out, source)
    with tempfile.TemporaryDirectory() as scratch:
        run = PlainRun(Path(scratch))
        data = kind_of(source.corpus, recipe).generate(run, source, read_source(run, source, recipe), recipe)
        kb = load_kb(data["kb"])
        sizes, untaught = ({}, []) if source.spec.has_own_kbs else count_taught_facts(kb, data["dialogues"])
        if sizes and recipe.kind == "imprint":  # Its dialogues are only a sample, and every fact is written.
            sizes, untaught = sizes | {"facts_taught": sizes["facts"]}, []
        counts = json.loads(data["templates"].with_name("counts.json").read_text())
        # Neither file replaces an older one until both are written.
        with (
            storage.named_by_user(out),
            storage.atomic(out / DIALOGUES) as dialogues,
            storage.atomic(out / TEMPLATES) as templates,
        ):
            shutil.move(data["dialogues"], dialogues)
            shutil.move(data["templates"], templates)
    for line in [*understood(kb), *untaught]:
        logger.info("%s", line)
    return {
        "name_column": ",".join(kb.name_columns),
        "fact_columns": ",".join(kb.fact_columns),
        "column_kinds": ", ".join(kb.column_kinds),
        **disclosure(kb, kb),
        **sizes,
        **counts,
        "templates": storage.count_rows(out / TEMPLATES),
        "ke_dialogues": storage.count_rows(out / DIALOGUES),
    }


def understood(kb: KB) -> Iterator[str]:
    """How the KB was read, and the settings that would change that."""
    if not isinstance(kb, Tables):
        yield f"A graph of {kb.sizes()['nodes']:,} nodes. kb.labels changes how a relation is spoken of."
        for role, sheet in list(kb.sheets(kb.tables[0]).items())[:LISTED_COLUMNS]:
            for name, _, value in sheet.facts.head(1).iter_rows():
                yield f"  {role}: {wordings.word_for(wordings.answers(sheet)[0], sheet.labels['value'], name, value)}"
        return
    reasons = {(note.table, note.column): note.text.partition(": ")[2].rstrip(".") for note in kb.notes}
    for table in kb:
        title = "The table" + f" {table.name}" * (table.name != TABLE)
        size = f"{len(table.frame):,}"
        yield (
            f"{title} is an FAQ of {size} questions."
            if table.is_faq
            else f"{title} has {size} rows, named by {table.name_column}."
        )
        links = {column: other.name for column, other in links_of(table, kb)}
        for cells in (cells for cells in table.frame if cells.name != table.name_column):
            if cells.name in table.labels:
                kind = f"a row of {links[cells.name]}" if cells.name in links else table.kind(cells.name)
                example = textwrap.shorten(cells.drop_nulls()[0], 50, placeholder="…") if cells.count() else ""
                yield f"  {cells.name}: {kind}, spoken of as {table.labels[cells.name]!r}, such as {example!r}"
            elif reason := reasons.get((table.name, cells.name)):
                yield f"  {cells.name}: left out, since {reason}"
    yield "To change this, set kb.tables, kb.name_column, kb.fact_columns, kb.kinds or kb.labels."


def check_out(out: Path, source: Source) -> None:
    """Only the files of an earlier `ke generate` may be replaced."""
    if (out / MANIFEST).exists():
        raise InputError(f"{out}: this is a model's folder. Name another with --out.")
    if "kb" in source.files and Path(str(source.files["kb"])).resolve() == out.resolve():
        raise InputError(f"{out}: this is the KB's folder, so the output would be read as tables. Name another.")
    for path in (out / "dialogues.parquet", out / "templates.parquet"):
        if path.exists() and not storage.is_ours(path):
            raise InputError(
                f"{path}: ke generate did not write this file, and will not replace it. Name another --out."
            )


def samples(out: Path) -> list[str]:
    """One KE dialogue from each of the first templates, to read before training."""
    head = pl.read_parquet(out / "dialogues.parquet", n_rows=storage.ROW_GROUP, glob=False)
    templates = storage.read_parquet(out / "templates.parquet").filter(pl.col("kind").is_in(["example", "written"]))
    from_examples = head.join(templates, "template_id", "semi", maintain_order="left")
    chosen = (
        (from_examples if len(from_examples) else head)
        .unique("template_id", keep="last", maintain_order=True)
        .head(SAMPLES)
    )
    return ["sample: " + " ⏎ ".join(turn["content"] for turn in talk) for talk in chosen["messages"].to_list()]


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
