"""Built-in ways to ask for a node's neighbours. As for tables, the three sets of questions share no wording."""

from functools import cache
from typing import NamedTuple

from ke_core.kb.made_up import Purpose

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


class Phrasing(NamedTuple):
    things: list[str]
    lead: str
    """An answer, up to its list of neighbours."""


NOUN = Phrasing(
    ["the <column> of <name>", "what is the <column> of <name>", "<name>'s <column>", "which <column> <name> has"],
    "The <column> of <name> is",
)

NOUN_BACKWARD = Phrasing(
    [
        "what has the <column> <name>",
        "whose <column> is <name>",
        "what has <name> as its <column>",
        "who has the <column> <name>",
    ],
    "<name> is the <column> of",
)

VERB = Phrasing(["what <name> <column>", "who <name> <column>", "<name> <column> what"], "<name> <column>")

VERB_BACKWARD = Phrasing(
    ["what <column> <name>", "who <column> <name>", "which one <column> <name>"], "<Column> <name>:"
)

STATE = Phrasing(
    ["what <name> is <column>", "who is <name> <column>", "what is <name> <column>", "who <name> was <column>"],
    "<name> is <column>",
)

STATE_BACKWARD = Phrasing(
    ["what is <column> <name>", "who is <column> <name>", "which ones are <column> <name>", "what was <column> <name>"],
    "<Column> <name>:",
)


PHRASINGS = {
    "noun": NOUN,
    "noun backward": NOUN_BACKWARD,
    "verb": VERB,
    "verb backward": VERB_BACKWARD,
    "state": STATE,
    "state backward": STATE_BACKWARD,
}


@cache
def role_questions(phrasing: str, purpose: Purpose) -> list[str]:
    """Every frame with every way to say the thing. Neighbours in the list differ in both."""
    frames, things = {"training": TRAINING, "steering": STEERING, "audit": AUDIT}[purpose], PHRASINGS[phrasing].things
    return [
        frame.replace("<thing>", things[(place + lap) % len(things)])
        for lap in range(len(things))
        for place, frame in enumerate(frames)
    ]
