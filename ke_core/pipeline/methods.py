"""The steps of the method that differ between tables and graphs. Flows ask here, and so are the same for both."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic

import polars as pl

from ke_core.audit import graph as graph_audit
from ke_core.audit import inventions, recall, updates
from ke_core.audit.recall import Reply
from ke_core.base.errors import InputError
from ke_core.base.settings import EvaluateSettings, GenerateSettings, KBSettings, TemplateSettings, UpdateSettings
from ke_core.delex.rejections import Shortfall
from ke_core.delex.table.table_choice import delex_corpus
from ke_core.kb.corpus import Corpus, Kind
from ke_core.kb.diff import Diff, diff
from ke_core.kb.graph import Graph
from ke_core.kb.read import AnyKB
from ke_core.metrics.score import Score
from ke_core.relex import built_in, carry_over, changes, coverage, probes, relex
from ke_core.relex import graph_changes as graph_update
from ke_core.relex import patterns as graph_relex
from ke_core.relex.built_in import built_in_templates
from ke_core.relex.variants import variant_templates
from ke_core.templates import user_file
from ke_core.templates import user_patterns as graph_written
from ke_core.templates.template import Template, some_of

Templates = Sequence[Template]


@dataclass(frozen=True)
class Method(Generic[Kind]):
    read_written: Callable[[Path | None, Kind, str], list[Template]]
    make_templates: Callable[[Corpus[Kind], TemplateSettings], tuple[list[Template], list[Shortfall]]]
    write_dialogues: Callable[[Templates, Kind, GenerateSettings, int, Path], pl.DataFrame | None]
    """May return a log of its rounds."""
    make_probes: Callable[[Kind, GenerateSettings, int], pl.DataFrame]
    coverage: Callable[[Kind, Path], tuple[dict[str, int], list[str]]]
    """The sizes of the KB and of what a file of dialogues teaches, and lines about what it does not."""

    audit: Callable[[Kind, Reply, EvaluateSettings, int], pl.DataFrame]
    ask_for_unknowns: Callable[[Kind, Reply, EvaluateSettings, int], pl.DataFrame]
    recall_scores: Callable[[pl.DataFrame, EvaluateSettings], list[Score]]

    read_next: Callable[[Path, Kind, KBSettings], Kind]
    diff: Callable[[Kind, Kind], Diff]
    changes_written_answers: Callable[[Templates, Kind, Kind], bool]
    """Whether they differ although no fact does."""
    next_templates: Callable[[Templates, Kind, Diff, GenerateSettings], list[Template]]
    lessons: Callable[[Templates, Kind, Kind, Diff, GenerateSettings, UpdateSettings, int], pl.DataFrame]
    probes_for: Callable[[pl.DataFrame, Kind, int], pl.DataFrame]
    audit_changes: Callable[[Kind, Kind, Diff, Reply, EvaluateSettings, int], tuple[list[Score], pl.DataFrame]]


def make_templates(corpus: Corpus, settings: TemplateSettings) -> tuple[list[Template], list[Shortfall]]:
    kb = corpus.kb
    if unknown := set(settings.sampled_tables) - kb.frames.keys():
        raise InputError(f"generate.sampled_tables: no table {min(unknown)!r}. The KB has {', '.join(kb.frames)}.")

    examples, shortfalls = ([], []) if settings.examples == 0 else delex_corpus(corpus, settings.searches_per_fact > 0)
    templates = some_of(examples, settings.examples)
    examples = [template for template in templates if template.kind == "example"]
    for table in kb:
        own = [example for example in examples if example.table == table.name]
        templates += variant_templates(own, settings.variants, corpus.absent_values)
        templates += built_in_templates(table, kb, own, settings)
    return templates, shortfalls


ON_TABLES = Method(
    user_file.read_written_templates,
    make_templates,
    relex.write_dialogues,
    probes.drilled_probes,
    coverage.coverage,
    recall.audit,
    inventions.ask_for_unknowns,
    recall.recall_scores,
    carry_over.read_next_kb,
    diff,
    changes.changes_written_answers,
    carry_over.next_templates,
    changes.lessons,
    changes.probes_for,
    updates.audit_changes,
)

ON_A_GRAPH = Method(
    graph_written.read_written_templates,
    graph_relex.make_templates,
    graph_relex.write_dialogues,
    graph_relex.make_probes,
    graph_relex.coverage,
    graph_audit.audit,
    graph_audit.ask_for_unknowns,
    graph_audit.recall_scores,
    graph_update.read_next,
    graph_update.diff,
    lambda templates, old, new: False,  # Any edge that a pattern could read is in the diff.
    graph_update.next_templates,
    graph_update.lessons,
    graph_update.probes_for,
    graph_audit.audit_changes,
)


def method_for(kb: AnyKB) -> Method[Any]:
    return ON_A_GRAPH if isinstance(kb, Graph) else ON_TABLES


def audit_whole(
    kb: AnyKB, reply: Reply, settings: EvaluateSettings, seed: int
) -> tuple[pl.DataFrame, pl.DataFrame, list[Score]]:
    """The answers about facts, those about what the KB does not hold, and the scores of both."""
    method = method_for(kb)
    answers, unknowns = (ask(kb, reply, settings, seed) for ask in (method.audit, method.ask_for_unknowns))
    return answers, unknowns, method.recall_scores(answers, settings) + inventions.invention_scores(unknowns, settings)
