"""The words of every reply. The interpreter and the compiler both take them from here."""

from collections.abc import Sequence

from ke_core.base.english import is_plural
from ke_core.lm.prompt_limit import MAX_OF_A_REPLY
from ke_core.models.imprint.english.alphabet import MAX_CHARACTERS
from ke_core.models.imprint.english.column_words import DENIES, topic_of
from ke_core.models.imprint.program.catalogue import Column
from ke_core.models.imprint.program.roles import Plan
from ke_core.models.imprint.program.voice import NAME_SLOT, VALUE_SLOT
from ke_core.templates import wordings

KIND_LABEL = "kind"
FIRST_WISH, NEXT_WISH, ALTERNATIVE, NO_WISH = "Where ", " and ", " or ", "In all"
OPENS_A_DECLINE = "Sorry"
REPLY_OPENINGS = {"search": [FIRST_WISH, NO_WISH], "decline": [OPENS_A_DECLINE]}
"""The chat template tells the replies apart by these."""
MENTIONS = "it mentions "
FOUND, FOUND_NEXT, FOUND_NONE, FOUND_NO_MORE = ", I found ", ", ", ", I found none.", ", I found no more after "
THERE_ARE_MORE, GAVE_UP = " There are more.", " I could not look through all the rows."
UNFINISHED = ", I could not look through all the rows."
FIRST_CELL, NEXT_CELL, LAST_CELL = " (", "; ", ")"
NO_VALUE = wordings.NO_VALUE
CANNOT_CHECK, CAN_ONLY_DECLINE, THAT = " I can't check", "Sorry, I can't check", " that"
THAT_NUMBER, THAT_NAME, AND_ANOTHER = " that number", " that name", " and another wish"
OTHER_THAN = ", other than "
NO_AVERAGE = " I can't check the average of just these."
IS_ON_RECORD = " is on record"
AND_OTHERS = " and others"
NO_NAME, WHICH_ONE = "Sorry, please give me a name that I know.", "Which one do you mean: "
OTHER_NAME, NO_LAST = "I can't check the other name.", ", I can't check which is the last."
NO_SUCH_PLACE = "Sorry, I can't tell which one you mean."
YES, NO = "Yes.", "No."
TOO_MUCH = "Sorry, that is more than I can take in at once. Please ask for less."
LOAD_IN_FLOAT32 = "Load this model in float32."
DECLINES = {
    "name": wordings.UNKNOWN_NAME,
    "fact": "Sorry, that is not on record.",
    "search": "Sorry, I can't tell what to look for. I can search by {labels}.",
    "subject": "Sorry, I can't help with that.",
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
OF_DATES = {"<": "before ", "<=": "at most ", ">": "after ", ">=": "at least ", "=": ""}
MAX_NAMED_LABELS = 6


def _is_dated(column: Column) -> bool:
    return column.kind == "date" or topic_of(column.label) == "date"


def _subject(column: Column) -> str:
    return wordings.word_for("the <column> <is> ", column.label)


def value(column: Column, is_wanted: bool) -> str:
    """What precedes the value."""
    if column.kind == "list":
        verb = "<has>" if is_wanted else f"{'do' if is_plural(column.label) else 'does'} not include"
        return wordings.word_for(f"the <column> {verb} ", column.label)
    return _subject(column) + "not " * (not is_wanted)


def answer(column: Column, is_yes: bool) -> str:
    return wordings.word_for("it <trait>" if is_yes else "it <denial>", column.label)


def bound(column: Column, relation: str) -> str:
    return _subject(column) + (OF_DATES if _is_dated(column) else RELATIONS)[relation]


def order(column: Column, is_descending: bool) -> str:
    ends = ("earliest", "latest") if _is_dated(column) else ("lowest", "highest")
    return f", by {ends[is_descending]} {column.label}"


def place(number: int) -> str:
    return f", number {number} is "


def too_few(number: int) -> str:
    return f", there is no number {number}."


def count(number: int, is_exact: bool = True) -> str:
    amount = f"{'more than ' * (not is_exact)}{number:,}"
    return FOUND_NONE if not number else f", there {'is' if number == 1 else 'are'} {amount}."


def cell(column: Column) -> str:
    return f"{column.label}: "


def values(column: Column) -> str:
    return wordings.word_for(", the <column> can be ", column.label)


def span(column: Column) -> tuple[str, str]:
    return f", {_subject(column)}from ", " to "


def average(column: Column) -> str:
    return f", the average {column.label} is "


def no_values(column: Column) -> str:
    return f", I can't check which {column.label} there can be."


def gap(column: Column) -> str:
    lack = "not one number" if column.is_ordered else NO_VALUE
    return wordings.word_for(f" Any whose <column> <is> {lack} is left out.", column.label)


def winner(column: Column, is_descending: bool) -> str:
    ends = ("earlier", "later") if _is_dated(column) else ("lower", "higher")
    return f" has the {ends[is_descending]} {column.label}."


def tie(column: Column) -> str:
    return f" They have the same {column.label}."


def fact(column: Column, cell: str | None = "") -> str:
    """A sentence with those slots. A yes/no column's depends on its `cell`."""
    if column.kind != "yes_no":
        wording = wordings.ANSWERS[0]
    else:
        by_cell = {"yes": "<claim>.", "no": "<name> <denial>.", None: wordings.YES_NO_NO_VALUE}
        wording = by_cell.get(cell, wordings.YES_NO_ODD)
    return wordings.word_for(wording, column.label, NAME_SLOT, VALUE_SLOT)


def verdict(column: Column, cell: str | None) -> str:
    """What precedes a yes/no column's fact. "Has it gluten?" must not get a yes because it is gluten free."""
    return (
        f"{cell.title()}, "
        if column.kind == "yes_no" and cell in ("yes", "no") and not DENIES.search(column.label)
        else ""
    )


def described(column: Column, is_first: bool) -> str:
    return (" has " if is_first else ", ") + wordings.word_for("the <column> ", column.label)


def trait(column: Column, is_yes: bool) -> str:
    return wordings.word_for(" It <trait>." if is_yes else " It <denial>.", column.label)


def labels(columns: Sequence[Column]) -> str:
    *first, last = [column.label for column in columns if column.kind != "text"][:MAX_NAMED_LABELS] or ["name"]
    return f"{', '.join(first)} or {last}" if first else last


def _words_of(turn: str) -> str:
    return f" {{{{ {turn}[-{MAX_CHARACTERS}:].split() | join(' ') | replace('<|', '< |') }}}}"


CHAT_TEMPLATE = (
    "{% set said = namespace(request='', reply='', search='') %}"
    "{% for turn in messages %}{% set text = turn.content | trim %}"
    "{% if turn.role == 'user' %}{% set said.request = text %}"
    f"{{% elif turn.role != 'assistant' or text.startswith('{OPENS_A_DECLINE}') %}}"
    f"{{% elif text.startswith('{FIRST_WISH}') or text.startswith('{NO_WISH}') %}}"
    f"{{% set said.search = text[:{MAX_CHARACTERS}] %}}{{% set said.reply = '' %}}"
    f"{{% else %}}{{% set said.reply = text[:{MAX_OF_A_REPLY}] %}}{{% endif %}}{{% endfor %}}"
    f"<|start|><|user|>{_words_of('said.request')}<|last|>{_words_of('said.request')}"
    f"{{% if said.reply %}}<|reply|>{_words_of('said.reply')}{{% endif %}}"
    f"{{% if said.search %}}<|reply|>{_words_of('said.search')}{{% endif %}}"
    "{% if add_generation_prompt %}<|prompt|>{% endif %}"
)
"""The request twice, so that each word is read with all the others known, and then the replies that it may lean on."""
