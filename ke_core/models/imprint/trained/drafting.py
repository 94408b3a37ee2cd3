"""The blueprint of a KB's reader, from its schema, its templates and the stock of wordings."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from ke_core.base.english import COMMON_WORDS, singular
from ke_core.base.errors import InputError
from ke_core.kb.corpus import Corpus
from ke_core.kb.graph import Graph
from ke_core.kb.kb import KB
from ke_core.kb.ordering import numbers_of
from ke_core.kb.table import TABLE
from ke_core.kb.tables import Tables, links_of
from ke_core.models.imprint.lessons.grammar import as_text
from ke_core.models.imprint.trained import stock
from ke_core.models.imprint.trained.blueprint import Blueprint, Column, Rules
from ke_core.models.imprint.trained.examples import add_examples
from ke_core.models.imprint.trained.graphs import GraphReplies, add_graph_examples, node_table, roles_of
from ke_core.models.imprint.trained.numbering import check_size
from ke_core.models.imprint.trained.recorded.drafting import add_recordings
from ke_core.models.imprint.trained.replies import DECLINES, Replies, Voice
from ke_core.templates.template import Template

MAX_NAMED_LABELS, MAX_QUESTIONS = 6, 500


def _schema_of(kb: Tables) -> Blueprint:
    """A blueprint with only its columns and tables."""
    blueprint = Blueprint([Column("", "name", "name")], {})
    for table in kb:
        links = {column: other.name for column, other in links_of(table, kb)}
        columns = []
        for name, label in table.labels.items():
            order = numbers_of(table, name)
            rules: Rules = {"has_days": []} if order is not None and (order["place"] != order["number"]).any() else {}
            columns.append(Column(name, label, table.kind(name), links.get(name), order is not None, rules))
        blueprint.columns += [column for column in columns if column not in blueprint.columns]
        blueprint.tables[table.name] = list(map(blueprint.columns.index, columns))
    blueprint.faqs = {table.name: sorted(table.values(table.name_column)) for table in kb if table.is_faq}
    if sum(map(len, blueprint.faqs.values())) > MAX_QUESTIONS:
        raise InputError(f"An FAQ may have at most {MAX_QUESTIONS} questions to be imprinted.")
    return blueprint


def checked_schema(kb: KB) -> Blueprint:
    """It refuses a KB past the limits."""
    tables = node_table(kb) if isinstance(kb, Graph) else kb
    assert isinstance(tables, Tables)
    blueprint = _schema_of(tables)
    check_size(tables, blueprint, len(kb.facts) if isinstance(kb, Graph) else 0)
    blueprint.roles = roles_of(kb) if isinstance(kb, Graph) else []
    return blueprint


def make_blueprint(
    kb: KB, templates: list[Template], declines: Mapping[str, str], corpus: Corpus | None = None
) -> tuple[Blueprint, list[str]]:
    """Return the blueprint, and a line for each template that it lacks, in whole or in part.

    Given a `corpus`, the reader learns its real dialogues in place of the templates.
    """
    blueprint = checked_schema(kb)
    columns = blueprint.columns[1:]
    blueprint.columns[1:] = [
        replace(column, rules=column.rules | stock.rules_for(column, columns[:place]))
        for place, column in enumerate(columns)
    ]
    facts = [replace(role, kind="category") for role in blueprint.roles[::2]] or columns
    blueprint.rules = stock.general_rules(facts)
    *first, last = [column.label for column in facts if column.kind != "text"][:MAX_NAMED_LABELS] or ["name"]
    labels = f"{', '.join(first)} or {last}" if first else last
    talk = {f"talk_{kind}": group["reply"] for kind, group in stock.read("talk").items()}
    declined, talked = (
        {kind: text.replace("{labels}", labels) for kind, text in texts.items()}
        for texts in (DECLINES | dict(declines), talk)
    )
    voice = Voice(declined, talked)
    replies: Replies
    if not isinstance(kb, Tables):
        notices, replies = add_graph_examples(templates, blueprint), GraphReplies(blueprint, voice)
    elif corpus:
        notices, replies = [], add_recordings(corpus, blueprint, voice)
    else:
        notices, replies = add_examples(templates, kb, blueprint, voice), Replies(blueprint, voice)
    replies.add_plans()
    for table in blueprint.tables:
        blueprint.rules[f"own_noun {table}"] = _nouns_for(table, blueprint)
    return blueprint, notices


def _nouns_for(table: str, blueprint: Blueprint) -> list[str]:
    """What a row is called: the table's name, and the word that most often follows a value in the examples."""
    following = Counter(
        singular(words[0].strip(".,?!").lower())
        for example in blueprint.examples
        for exchange in example
        for slot, text in zip(exchange.pieces[1::2], exchange.pieces[2::2], strict=True)
        if exchange.table == table and exchange.columns[slot] and text.startswith(" ") and (words := text.split())
    )
    nouns = [noun for noun, count in following.most_common(1) if count > 1 and noun not in COMMON_WORDS]
    return nouns + ([] if table == TABLE else [as_text(singular(table.replace("_", " ")))])
