"""The words of every reply. The interpreter and the compiler both take them from here."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from ke_core.base.english import is_plural, singular
from ke_core.models.imprint.english import numbers
from ke_core.models.imprint.english.column_words import DENIES, topic_of
from ke_core.models.imprint.english.predicates import VERBS, is_a_count, is_dated
from ke_core.models.imprint.program.catalogue import Case, Catalogue, Column
from ke_core.models.imprint.program.query import MAX_DESCRIBED
from ke_core.models.imprint.program.roles import Plan
from ke_core.models.imprint.program.voice import NAME_SLOT, VALUE_SLOT
from ke_core.templates import slots, wordings
from ke_core.templates.traits import Trait


class Clause(NamedTuple):
    """It begins with a verb, as "sleeps 8" does, or else with a label, as "colour is red" does."""

    text: str
    has_a_verb: bool


class Stage(Enum):
    """Where a description stands. Each of its sentences has two clauses."""

    NAME = auto()
    NEW_SENTENCE = auto()
    AFTER_A_VERB = auto()
    AFTER_A_LABEL = auto()


KIND_LABEL = "kind"
FIRST_WISH, NEXT_WISH, ALTERNATIVE, NO_WISH = "I looked for ", " and ", " or ", "I looked at them all"
OPENS_A_DECLINE = "Sorry"
REPLY_OPENINGS = {"search": [FIRST_WISH, NO_WISH], "decline": [OPENS_A_DECLINE]}
"""The chat template tells the replies apart by these."""
MENTIONS = Clause("mentions ", True)
FOUND, ALSO_FOUND, FOUND_NONE = ", and found ", ", and also found ", ", and found none."
FOUND_NO_MORE, WAS_THE_LAST = ", and there are no more: ", " was the last."
ALL_OF_THEM, SOME_OF_THEM = ": ", ", such as "
NONE_HAS_THE_WORD = ", but none has the word, so I can't check it."
WITHOUT_WORDS = f"{NONE_HAS_THE_WORD} I looked again without it"
FOUND_NEXT, FOUND_LAST = ", ", " and "
THERE_ARE_MORE, GAVE_UP = " Just ask if you'd like to see more.", " I could not look through all the rows."
UNFINISHED = ", but could not look through all the rows."
FIRST_CELL, NEXT_CELL, LAST_CELL = " (", "; ", ")"
NO_VALUE = wordings.NO_VALUE
CANNOT_CHECK, CAN_ONLY_DECLINE, THAT = " I can't check", "Sorry, I can't check", " that"
THAT_NUMBER, THAT_NAME, AND_ANOTHER = " that number", " that name", " and another wish"
PASSED_OVER, NOT_MENTIONED = " I didn't search by ", " I can't check the rest from that."
SOME_WORDS = " everything that you asked for"
OTHER_QUESTION = "If you had a second question, I can't check that at the same time, so please ask it next."
OTHER_THAN = ", other than that one"
NO_AVERAGE = " I can't check the average of just these."
IS_ON_RECORD = " is on record."
AND_OTHERS = " and others"
NO_NAME, WHICH_ONE = "Sorry, please give me a name that I know.", "Which one do you mean: "
OTHER_NAME, NO_LAST = "I can't check one of the names.", ", but I can't check which is the last."
LAST_WORD = " If you meant another one, I don't know it."
REST_IS_UNKNOWN, ASK_ABOUT_ONE = " The rest is not on record.", " Which of those do you mean?"
NO_SUCH_PLACE = "Sorry, I can't tell which one you mean."
YES, NO = "Yes.", "No."
TOO_MUCH = "Sorry, that is more than I can take in at once. Please ask for less."
LOAD_IN_FLOAT32 = "Load this model in float32."
DECLINES = {
    "name": wordings.UNKNOWN_NAME,
    "fact": "Sorry, that is not on record.",
    "search": "I can search by {labels}. {question}",
    "subject": "Sorry, I can't help with that.",
    "person": "Sorry, I can't put you through to anyone from here.",
    "booking": "Sorry, I can't take bookings or orders here.",
}
SMALL_TALK = {
    Plan.HELLO: "Hello! What would you like to know?",
    Plan.THANKS: "You're welcome.",
    Plan.BYE: "Goodbye.",
    Plan.HELP: "Ask me about any name, or search by {labels}.",
}
TALK_CUES = {
    Plan.HELLO: "hello|hi|hey|good (morning|afternoon|evening)",
    Plan.THANKS: "thanks|thank you|cheers",
    Plan.BYE: "(good)?bye|see you|good night",
    Plan.HELP: "what can you do",
}
"""An example dialogue whose request is one of these gives that reply."""
RELATIONS = {"<": "under ", "<=": "at most ", ">": "over ", ">=": "at least ", "=": ""}
OF_DATES = {"<": "before ", "<=": "no later than ", ">": "after ", ">=": "no earlier than ", "=": ""}
PLAIN_LABEL = re.compile(r"(?!(?:what|who|how|where|when|which|is|are|in|on|for)\b)[^\W\d_]+(?:[ '-][^\W\d_]+){0,3}")
HOW_TO = [
    r"(?i)\b(contact|reach|call|phone|email) (you|us)\b|\bin touch\b|^contact\b",
    r"(?i)^(how|where) (do|can|to) (i |we |you )?"
    r"(book|reserve|order|buy|enrol|sign up|(make|place) an? (book|reserv|order))",
]
TO_REACH = ("website", "phone", "email")
"""One has the link for a thing, and not of it."""
FULL_NOUNS = {"phone": "phone number", "telephone": "telephone number", "email": "email address"}
MAX_NAMED_LABELS, MAX_PROPOSED = 6, 3


def _noun(column: Column) -> str:
    """What a cell is called. A label such as "sleeps" is no noun."""
    if is_a_count(column):
        return f"number of {column.label}"
    if _is_a_predicate(column):
        return f"{'date' if column.phrase.startswith('was') else 'entry for'} {column.label}"
    return FULL_NOUNS.get(column.label.lower(), column.label)


def _subject(column: Column) -> str:
    return re.sub("^(is|has) (an? )?", "", column.label)


def _is_a_predicate(column: Column) -> bool:
    return bool(re.search(rf"^(is |was |has {{}} )?{re.escape(column.label)}\b", column.phrase, re.IGNORECASE))


def _with_its_verb(column: Column) -> str:
    return wordings.word_for("<column> <is> ", _noun(column))


def after(column: Column, is_one: bool = False) -> str:
    """What follows a value."""
    return f" {singular(column.label)}" if is_one and is_a_count(column) else column.phrase.partition("{}")[2]


# The wishes of a search. Each clause ends where its value begins.


def first_wish(nouns: Sequence[str]) -> str:
    """`nouns` are what the rows are called."""
    return f"{FIRST_WISH}{slots.spell(nouns[0], ['a']) if nouns else 'anything'} "


def relative(clause: Clause) -> str:
    return f"{'that' if clause.has_a_verb else 'whose'} {clause.text}"


def value(column: Column, is_wanted: bool) -> Clause:
    if column.phrase.endswith("{}"):
        verb, _, rest = (said := column.phrase.removesuffix("{}")).partition(" ")
        denial = "was not" if verb == "was" else Trait(verb, rest).denial
        return Clause(said if is_wanted else f"{denial} {rest}", True)
    if column.kind == "list":
        verb = "<has>" if is_wanted else f"{'do' if is_plural(column.label) else 'does'} not include"
        return Clause(wordings.word_for(f"<column> {verb} ", column.label), False)
    return Clause(_with_its_verb(column) + "not " * (not is_wanted), False)


def answer(column: Column, is_yes: bool) -> Clause:
    return Clause(wordings.word_for("<trait>" if is_yes else "<denial>", column.label), True)


def bound(column: Column, relation: str) -> Clause:
    words, said = (OF_DATES if is_dated(column) else RELATIONS)[relation], column.phrase.partition("{}")[0]
    if not said:
        return Clause(_with_its_verb(column) + words, False)
    if is_dated(column):  # A date is compared by its year.
        said = re.sub(r"\b(in|on|at) $", "" if words else "at " if numbers.is_time(column) else "in ", said)
    return Clause(said + words, True)


def order(column: Column, is_descending: bool) -> str:
    if column.label.lower() in VERBS:
        return f", starting with the one that {column.label} {'most' if is_descending else 'least'}"
    ends = ("earliest", "latest") if is_dated(column) else ("lowest", "highest")
    return f", with the {ends[is_descending]} {_noun(column)} first"


# What a search finds.


def place(number: int) -> str:
    return f", and number {number} is "


def too_few(number: int) -> str:
    return f", and there is no number {number}."


def count(number: int, is_exact: bool = True) -> str:
    return f"{FOUND}{'more than ' * (not is_exact)}{number:,}"


def price_of(columns: Sequence[Column]) -> Column | None:
    """It is shown with every row that is found."""
    return next((one for one in columns if one.is_ordered and topic_of(one.label) == "price"), None)


def cell(column: Column, case: Case, is_the_price: bool = False) -> tuple[str, str]:
    """What stands around a cell in the brackets after a name. A sum of money speaks for itself."""
    is_a_number = column.is_ordered and case in (Case.PLAIN, Case.ONE)
    if is_a_number and is_the_price and column.unit:
        return "", "".join(re.findall(r" per \w+$", column.label))
    if is_a_number and column.phrase:
        return re.sub("^(is|was|has) ", "", column.phrase.partition("{}")[0]), after(column, case == Case.ONE)
    return f"{column.label}: ", ""


def to_be_waived(columns: Sequence[Column]) -> list[Column]:
    """Those whose wish a reply may propose to drop, with the price first. Nobody can drop an allergy."""
    own = (one for one in columns if one.kind not in ("list", "text") and topic_of(one.label) != "contents")
    return sorted(
        (one for one in own if not DENIES.search(one.label)),
        key=lambda one: (one is not price_of(columns), not one.is_ordered),
    )


def would_fit(column: Column) -> str:
    return f" Some would fit if you can be flexible about {_subject(column)}."


def values(column: Column) -> str:
    return f". The {_noun(column)} can be any of these: "


def span(column: Column) -> tuple[str, str]:
    return f". The {_with_its_verb(column)}between ", " and "


def average(column: Column) -> str:
    return f". The average {_noun(column).removeprefix('average ')} is "


def no_values(column: Column) -> str:
    return f", but I can't check which {column.label} there can be."


def gap(column: Column) -> str:
    if column.kind != "yes_no" and PLAIN_LABEL.fullmatch(column.label) and not _is_a_predicate(column):
        return f" I left out any whose {'exact ' * column.is_ordered}{_noun(column)} I don't know."
    lack = "no exact figure" if column.is_ordered else "nothing on record"
    return f" I left out any with {lack} for {_subject(column)}."


def passed_over(column: Column) -> str:
    return f"{PASSED_OVER}{_subject(column)}."


def partly_passed_over(column: Column) -> str:
    return f"{PASSED_OVER}all of the {column.label} that you named."


# Rows that are named.


def winner(column: Column, is_descending: bool) -> str:
    ends = ("earlier", "later") if is_dated(column) else ("lower", "higher")
    return f" has the {ends[is_descending]} {_noun(column)}."


def tie(column: Column) -> str:
    return f" They have the same {_noun(column)}."


def clause(column: Column, case: Case) -> Clause:
    """About a cell, for which it has a slot."""
    if case in (Case.YES, Case.NO):
        return answer(column, case == Case.YES)
    if column.phrase and case in (Case.PLAIN, Case.ONE):
        return Clause(column.phrase.partition("{}")[0] + VALUE_SLOT + after(column, case == Case.ONE), True)
    subject = f"entry for {column.label} is " if column.kind == "yes_no" else _with_its_verb(column)
    return Clause(subject + VALUE_SLOT, False)


def fact(column: Column, case: Case) -> str:
    """A sentence with slots for the name and the cell."""
    if (own := clause(column, case)).has_a_verb:
        return f"{NAME_SLOT} {own.text}."
    if column.kind == "yes_no":
        wording = wordings.YES_NO_NO_VALUE if case == Case.EMPTY else wordings.YES_NO_ODD
        return wordings.word_for(wording, column.label, NAME_SLOT, VALUE_SLOT)
    is_prose = column.kind == "text" and case != Case.EMPTY
    if is_prose or not PLAIN_LABEL.fullmatch(column.label) or (_is_a_predicate(column) and not is_a_count(column)):
        return wordings.word_for("<Column> of <name>: <value>.", column.label, NAME_SLOT, VALUE_SLOT)
    of_it, _, for_it = wordings.ANSWERS
    return wordings.word_for(
        for_it if topic_of(column.label) in TO_REACH else of_it, _noun(column), NAME_SLOT, VALUE_SLOT
    )


def verdict(column: Column, case: Case) -> str:
    """What precedes a yes/no column's fact. "Has it gluten?" must not get a yes because it is gluten free."""
    return f"{case.name.title()}, " if case in (Case.YES, Case.NO) and not DENIES.search(column.label) else ""


