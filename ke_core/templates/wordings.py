"""Built-in ways to ask for a fact. <column> stands for what people call the column, and <name> for the row's name.

The three sets of questions share no wording: one trains, one steers the choice of settings, one audits.
"""

import re

from ke_core.base.english import is_plural
from ke_core.kb.made_up import Purpose
from ke_core.kb.table import Table
from ke_core.templates.graph_wordings import PHRASINGS, role_questions
from ke_core.templates.traits import trait_of

# A third hold other nouns. Without those, a model takes any noun of a question for the column.
TRAINING = [
    "What <is> the <column> of <name>?",
    "<name> <column>",
    "Does your database show the <column> of <name>?",
    "Can you tell me the <column> for <name>?",
    "What's <name>'s <column>?",
    "What does the guide say <is> the <column> of <name>?",
    "I need the <column> of <name>.",
    "My friends want the <column> for <name> before the weekend.",
    "<column> of <name>",
    "Do you know what <column> <name> has?",
    "For <name>, what <is> the <column>?",
    "Give me <name>'s <column>, please.",
    "What are your results for the <column> of <name>?",
    "Which <column> does <name> have?",
    "Check the system for <name>'s <column>.",
    "Tell me the <column> of <name>",
    "I'm interested in <name>. What's its <column>?",
    "I lost my notes on <name>. Can you help with the <column>?",
    "<column> for <name>?",
    "Hi, could I get the <column> at <name>?",
    "What about the <column> of <name>",
    "What information do you hold on the <column> of <name>?",
    "<name>: <column>?",
    "What would the staff tell me about the <column> of <name>?",
    "Please find the <column> for <name> for me.",
    "One more request: the <column> of <name>, if that is no trouble.",
    "I was wondering what the <column> of <name> <is>.",
    "How about <name>, what <column> is it?",
    "Show me <name> and its <column>",
    "What is your answer on the <column> for <name>?",
    "whats the <column> for <name>",
    "In the directory, what is shown for the <column> of <name>?",
    "I'd like to know <name>'s <column>, thanks!",
    "Have you got the <column> of <name> there?",
    "The details I have for <name> leave out the <column>.",
    "A question about <name>: the <column>?",
]
STEERING = [
    "Any idea of the <column> for <name>?",
    "Let me have <name>'s <column>.",
    "Speaking of <name>, I forget the <column>.",
    "What <column> goes with <name>?",
    "What did your search turn up for the <column> of <name>?",
    "What do the listings put down for the <column> of <name>?",
]
AUDIT = [
    "Would you look up the <column> of <name>?",
    "Remind me what <name>'s <column> <is>.",
    "Regarding <name>, what <column> <is> listed?",
    "I can't recall the <column> for <name>. Can you help?",
    "What do your records give as the <column> of <name>?",
    "<name> - need its <column>",
]

ANSWERS = [
    "The <column> of <name> <is> <value>.",
    "<name>'s <column> <is> <value>.",
    "The <column> for <name> <is> <value>.",
]
FOLLOW_UPS = [
    "And the <column>?",
    "What <is> the <column>?",
    "What's their <column>?",
    "Can I have its <column> too?",
    "<column>?",
]
FOLLOW_UP_ANSWERS = ["The <column> <is> <value>.", "Its <column> <is> <value>."]
SECOND_ANSWER = " and the <column> <is> <value>."
NO_VALUE = "not on record"
UNKNOWN_NAME = "I don't know that name."

SEARCHES = [
    "Which one has the <column> <value>?",
    "Find me something whose <column> <is> <value>.",
    "<column> <value>",
    "I'm looking for <value> as the <column>. What have you got?",
    "Do you have anything with <value> <column>?",
    "Name one where the <column> <is> <value>, please",
]
FOUND = "One whose <column> <is> <value> is <name>."
NONE_FOUND = "Sorry, I found none"
NOT_FOUND = f"{NONE_FOUND} for <value>."
OFFER = "Try <name>."
LIST_SEARCHES = [
    "Which one has <value> in its <column>?",
    "Find me something whose <column> <has> <value>.",
    "<column> <value>",
    "I'm looking for <value> among the <column>. What have you got?",
    "Do you have anything with <value>?",
    "Name one with <value>, please",
]
LIST_FOUND = "One with <value> in its <column> is <name>."

