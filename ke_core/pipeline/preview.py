"""What `ke generate` writes and reports."""

import json
import logging
import shutil
import tempfile
from pathlib import Path
from typing import Any

import polars as pl

from ke_core.base import storage
from ke_core.base.errors import InputError
from ke_core.base.home import MANIFEST
from ke_core.base.settings import Recipe
from ke_core.corpora.source import Source
from ke_core.kb.read import load_kb
from ke_core.pipeline.generate import TEMPLATES
from ke_core.pipeline.kind import read_source
from ke_core.pipeline.kinds import kind_of
from ke_core.pipeline.run import PlainRun
from ke_core.relex.coverage import count_taught_facts
from ke_core.relex.fill import DIALOGUES

logger = logging.getLogger(__name__)

SAMPLES = 10


def write_generated(source: Source, recipe: Recipe, out: Path) -> dict[str, Any]:
    """Write templates.parquet and dialogues.parquet, and return their counts."""
    check_out(out, source)
    with tempfile.TemporaryDirectory() as scratch:
        run = PlainRun(Path(scratch))
        data = kind_of(source.corpus, recipe).generate(run, source, read_source(run, source, recipe), recipe)
        kb = load_kb(data["kb"])
        sizes, untaught = ({}, []) if source.spec.has_own_kbs else count_taught_facts(kb, data["dialogues"])
        counts = json.loads(data["templates"].with_name("counts.json").read_text())
        # Neither file replaces an older one until both are written.
        with (
            storage.named_by_user(out),
            storage.atomic(out / DIALOGUES) as dialogues,
            storage.atomic(out / TEMPLATES) as templates,
        ):
            shutil.move(data["dialogues"], dialogues)
            shutil.move(data["templates"], templates)
    for line in untaught:
        logger.info("%s", line)
    return {
        "name_column": ",".join(kb.name_columns),
        "fact_columns": ",".join(kb.fact_columns),
        "column_kinds": ", ".join(kb.column_kinds),
        **sizes,
        **counts,
        "templates": storage.count_rows(out / TEMPLATES),
        "ke_dialogues": storage.count_rows(out / DIALOGUES),
    }


def check_out(out: Path, source: Source) -> None:
    """Only the files of an earlier `ke generate` may be replaced."""
    if (out / MANIFEST).exists():
        raise InputError(f"{out}: this is a model's folder. Name another with --out.")
    if "kb" in source.files and source.files["kb"].resolve() == out.resolve():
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
