"""Sentences drawn from the stock's rules: (a|b|) is a choice, <rule> is a line of a rule, and {part} is given."""

import random
import re
from collections.abc import Callable, Mapping

SIGNS = "()|<>{}"
AS_TEXT = {ord(sign): 0xF100 + ord(sign) for sign in SIGNS}
INNERMOST_CHOICE, RULE, PART = re.compile(r"\(([^()]*)\)"), re.compile(r"<(\w+)>"), re.compile(r"{([\w']+)}")

Rules = Mapping[str, list[str]]
Parts = Mapping[str, str | Callable[[], str]]


def as_text(text: str) -> str:
    """Users' text, with other characters in place of the grammar's signs."""
    return text.translate(AS_TEXT)


def restored(text: str) -> str:
    return text.translate({other: sign for sign, other in AS_TEXT.items()})


def words_in(lines: list[str]) -> set[str]:
    return set(re.findall(r"\w+", PART.sub(" ", RULE.sub(" ", " ".join(lines))).lower()))


def draw(line: str, rules: Rules, parts: Parts, rng: random.Random) -> str:
    choices = 1
    while choices:
        line, choices = INNERMOST_CHOICE.subn(lambda found: rng.choice(found[1].split("|")), line)
    line = RULE.sub(lambda found: draw(rng.choice(rules[found[1]]), rules, parts, rng), line)
    return PART.sub(lambda found: part() if callable(part := parts[found[1]]) else part, line)
