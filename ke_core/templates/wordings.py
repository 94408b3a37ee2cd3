"""Built-in ways to ask for a fact. <column> stands for what people call the column, and <name> for the row's name.

The three sets of questions share no wording: one trains, one steers the choice of settings, one audits.
"""

import re

TRAINING = [
    "What is the <column> of <name>?",
    "<name> <column>",
    "Can you tell me the <column> for <name>?",
    "What's <name>'s <column>?",
    "I need the <column> of <name>.",
    "<column> of <name>",
    "Do you know what <column> <name> has?",
    "For <name>, what is the <column>?",
    "Give me <name>'s <column>, please.",
    "Which <column> does <name> have?",
    "Tell me the <column> of <name>",
    "I'm interested in <name>. What's its <column>?",
    "<column> for <name>?",
    "Hi, could I get the <column> at <name>?",
    "What about the <column> of <name>",
    "<name>: <column>?",
    "Please find the <column> for <name> for me.",
    "I was wondering what the <column> of <name> is.",
    "How about <name>, what <column> is it?",
    "Show me <name> and its <column>",
    "whats the <column> for <name>",
    "I'd like to know <name>'s <column>, thanks!",
    "Have you got the <column> of <name> there?",
    "A question about <name>: the <column>?",
]
STEERING = [
    "Any idea of the <column> for <name>?",
    "Let me have <name>'s <column>.",
    "Speaking of <name>, I forget the <column>.",
    "What <column> goes with <name>?",
]
AUDIT = [
    "Would you look up the <column> of <name>?",
    "Remind me what <name>'s <column> is.",
    "Regarding <name>, what <column> is listed?",
    "I can't recall the <column> for <name>. Can you help?",
    "What do your records give as the <column> of <name>?",
    "<name> - need its <column>",
]

ANSWERS = [
    "The <column> of <name> is <value>.",
    "<name>'s <column> is <value>.",
    "The <column> for <name> is <value>.",
]
FOLLOW_UPS = [
    "And the <column>?",
    "What is the <column>?",
    "What's their <column>?",
    "Can I have its <column> too?",
    "<column>?",
]
FOLLOW_UP_ANSWERS = ["The <column> is <value>.", "Its <column> is <value>."]
SECOND_ANSWER = " and the <column> is <value>."


def word(wording: str, **parts: str) -> str:
    """Fill a wording in one pass, so that a name that itself holds "<column>" stays text."""
    return re.sub(r"<(\w+)>", lambda found: parts[found[1]], wording)
