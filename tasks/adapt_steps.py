"""The cached steps for a corpus whose dialogues each bring a KB."""

import json
import time
from pathlib import Path
from typing import Any, Self

import polars as pl
from pydantic import BaseModel

from ke_core.base import storage
from ke_core.base.settings import AdaptSettings, ModelSettings, Recipe
from ke_core.kb.corpus import Corpus
from ke_core.kb.tables import KB
from ke_core.metrics.predictions import read_predictions, write_predictions
from ke_core.models.finetuned import adapting
from ke_core.models.finetuned.own_kbs import OwnKB, merge_replies, own_kbs
from ke_core.templates.template import read_templates
from tasks.cache import step
from tasks.cache_key import cache_key

REPORT = "report.json"
KB_REPORTS = "kbs.parquet"


class Base(BaseModel):
    """What all the KBs of a run start from."""

    weights: Path
    templates: Path
    kinds: Path
    """A KB with a table of each kind."""
    model: ModelSettings
    settings: AdaptSettings
    max_reply_tokens: int
    seed: int
    key: str
    """Of all the above by content, so that the weights are hashed once and not for each KB."""

    @classmethod
    def of(cls, weights: Path, templates: Path, kinds: Path, plan: Recipe) -> Self:
        parts: dict[str, Any] = {"weights": weights, "templates": templates, "kinds": kinds, "seed": plan.seed}
        parts |= {"model": plan.model, "settings": plan.adapt, "max_reply_tokens": plan.evaluate.max_reply_tokens}
        return cls(**parts, key=cache_key(parts))


@step("ke_core.models.finetuned.own_kbs", "ke_core.kb.corpus")
def split_kbs(out: Path, corpus_file: Path, split: str) -> None:
    """A file for each KB of the split, with the turns to answer from it."""
    for name, own in own_kbs(Corpus.load_splits(corpus_file)[split]).items():
        (out / f"{name}.json").write_text(own.model_dump_json(), encoding="utf-8")


@step(
    "ke_core.models.finetuned.own_kbs",
    "ke_core.models.finetuned.adapting",
    "ke_core.models.finetuned.adapting",
    "ke_core.lm.decoding",
)
def adapt(out: Path, kb: Path, base_key: str, *, base: Base) -> None:
    """Generate this KB's dialogues, train a copy of the base model on them, and answer with it."""
    from ke_core.lm.decoding import Responder
    from ke_core.models.finetuned.adapting import adapted

    start, own = time.perf_counter(), OwnKB.model_validate_json(kb.read_bytes())
    table = own.as_table(KB.load(base.kinds))
    dialogues = adapting.lessons(read_templates(base.templates), table, base.settings, base.seed)
    budget = adapting.token_budget(table, base.settings)
    model, trained = adapted(base.weights, dialogues, budget, base.model, base.settings, base.seed, out)
    replies = Responder(model, base.max_reply_tokens).reply(own.model_dump()["histories"])
    (out / "replies.json").write_text(json.dumps(replies))
    report = {"table": own.table, "facts": adapting.count_facts(table), **trained}
    (out / REPORT).write_text(json.dumps(report | {"seconds": time.perf_counter() - start}))


def read_report(name: str, folder: Path) -> dict[str, Any]:
    return {"kb": name} | json.loads((folder / REPORT).read_text())


@step("ke_core.models.finetuned.own_kbs", "ke_core.kb.corpus", "ke_core.metrics.predictions")
def merge(out: Path, corpus_file: Path, split: str, unadapted: Path, adapted: dict[str, Path]) -> None:
    """The replies of the whole split, and what each KB cost."""
    dialogues = Corpus.load_splits(corpus_file)[split]
    by_kb = {name: json.loads((folder / "replies.json").read_text()) for name, folder in adapted.items()}
    write_predictions(merge_replies(dialogues, read_predictions(unadapted, dialogues), by_kb), out / "replies.jsonl")
    storage.write_parquet(pl.DataFrame([read_report(*one) for one in adapted.items()]), out / KB_REPORTS)
