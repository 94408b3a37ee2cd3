"""All the templates of a corpus, with an account of the dialogues that fell short."""

from collections import Counter
from collections.abc import Sequence

from ke_core.corpora.corpus import Corpus
from ke_core.templates.delex import Shortfall, delex
from ke_core.templates.drills import drill_templates
from ke_core.templates.refusals import empty_cell_templates, unknown_name_templates
from ke_core.templates.searches import search_templates
from ke_core.templates.template import Template
from ke_core.templates.variants import variant_templates


def make_templates(
    corpus: Corpus, drills_per_fact: int, variants: int = 0, searches_per_fact: int = 0, refusals: bool = False
) -> tuple[list[Template], list[Shortfall]]:
    examples, shortfalls = delex(corpus.splits["train"], corpus.kb, corpus.absent_values)
    reworded = variant_templates(examples, variants, corpus.absent_values)
    drills = drill_templates(corpus.kb, drills_per_fact)
    templates = [*examples, *reworded, *drills, *search_templates(corpus.kb, examples, searches_per_fact)]
    if refusals:
        templates += [*empty_cell_templates(drills, corpus.kb), *unknown_name_templates(examples + drills, corpus.kb)]
    return templates, shortfalls


def describe(shortfalls: Sequence[Shortfall]) -> list[str]:
    """A line for each reason, with its first example."""
    examples = {shortfall.reason: shortfall for shortfall in reversed(shortfalls)}
    rejected = Counter(shortfall.reason for shortfall in shortfalls if shortfall.rejected)
    return [
        f"{rejected[reason]} rejected, {count - rejected[reason]} shortened: {reason}, "
        f"as in dialogue {examples[reason].source_id}: {examples[reason].turn!r}"
        for reason, count in Counter(shortfall.reason for shortfall in shortfalls).most_common()
    ]
