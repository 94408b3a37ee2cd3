"""A few questions about a model's KB, for the chat page to offer."""

from ke_core.audit.visitors import price_column
from ke_core.base.settings import ModelKindName
from ke_core.kb.graph import Graph
from ke_core.kb.kb import KB
from ke_core.kb.table import Table
from ke_core.models.imprint.english.phrases import PLAIN_LABEL
from ke_core.models.imprint.english.predicates import VERBS
from ke_core.templates import wordings
from ke_core.templates.graph_wordings import PHRASINGS

COUNT = 4


def is_worth_asking(table: Table, column: str) -> bool:
    """A link is on the card, and a description comes with "Tell me about"."""
    is_a_link = table.frame[column].str.contains("^https?://").any()
    return (
        table.kind(column) not in ("text", "code")
        and not is_a_link
        and bool(PLAIN_LABEL.fullmatch(table.labels[column]))
    )


def asking(table: Table, column: str, name: str) -> str:
    label = table.labels[column]
    if table.kind(column) == "yes_no":
        return wordings.word_for("<asked>?", label, name)
    return (
        f"{name}: {label}?" if label in VERBS else wordings.word_for("What <is> the <column> of <name>?", label, name)
    )


def first_questions(kb: KB, kind: ModelKindName) -> list[str]:
    drawn = kb.facts.sample(min(len(kb.facts), 200), seed=0, shuffle=True)
    facts = drawn.unique(["table", "column"], keep="first", maintain_order=True).rows()
    if kind == "recommend":
        return [
            "Can you recommend something?",
            *(f"I liked {name}. What else would I like?" for _, name, *_ in facts[:2]),
        ]
    if isinstance(kb, Graph):
        spoken = ((name, *kb.phrasing(role)) for _, name, role, _ in facts[:COUNT])
        return [wordings.word_for(f"Tell me {PHRASINGS[kind].things[0]}.", label, name) for name, kind, label in spoken]
    tables = {table.name: table for table in kb}
    rows = [(tables[table], column, name) for table, name, column, _ in facts if not tables[table].is_faq]
    questions = [asking(*row) for row in rows if is_worth_asking(*row[:2])]
    if kind == "imprint" and rows:
        has_a_price = any(price_column(table) for table in kb)
        questions = [f"Tell me about {rows[-1][2]}.", *["Which is the cheapest?"] * has_a_price, *questions]
    faq = [table.frame[table.name_column][0] for table in kb if table.is_faq][:1]
    return [*questions[: COUNT - len(faq)], *faq]
