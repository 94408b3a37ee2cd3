"""The main flow: a KB and dialogues in, a registered model that knows the KB out."""

from dataclasses import replace
from pathlib import Path

from flows import forms, recommend
from flows.adapt import adapt_to_each
from flows.operating import ke_flow
from ke_core.base.settings import Recipe
from ke_core.corpora.source import Source, locate, refuse_templates, spec_of
from ke_core.kb.corpus import Corpus
from tasks import adapt_steps, gate_steps, steps, train_steps
from tasks.outputs import Outputs, outcome
from tasks.publish import Result, publish, unless_refused
from tasks.runtime import pools
from tasks.tracking.champions import challenging
from tasks.tracking.run import Tracker


@ke_flow("ke-run", "Train")
def ke_run(
    corpus: forms.Corpus = "demo",
    recipe: forms.Recipe = "auto",
    name: forms.Name = None,
    kb: forms.OptionalKB = None,
    dialogues: forms.Dialogues = None,
    settings: forms.Settings = None,
    held_out: forms.HeldOut = None,
    templates: forms.Templates = None,
    data: forms.Data = None,
    graph: forms.Graph = False,
) -> Result:
    """Turn a KB and example dialogues into KE dialogues, train on them, and measure what the model knows."""
    source = locate(None if kb and corpus == "demo" else corpus, kb, dialogues, data, held_out)
    plan = source.recipe(recipe, forms.with_graph(settings, graph))
    return train_and_register(source, templates, plan, source.model_name(name, plan.method))


def train_and_register(
    source: Source, templates: Path | None, plan: Recipe, name: str, reason_to_retrain: str | None = None
) -> Result:
    refuse_templates(templates, plan)
    if plan.method == "recommend":
        return recommend.train_and_register(source, plan, name, reason_to_retrain)
    with challenging(name), Tracker(name, source.corpus, plan) as tracker:
        outputs = train_and_score(source, templates, plan, name, tracker)
        outputs = replace(outputs, remarks=outcome("trained", reason_to_retrain))
        result = publish(outputs, gate_steps.judge(name, outputs, plan), tracker)
    return unless_refused(result)


def train_and_score(source: Source, templates: Path | None, plan: Recipe, name: str, tracker: Tracker) -> Outputs:
    seed, has_own_kbs = plan.seed, spec_of(source.corpus).has_own_kbs
    adapts = has_own_kbs and bool(templates or plan.generate.templates != 0)
    if adapts and plan.launch.work_pool:
        pools.check_pool(plan.launch.work_pool)

    inputs = source.input_fingerprints(templates)
    read = steps.read(source.corpus, source.files, plan.kb)
    table, real = read / "kb.parquet", read / "corpus.parquet"
    gate_steps.admit(name, table, plan)
    written = (templates, source.table_name) if templates else ()
    all_templates = steps.delex(real, table, plan.generate.for_templates, *written) / "templates.parquet"
    filled = steps.relex(all_templates, table, plan.generate, seed)

    trained = train_steps.train_by(plan, real, table, filled, tracker.follow_training)
    weights = trained / "weights"

    scored, adapted, unadapted, asked = {}, None, None, steps.to_score(real, table, plan.evaluate)
    for split in filter(Corpus.load_splits(asked).__contains__, source.splits_scored_with(plan.evaluate.split)):
        replies = steps.answer(weights, asked, split, plan.evaluate.max_reply_tokens) / "replies.jsonl"
        if adapts:
            unadapted = steps.score(replies, source.corpus, asked, table, split)
            base = adapt_steps.Base.of(weights, all_templates, table, plan)
            by_kb = adapt_to_each(adapt_steps.split_kbs(asked, split), base, plan.launch, tracker)
            adapted = adapt_steps.merge(asked, split, replies, by_kb)
            replies = adapted / "replies.jsonl"
        scored[split] = steps.score(replies, source.corpus, asked, table, split)
    audited = None if has_own_kbs else steps.audit(weights, table, plan.evaluate, seed)

    files = {"kb": table, "corpus": real, "templates": all_templates, "dialogues": filled / "dialogues.parquet"}
    model = steps.assemble(weights, files, source.corpus, plan, inputs) / "model"
    return Outputs(files, trained, model, audited, scored, adapted, unadapted)