# For a yes/no column, <asked> is "is X organic", and <claim> is "X is organic".
YES_NO_TRAINING = [
    "<asked>?",
    "<name> <column>?",
    "Can you tell me if <claim>?",
    "Does your database show whether <claim>?",
    "Hi, <asked>?",
    "I need to know if <claim>.",
    "My friends want to hear whether <claim> before the weekend.",
    "<asked>",
    "Do you know whether <claim>?",
    "Check the system: <asked>?",
    "I was wondering if <claim>.",
    "What about <name>: <column>?",
    "One more request: <asked>?",
    "Please find out whether <claim>.",
]
YES_NO_STEERING = ["Any idea if <claim>?", "I forget whether <claim>.", "By the listings, <asked>?"]
YES_NO_AUDIT = ["Would you look up whether <claim>?", "Remind me, <asked>?", "I can't recall if <claim>. Can you help?"]
YES_NO_FOLLOW_UPS = ["<asked>?", "And <asked>?"]
YES_NO_NO_VALUE = f"Whether <claim> is {NO_VALUE}."
YES_NO_MIXED = "That depends: <value>."
YES_NO_ODD = "Whether <claim> depends: <value>."
YES_NO_SEARCHES = [
    "Which one <trait>?",
    "Find me something that <trait>.",
    "anything that <trait>",
    "I'm looking for one that <trait>. What have you got?",
    "Do you have anything that <trait>?",
    "Name one that <trait>, please",
]
YES_NO_FOUND = "One that <trait> is <name>."

FAQ: dict[Purpose, list[str]] = {
    "training": ["<name>", "Hi! <name>", "<name>", "<name> Thanks.", "One question: <name>", "<name> Please help."],
    "steering": ["Hello. <name>", "<name> Any idea?"],
    "audit": ["<name>", "Good afternoon. <name>", "<name> I need to know."],
}
"""A question is asked as it stands, so these alone overlap."""


def questions(table: Table, column: str, purpose: Purpose) -> list[str]:
    if table.phrasing:
        return role_questions(table.phrasing, purpose)
    if table.is_faq:
        return FAQ[purpose]
    if table.kind(column) == "yes_no":
        return {"training": YES_NO_TRAINING, "steering": YES_NO_STEERING, "audit": YES_NO_AUDIT}[purpose]
    return {"training": TRAINING, "steering": STEERING, "audit": AUDIT}[purpose]


def answers(table: Table) -> list[str]:
    if table.is_faq:
        return ["<value>"]
    return [f"{PHRASINGS[table.phrasing].lead} <value>."] if table.phrasing else ANSWERS


def verdict(label: str, value: str) -> str:
    """The whole answer to a yes/no question about "it"."""
    trait = trait_of(label)
    answers = {"yes": f"Yes, it {trait.verb} {trait.rest}.", "no": f"No, it {trait.denial} {trait.rest}."}
    return answers.get(value) or word(YES_NO_MIXED, value=value)


def word_for(wording: str, label: str, name: str = "", value: str = "") -> str:
    """A wording about one column, whose verbs agree with its label."""
    trait, is_several = trait_of(label), is_plural(label)
    parts = {
        "Column": label[:1].upper() + label[1:],
        "is": "are" if is_several else "is",
        "has": "include" if is_several else "includes",
        "asked": trait.question(name),
        "claim": f"{name} {trait.verb} {trait.rest}",
        "trait": f"{trait.verb} {trait.rest}",
        "denial": f"{trait.denial} {trait.rest}",
    }
    if label[:1].isdigit():  # "500 g of Mace" takes no article.
        wording = re.sub(r"\b[Tt]he (?=<column>)", "", wording)
    text = word(wording, column=re.sub(r"^(?:is|has) ", "", label), name=name, value=value, **parts)
    return text[0].upper() + text[1:] if wording.startswith("<asked>?") else text


def word(wording: str, **parts: str) -> str:
    """Fill a wording in one pass, so that a name that itself holds "<column>" stays text."""
    return re.sub(r"<(\w+)>", lambda found: parts[found[1]], wording)
