"""The sweep flow: one source under several methods, numbers of templates and seeds."""

from dataclasses import replace
from typing import Annotated

import polars as pl
from prefect import flow
from pydantic import Field

from flows import forms
from flows.adapt import CachedRun
from flows.operating import ke_flow
from ke_core.base.settings import Recipe
from ke_core.corpora.source import Source, locate, spec_of
from ke_core.pipeline.kind import read_source
from ke_core.pipeline.kinds import kind_of
from ke_core.pipeline.outputs import outcome
from ke_core.research.sweep import plan_points, templates_of
from tasks.publish import Result, publish_sweep
from tasks.runtime.locks import only_run_for
from tasks.tracking.run import Tracker


@ke_flow("ke-sweep", "Sweep")
def ke_sweep(
    corpus: forms.Corpus = "demo",
    recipe: forms.Recipe = "auto",
    methods: Annotated[str, Field(description="Such as ke,no_ke,kb_input. Default: the corpus's own.")] = "",
    template_counts: Annotated[str, Field(description="Templates for each table, such as 0,10,50,all.")] = "",
    seeds: Annotated[str, Field(description="Such as 0,1,2.")] = "0",
    settings: forms.Settings = None,
    kb: forms.OptionalKB = None,
    dialogues: forms.Dialogues = None,
    templates: forms.Templates = None,
    data: forms.Data = None,
    graph: forms.Graph = False,
) -> Result:
    """Train and score every combination, as nested MLflow runs, and plot the scores. No model is registered."""
    source = locate(None if kb and corpus == "demo" else corpus, kb, dialogues, data, None, templates)
    plans = plan_points(source, recipe, forms.with_graph(settings, graph), methods, template_counts, seeds)
    if not any(chosen.takes_templates for chosen in plans.values()):
        source.recipe(
            recipe, {"method": next(iter(plans.values())).method}
        )  # Refuses templates that no point would use.
    name = f"{source.model_name(None)} sweep"
    with only_run_for(name), Tracker(name, source.corpus, next(iter(plans.values()))) as tracker:
        points = []
        for label, chosen in plans.items():
            place = {
                "point": label,
                "method": chosen.method,
                "template_count": templates_of(chosen),
                "seed": chosen.seed,
            }
            points.append(
                place
                | _as_subflow(
                    label, source if chosen.takes_templates else replace(source, templates=None), chosen, tracker
                )
            )
        table = pl.DataFrame(points, infer_schema_length=None).cast({"template_count": pl.String})
        return publish_sweep(table, spec_of(source.corpus).headline, name, tracker)


def _as_subflow(label: str, source: Source, chosen: Recipe, sweep: Tracker) -> dict[str, float]:
    @flow(name="ke-sweep-point", flow_run_name=label, result_serializer="json")
    def point() -> dict[str, float]:
        with sweep.nested(label, chosen) as tracker:
            run, kind = CachedRun(tracker), kind_of(source.corpus, chosen)
            outputs = kind.train(run, source, read_source(run, source, chosen), chosen)
            outputs = kind.evaluate(run, source, outputs, chosen)
            tracker.record(replace(outputs, remarks=outcome("trained", None)))
        return outputs.metrics()

    return point()
