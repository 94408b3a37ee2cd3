"""English words that signal a claim about the KB. They are matched on text whose mentions are blanked out."""

import re

from ke_core.templates.slots import NUMBER_WORDS


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})\b", re.IGNORECASE)


_PLURAL_NUMBER = "|".join([r"\d+", *NUMBER_WORDS[2:]])
_FINDING = r"are|found|find|have|see|shows?|showing|know of|list"

SENTENCE_END = re.compile(r"[.!?]+(?=\s|$)")
CLAUSE_BREAK = re.compile(r"(?<=[.!?;])(?:\s+|(?=[A-Z]))|\s+(?=(?:but|however)\b)")
NEGATION = _words(
    r"(?:no(?![,.!])|not|none|nothing|never|neither|zero|unable|cannot|without|\w+n['’]t|dont|cant|arent|isnt)"
    r"(?! (?:a )?problem| worr| hesitate| mention it)"
)
REFUSAL = re.compile(r"(?:no|nope)\s*(?:[,.!]|$)", re.IGNORECASE)
AFFIRMS = re.compile(r"(?:yes|yep|yeah|indeed|correct|(?:it|they) (?:is|does|are|do|can)(?=[.!]|$))\b", re.IGNORECASE)
OPENS_WITH_IT = re.compile(
    r"(?:(?:yes|but|and|however|also|so),? )*(?:it|its|they|their|(?:this|that) (?:one|place))\b", re.IGNORECASE
)
ENDS_COUNT = re.compile(r" of them\b| *(?:[.!]|$)")
REGRET = _words(r"sorry|unfortunately|sadly|afraid")
EXCLUSION = re.compile(
    r"\b(?:no|not|without|except|besides|anything but|instead of|(?:\w+n['’]t|dont|not) (?:like|want))"
    r"(?: (?:an?|any|the|in|from|too|so))* $",
    re.IGNORECASE,
)
"""Stands right before a value that the user does not want."""
LACKS = re.compile(
    r"\b(?:no|without|(?:\w+n['’]t|not)(?: (?:have|offer|include))?)(?: (?:an?|any|free))* $", re.IGNORECASE
)
"""Stands right before the name of a yes/no column."""
ENDS_PHRASE = re.compile(r" *(?:[.,;!?]|$|(?:and|but|though|either|at|right now)\b)")
OUT_OF_STOCK = _words(r"out of stock|sold out|unavailable")
IDIOM = _words(r"feel free|(?:good|great|nice|lovely) (?:day|morning|afternoon|evening|night)")
OF_SEVERAL = _words(r"they|these|those|are|have")
WHOLE_LIST = re.compile(
    r"\bjust (?:the )?·|\b(?:our|the) (?:·+ )*(?:·+|\w+s)(?: [\w· ]+?)? are (?:the )?·", re.IGNORECASE
)
"""Says that the rows named are all that there are."""
ASKS_OF_IT = re.compile(
    r"\b(?:is|does) (?:it|that|this)\b(?![^.?!]*\b(?:any|other|possible)\b)[^.?!]*\?", re.IGNORECASE
)
LETS_GO = _words(
    r"anywhere|whatever|wherever|instead|forget|any \w+ (?:is|will)|(?:\w+n['’]t|not) (?:care|mind|matter)"
)
CHANGE_OF_MIND = _words(r"actually|make that|rather|wait|i mean")
JUDGEMENT = _words(
    r"reasonabl[ey]|(?:mid|medium|low|high)[ -]?(?:price|range|end|cost)\w*|upscale|affordabl[ey]|inexpensive\w*"
    r"|pricey|fancy (?!an?\b)\w+|bargain|luxur\w+|(?:un)?available(?=[.!]|$)|sold out"
)
"""Implies a value without giving it."""
CONCLUSION = re.compile(
    r"·[^.!?]*?(?:, (?:and )?|\b(?=so (?:it|they|that)\b))"
    r"\b(?P<word>so(?! (?:yes|no|i|let|please)\b)|therefore|hence|which (?:makes|means)|making it)\b",
    re.IGNORECASE,
)
"""Follows from a value in its sentence, and so need not hold for another value."""
RANKING = _words(
    r"(?!(?:\w*west|(?:inter|requ|sugg|for|r|t|gu|hon|mod|cr|n|ch|harv)est)\b)\w+est(?! wishes| regards)"
    r"|most(?! welcome)|least|worst|than"
    r"|(?:cheap|clos|near|short|long|bigg|larg|small|easi|hard|fast|high|low|new|old|light|heavi)er|less|fewer"
    r"|(?:costs?|weighs?|holds?|is|are) more"
)
UNIVERSAL = _words(r"all|both|each|every|rest|others|only")
END_OF_LIST = _words(r"that(?:['’]s| is) (?:it|all|everything)(?=[.!]|$)")
NUMBER = _words(
    rf"\w*\d\w*|{_PLURAL_NUMBER}|one(?=-)|(?<=\ba )one|(?:thir|for|fif|six|seven|eigh|nine)ty|dozens?|hundreds?"
)
COUNT = _words(rf"(?:^|(?<=[.!?] )|(?:{_FINDING})(?: only| just)?,? )(?P<n>{_PLURAL_NUMBER})")
ASKS_FOR_SO_MANY = _words(r"(?:give|show|name|list|recommend|suggest|find)(?: me| us)? (?P<n>two|three|four|five)")
PAIR = _words(r"both|either|neither|the other")
EXACTLY_ONE = _words(r"(?:there is|there['’]s|only|just|have|found|find) (?:one|1)|(?:the|our) only")
VAGUE_COUNTS = {
    _words(r"multiple|a couple|various|a number of|a variety"): 2,
    _words(r"several|a few"): 3,
    _words(r"(?<!how )many|plenty|lots|a lot of|numerous|quite a few"): 5,
}
"""With the fewest rows that make each one true."""
REFERS_BACK = _words(
    r"yes|no|sorry|afraid|also|too|well|another|other|else|instead|though|but|first|next|one|same|still"
)
BEYOND_ONE_ROW = [NEGATION, RANKING, UNIVERSAL, NUMBER, PAIR, REFERS_BACK, *VAGUE_COUNTS]
"""A sentence with one of these means something only in its own dialogue."""
BEFORE_VERB = re.compile(r"\b(?:to|i|you|we|just|please|can|may)\s+$", re.IGNORECASE)
AFTER_VERB = re.compile(r" (?:for|about|me|us|them|if)\b", re.IGNORECASE)


def clause_edges(text: str) -> list[int]:
    return [0, *(gap.end() for gap in CLAUSE_BREAK.finditer(text)), len(text)]