def described_columns(catalogue: Catalogue) -> tuple[list[Column], list[Column]]:
    """Those that make a clause each, and the texts that follow them."""
    chosen = [*catalogue.described(MAX_DESCRIBED), price_of(catalogue.facts)]
    texts = [one for one in catalogue.facts if one.kind == "text" and (one in chosen or _is_a_description(one))]
    columns = [one for one in catalogue.facts if one in chosen and one not in texts]
    # A name reads better before a verb than with an ending.
    return sorted(columns, key=lambda one: one is not next((own for own in columns if own.phrase), None)), texts


def described(own: Clause, stage: Stage) -> tuple[str, Stage]:
    """A description's next words, and where it then stands."""
    leads = {
        Stage.NAME: ("'s ", " "),
        Stage.NEW_SENTENCE: (" Its ", " It "),
        Stage.AFTER_A_VERB: (", and its ", " and "),
        Stage.AFTER_A_LABEL: (" and its ", " and it "),
    }
    text = leads[stage][own.has_a_verb] + own.text
    if stage in (Stage.AFTER_A_VERB, Stage.AFTER_A_LABEL):
        return f"{text}.", Stage.NEW_SENTENCE
    return text, Stage.AFTER_A_VERB if own.has_a_verb else Stage.AFTER_A_LABEL


