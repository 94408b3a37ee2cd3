"""KE-DELEX and KE-RELEX in one go, with an account of what they made."""

import logging
from pathlib import Path
from typing import Any

import polars as pl

from ke_core.base import storage
from ke_core.base.errors import InputError
from ke_core.base.settings import Recipe
from ke_core.corpora.source import Source, spec_of
from ke_core.delex.rejections import describe
from ke_core.kb.corpus import Corpus
from ke_core.models.finetuned.adapting import write_lessons
from ke_core.models.loading import MANIFEST
from ke_core.pipeline.methods import method_for
from ke_core.templates.template import write_templates

logger = logging.getLogger(__name__)

SAMPLES = 10


def write_generated(
    source: Source, corpus: Corpus[Any], written: Path | None, recipe: Recipe, out: Path
) -> dict[str, Any]:
    check_out(out, source)
    method = method_for(corpus.kb)
    templates, shortfalls = method.make_templates(corpus, recipe.generate.for_templates)
    templates = method.read_written(written, corpus.kb, source.table_name) + templates
    dialogues, has_own_kbs = out / "dialogues.parquet", spec_of(source.corpus).has_own_kbs
    # Neither file replaces an older one until both are written.
    with storage.named_by_user(out), storage.atomic(dialogues) as draft:
        if has_own_kbs:
            write_lessons(templates, corpus, recipe, draft)
        else:
            method.write_dialogues(templates, corpus.kb, recipe.generate, recipe.seed, draft)
        write_templates(templates, out / "templates.parquet")
    sizes, untaught = ({}, []) if has_own_kbs else method.coverage(corpus.kb, dialogues)
    for line in describe(shortfalls) + untaught:
        logger.info("%s", line)
    rejected = sum(shortfall.rejected for shortfall in shortfalls)
    return {
        "name_column": ",".join(corpus.kb.as_tables.name_columns),
        "fact_columns": ",".join(corpus.kb.fact_columns),
        "column_kinds": ", ".join(corpus.kb.as_tables.column_kinds),
        **sizes,
        "dialogues_used": sum(template.kind == "example" for template in templates),
        "dialogues_shortened": len(shortfalls) - rejected,
        "dialogues_rejected": rejected,
        "templates": len(templates),
        "ke_dialogues": storage.count_rows(dialogues),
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
    own = head.join(templates, "template_id", "semi", maintain_order="left")
    chosen = (own if len(own) else head).unique("template_id", keep="last", maintain_order=True).head(SAMPLES)
    return ["sample: " + " ⏎ ".join(turn["content"] for turn in talk) for talk in chosen["messages"].to_list()]
