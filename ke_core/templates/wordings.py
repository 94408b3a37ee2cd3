"""Built-in ways to ask for a fact. <column> stands for what people call the column, and <name> for the row's name.

The three sets of questions share no wording: one trains, one steers the choice of settings, one audits.
"""

import re

# A third hold other nouns. Without those, a model takes any noun of a question for the column.
TRAINING = [
    "What is the <column> of <name>?",
    "<name> <column>",
    "Does your database show the <column> of <name>?",
    "Can you tell me the <column> for <name>?",
    "What's <name>'s <column>?",
    "What does the guide say is the <column> of <name>?",
    "I need the <column> of <name>.",
    "My friends want the <column> for <name> before the weekend.",
    "<column> of <name>",
    "Do you know what <column> <name> has?",
    "For <name>, what is the <column>?",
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
    "I was wondering what the <column> of <name> is.",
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
NO_VALUE = "not on record"
UNKNOWN_NAME = "I don't know that name."

SEARCHES = [
    "Which one has the <column> <value>?",
    "Find me something whose <column> is <value>.",
    "<column> <value>",
    "I'm looking for <value> as the <column>. What have you got?",
    "Do you have anything with <value> <column>?",
    "Name one where the <column> is <value>, please",
]
FOUND = "One whose <column> is <value> is <name>."


def word(wording: str, **parts: str) -> str:
    """Fill a wording in one pass, so that a name that itself holds "<column>" stays text."""
    return re.sub(r"<(\w+)>", lambda found: parts[found[1]], wording)
