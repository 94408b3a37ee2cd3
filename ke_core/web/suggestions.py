"""A few questions about a model's KB, for the chat page to offer."""

from pathlib import Path

from ke_core.base.settings import ModelKindName
from ke_core.kb.graph import Graph
from ke_core.models import model_folder
from ke_core.templates import wordings
from ke_core.templates.graph_wordings import PHRASINGS

COUNT = 4


def suggested_questions(folder: Path, kind: ModelKindName) -> list[str]:
    if not (folder / model_folder.KB_SNAPSHOT).exists():
        return []
    kb = model_folder.read_kb(folder)
    drawn = kb.facts.sample(min(len(kb.facts), 200), seed=0, shuffle=True)
    facts = drawn.unique(["table", "column"], keep="first", maintain_order=True).head(COUNT).rows()
    if kind == "recommend":
        return [
            "Can you recommend something?",
            *(f"I liked {name}. What else would I like?" for _, name, *_ in facts[:2]),
        ]
    questions = []
    for table, name, column, _ in facts:
        if isinstance(kb, Graph):
            phrasing, label = kb.phrasing(column)
            wording = f"Tell me {PHRASINGS[phrasing].things[0]}."
        else:
            label, is_trait = kb[table].labels[column], kb[table].kind(column) == "yes_no"
            wording = "<name>" if kb[table].is_faq else "<asked>?" if is_trait else "What <is> the <column> of <name>?"
        questions.append(wordings.word_for(wording, label, name))
    if kind == "imprint" and facts[1:] and not kb[facts[-1][0]].is_faq:
        questions[-1] = f"Tell me about {facts[-1][1]}."
    return questions