def ending(stage: Stage) -> str:
    return {Stage.NAME: IS_ON_RECORD, Stage.NEW_SENTENCE: ""}.get(stage, ".")


def prose(column: Column) -> str:
    lead = "" if _is_a_description(column) else wordings.word_for("<Column>: ", column.label)
    return f" {lead}{VALUE_SLOT}."


def _is_a_description(column: Column) -> bool:
    return topic_of(column.label) == "description"


# Requests that say too little.


def handing_over(faq: Sequence[tuple[str, str]]) -> dict[str, str]:
    """The declines that go on with the FAQ's answer on how to book, or on how to get in touch."""
    contact, booking = (next((answer for asked, answer in faq if re.search(cue, asked)), "") for cue in HOW_TO)
    return {
        kind: f"{DECLINES[kind]} {text}".strip()
        for kind, text in [("person", contact), ("booking", booking or contact)]
    }


def guessed(question: str, answer: str) -> str:
    return (
        f"Do you mean “{question}” If so: {answer}"
        if question.endswith("?")
        else f"Do you mean “{question}”? If so: {answer}"
    )


def labels(columns: Sequence[Column]) -> str:
    searched = [column for column in columns if column.kind not in ("text", "code")]
    *first, last = [column.label for column in searched][:MAX_NAMED_LABELS] or ["name"]
    return f"{', '.join(first)} or {last}" if first else last


def question(catalogue: Catalogue) -> str:
    for column in catalogue.telling:
        *first, last = (own := catalogue.values(column)).head(MAX_PROPOSED)
        choices = [*first, last, "another"] if len(own) > MAX_PROPOSED else [*first, last]
        return f"Which {column.label} would you like: {', '.join(choices[:-1])} or {choices[-1]}?"
    return "What would you like?"
