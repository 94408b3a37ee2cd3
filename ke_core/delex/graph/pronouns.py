"""Singular "they" for "he" and "she", since a slot may take anyone."""

import re

NEUTRAL = {"he": "they", "she": "they", "him": "them", "his": "their", "hers": "theirs", "actress": "actor"}


NEUTRAL |= {"himself": "themselves", "herself": "themselves"}

PLURAL_VERBS = {"is": "are", "was": "were", "has": "have", "does": "do"}

ADVERB = r"(?:(?:also|still|always|\w+ly) )?"

ENDS_PHRASE = r"(?= *(?:[^\w {]|$)| (?:a|an|the|in|as|and|but|or|to|too|for|from|with|at|on|before|very|so|that)\b)"

REWRITES = [
    (r"\b(is|was|has|does)(?=(?:n['’]?t)? s?he\b)", lambda verb: PLURAL_VERBS[verb]),
    (rf"(?<=\bhe)['’]s(?= {ADVERB}(?:been|written|done|won|\w+ed)\b)", lambda _: "'ve"),
    (rf"(?<=\bshe)['’]s(?= {ADVERB}(?:been|written|done|won|\w+ed)\b)", lambda _: "'ve"),
    (r"(?:(?<=\bhe)|(?<=\bshe))['’]s\b", lambda _: "'re"),
    (rf"\bhis\b{ENDS_PHRASE}", lambda _: "theirs"),
    (rf"\bher\b{ENDS_PHRASE}", lambda _: "them"),
    (r"\bher\b", lambda _: "their"),
]

AFTER_SUBJECT = re.compile(rf"(?i)(\bs?he {ADVERB})(?!always|as\b|his\b)(\w*[^\Ws]s)(?=(?:n['’]?t)?\b)")


def neutral(text: str) -> str:
    text = AFTER_SUBJECT.sub(lambda found: found[1] + _plural_verb(found[2].lower()), text)
    for pattern, rewrite in [*REWRITES, (rf"\b(?:{'|'.join(NEUTRAL)})\b", NEUTRAL.__getitem__)]:
        for found in reversed(list(re.finditer(pattern, text, re.IGNORECASE))):
            word = rewrite(found[0].lower())
            text = text[: found.start()] + (word.capitalize() if found[0][0].isupper() else word) + text[found.end() :]
    return text


def _plural_verb(verb: str) -> str:
    return PLURAL_VERBS.get(verb) or re.sub(r"(?:(?<=ch|sh|ss)e|(?<=o)e)?s$", "", re.sub(r"(?<=\w\w)ies$", "ys", verb))
