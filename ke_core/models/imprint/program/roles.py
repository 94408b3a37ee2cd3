"""What the reader tells the compiled program: a plan for the request, and a role for each of its tokens."""

from enum import IntEnum, auto


class Plan(IntEnum):
    """What to say. The first six search the rows, and the next four are about rows that are named."""

    OFFER = 0
    LIST = auto()
    COUNT = auto()
    VALUES = auto()
    RANGE = auto()
    AVERAGE = auto()
    FACT = auto()
    ABOUT = auto()
    CLAIM = auto()
    AGAIN = auto()
    """The last question, about another row."""
    LIKE = auto()
    ANOTHER = auto()
    MORE = auto()
    HELLO = auto()
    THANKS = auto()
    BYE = auto()
    HELP = auto()
    PERSON = auto()
    BOOKING = auto()
    """Or an order."""
    OTHER = auto()


ABOUT_NAMED_ROWS = (Plan.FACT, Plan.ABOUT, Plan.CLAIM, Plan.AGAIN)
SMALL_TALK = (Plan.HELLO, Plan.THANKS, Plan.BYE, Plan.HELP)


class Role(IntEnum):
    NONE = 0
    # A value, a part of a list, a word, or a word for a yes/no column.
    IS = auto()
    NOT = auto()
    # A word for a column.
    ASK = auto()
    LOWEST = auto()
    HIGHEST = auto()
    LESS = auto()
    MORE = auto()
    SAME = auto()
    ANY = auto()
    OF_NEXT = auto()
    OF_PREVIOUS = auto()
    THROUGH = auto()
    """The word between the two numbers of a range, which share their column."""
    OF_NUMBERS = auto()
    """The column of numbers that name none, as 2 in "between 2 and 4 bedrooms". It is marked in the first reading."""
    # The first token of a number, and the others.
    UNDER = auto()
    AT_MOST = auto()
    OVER = auto()
    AT_LEAST = auto()
    EXACTLY = auto()
    TOP = auto()
    NTH = auto()
    PART = auto()
    POINT = auto()
    BACK = auto()
    """A relation of which the named node is the object, as in "who reports to Ann?"."""
    VIA = auto()
    VIA_BACK = auto()
    """The relation that is followed first, where a request follows two."""
    HISTORY = auto()
    """The mark after which the tokens are those of earlier replies."""
    # Names.
    NAME = auto()
    SPELT = auto()
    """The first token of a name that is misspelt, shortened or unknown."""
    SUBJECT = auto()
    """The first name in the last reply."""
    LISTED = auto()
    """A name in the reply to the last search."""
    SPELLING = auto()
    """The further tokens of a `SPELT` name."""
    UNUSABLE = auto()
    ASIDE = auto()
    """Each token of a second request in the same message."""


RELATIONS = {Role.UNDER: "<", Role.AT_MOST: "<=", Role.OVER: ">", Role.AT_LEAST: ">=", Role.EXACTLY: "="}
CLAUSE_ROLES = [role for role in Role if Role.IS <= role <= Role.HISTORY]
NAME_ROLES = [Role.NAME, Role.SPELT, Role.SUBJECT, Role.LISTED]


class Feature(IntEnum):
    """What the reader is told of a token. It never sees which row or column that is, so it serves any table."""

    NAME = 0
    VALUE = auto()
    PART = auto()
    WORD = auto()
    COLUMN = auto()
    ORDERED = auto()
    YES_NO = auto()
    NUMBER = auto()
    UNIT = auto()
    NOUN = auto()
    IN_A_NAME = auto()
    IN_MANY_NAMES = auto()
    """The same, in a table so large that most words are."""
    HAS_NOUN = auto()
    """Every token has it, if it is known what the rows are called."""
    RELATION = auto()
    """A word for a relation of a graph."""
