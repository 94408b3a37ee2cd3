"""The main flow: a KB and dialogues in, a registered model that knows the KB out."""

from pathlib import Path
from typing import Any

from prefect import flow

from flows.adapt import adapt_to_each
from ke_core.corpora.corpus import Corpus
from ke_core.corpora.source import locate, spec_of
from ke_core.storage import fingerprint
from tasks import adapt_steps, steps, train_steps, work_pool
from tasks.outputs import Outputs
from tasks.publish import Result, publish
from tasks.tracking import Tracker


@flow(name="ke-run")
def ke_run(
    corpus: str | None = None,
    kb: Path | None = None,
    dialogues: Path | None = None,
    data: Path | None = None,
    recipe: str | None = None,
    settings: dict[str, Any] | None = None,
    name: str | None = None,
    templates: Path | None = None,
) -> Result:
    """Turn a KB and example dialogues into KE dialogues, train on them, and measure what the model knows."""
    source = locate(corpus, kb, dialogues, data)
    plan = source.recipe(recipe, settings or {})
    seed, adapts = plan.seed, spec_of(source.corpus).has_own_kbs
    if adapts and plan.launch.work_pool:
        work_pool.check_pool(plan.launch.work_pool)

    with Tracker(source.model_name(name), source.corpus, plan) as tracker:
        read = steps.read(source.corpus, source.files, plan.kb)
        table, real = read / "kb.parquet", read / "corpus.parquet"
        written = (templates, source.table_name) if templates else ()
        delexed = steps.delex(real, table, plan.generate.for_templates, *written)
        all_templates = delexed / "templates.parquet"
        filled = steps.relex(all_templates, table, plan.generate, seed)
        generated = filled / "dialogues.parquet"

        trained = train_steps.train_by(plan, real, table, filled, tracker.log_reports)
        weights = trained / "weights"

        scored, adapted, unadapted = {}, None, None
        for split in filter(Corpus.load_splits(real).__contains__, source.splits_scored_with(plan.evaluate.split)):
            replies = steps.answer(weights, real, split, plan.evaluate.max_reply_tokens) / "replies.jsonl"
            if adapts:
                unadapted = steps.score(replies, source.corpus, real, table, split)
                base = adapt_steps.Base.of(weights, all_templates, table, plan)
                by_kb = adapt_to_each(adapt_steps.split_kbs(real, split), base, plan.launch, tracker)
                adapted = adapt_steps.merge(real, split, replies, by_kb)
                replies = adapted / "replies.jsonl"
            scored[split] = steps.score(replies, source.corpus, real, table, split)
        audited = None if adapts else steps.audit(weights, table, plan.evaluate, seed)

        files = {"kb": table, "corpus": real, "templates": all_templates, "dialogues": generated}
        fingerprints = {role: fingerprint(path) for role, path in files.items()}
        model = steps.assemble(weights, table, all_templates, real, source.corpus, plan, fingerprints) / "model"
        return publish(Outputs(files, trained, model, audited, scored, adapted, unadapted), tracker)
