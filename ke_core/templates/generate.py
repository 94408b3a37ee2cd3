"""All the templates of a corpus, with an account of the dialogues that fell short."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ke_core.corpora.corpus import Corpus
from ke_core.errors import InputError
from ke_core.kb.table import Table
from ke_core.kb.tables import KB
from ke_core.recipes import TemplateSettings
from ke_core.templates.delex import Shortfall
from ke_core.templates.drills import drill_templates, drills_asked_as, mixed_answer_templates
from ke_core.templates.refusals import empty_cell_templates, unknown_name_templates
from ke_core.templates.searches import search_templates
from ke_core.templates.table_choice import delex_corpus
from ke_core.templates.template import Template, some_of
from ke_core.templates.variants import variant_templates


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


def built_in_templates(
    table: Table, kb: KB, examples: Sequence[Template], settings: TemplateSettings
) -> list[Template]:
    if table.name in settings.sampled_tables:
        return []
    own = [example for example in examples if example.table == table.name]
    drills = drill_templates(table, settings.drills_per_fact)
    templates = [
        *drills,
        *mixed_answer_templates(drills, table),
        *search_templates(table, own, settings.searches_per_fact),
    ]
    if settings.refusals:
        templates += empty_cell_templates(drills + drills_asked_as(own, table), table)
        templates += unknown_name_templates(own + drills, kb)
    ending = f"-of-{table.name}" if len(kb.tables) > 1 else ""
    return [
        replace(
            one,
            table=table.name,
            template_id=one.template_id + ending,
            variant_of=one.variant_of and one.variant_of + ending,
        )
        for one in templates
    ]


def describe(shortfalls: Sequence[Shortfall]) -> list[str]:
    """A line for each reason, with its first example."""
    examples = {shortfall.reason: shortfall for shortfall in reversed(shortfalls)}
    rejected = Counter(shortfall.reason for shortfall in shortfalls if shortfall.rejected)
    return [
        f"{_tally(rejected[reason], count - rejected[reason])} for this reason: {reason}, "
        f"as in dialogue {examples[reason].source_id}: {examples[reason].turn!r}"
        + (f" (at {examples[reason].word!r})" if examples[reason].word else "")
        for reason, count in Counter(shortfall.reason for shortfall in shortfalls).most_common()
    ]


def _tally(rejected: int, shortened: int) -> str:
    return " and ".join(
        f"{count} {fate}" for count, fate in [(rejected, "rejected"), (shortened, "shortened")] if count
    )
