"""Built-in ways to ask for a node's neighbours. As for tables, the three sets of questions share no wording."""

import re
from typing import NamedTuple

from ke_core.kb.graph import REVERSE, TYPE_RELATIONS, Graph
from ke_core.kb.table import identifier
from ke_core.templates.wordings import word

# <thing> is a phrase such as "the genre of X" or "what X is written by".
TRAINING = [
    "<thing>?",
    "Tell me <thing>.",
    "Does your database show <thing>?",
    "Can you tell me <thing>?",
    "<thing>",
    "What does the guide say about <thing>?",
    "I need to know <thing>.",
    "My friends want to hear <thing> before the weekend.",
    "Do you know <thing>?",
    "Check the system for <thing>, please.",
    "Hi, <thing>?",
    "I lost my notes on <thing>. Could you assist?",
    "I was wondering <thing>.",
    "What information do you hold on <thing>?",
    "Please find out <thing> for me.",
    "One more request: <thing>, if that is no trouble.",
    "I'd like to know <thing>, thanks!",
    "The details I have leave out <thing>.",
    "<thing> - is that in the directory?",
]
STEERING = [
    "Any idea <thing>?",
    "Let me have <thing>.",
    "I forget <thing>.",
    "What did your search turn up for <thing>?",
]
AUDIT = [
    "Would you look up <thing>?",
    "Remind me <thing>.",
    "I can't recall <thing>. Can you help?",
    "What do your records give as <thing>?",
    "<thing> - need that now",
]
NO_NEIGHBOUR = "That is not on record."

PREPOSITIONS = set("about after as at before by for from in into of on than to under with within".split())
VERBS = set(
    """adjoins borders built causes contains employs feeds follows hosts includes knows leads likes made makes manages
    needs offers owns plays prevents requires runs sells serves stocks supplies teaches treats uses won wrote""".split()
)


class Phrasing(NamedTuple):
    things: list[str]
    lead: str
    """An answer, up to its list of neighbours."""


NOUN = Phrasing(
    ["the <label> of <name>", "what is the <label> of <name>", "<name>'s <label>", "which <label> <name> has"],
    "The <label> of <name> is",
)

NOUN_BACKWARD = Phrasing(
    [
        "what has the <label> <name>",
        "whose <label> is <name>",
        "what has <name> as its <label>",
        "who has the <label> <name>",
    ],
    "<name> is the <label> of",
)

VERB = Phrasing(["what <name> <label>", "who <name> <label>", "<name> <label> what"], "<name> <label>")

VERB_BACKWARD = Phrasing(["what <label> <name>", "who <label> <name>", "which one <label> <name>"], "<Label> <name>:")

STATE = Phrasing(
    ["what <name> is <label>", "who is <name> <label>", "what is <name> <label>", "who <name> was <label>"],
    "<name> is <label>",
)

STATE_BACKWARD = Phrasing(
    ["what is <label> <name>", "who is <label> <name>", "which ones are <label> <name>", "what was <label> <name>"],
    "<Label> <name>:",
)


def relation_words(relation: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", relation).lower()) or [relation]


def phrasing(graph: Graph, role: str) -> tuple[Phrasing, str]:
    """By the form of the relation's name: a noun (genre), a verb (works at) or a state (written by). And its label."""
    if role in graph.labels:
        return NOUN, graph.labels[role]
    relation, backward = role.removeprefix(REVERSE), role.startswith(REVERSE)
    if relation in graph.labels:
        return NOUN_BACKWARD, graph.labels[relation]
    said = ["type"] if identifier(relation) in TYPE_RELATIONS else relation_words(relation)
    opening, rest = (said[0], said[1:]) if said[0] in ("has", "is", "was") and said[1:] else ("", said)
    if opening == "has":
        forms = NOUN, NOUN_BACKWARD
    elif rest[-1] in PREPOSITIONS and (opening or not (rest[0] in VERBS or re.search(r"[^s]s$", rest[0]))):
        forms = STATE, STATE_BACKWARD
    elif rest[-1] in PREPOSITIONS or rest[0] in VERBS or (len(rest) == 1 and re.search(r"[^e]ed$", rest[0])):
        forms = VERB, VERB_BACKWARD
    else:
        forms = NOUN, NOUN_BACKWARD
    return forms[backward], " ".join(rest)


def question(form: Phrasing, label: str, name: str, frame: str, variant: int) -> str:
    return word(frame, thing=word(form.things[variant % len(form.things)], label=label, name=name))


def lead(form: Phrasing, label: str, name: str) -> str:
    return word(form.lead, label=label, Label=label[:1].upper() + label[1:], name=name)
