"""Slots such as {food_1:a,title}: a column of the goal query, and the forms that spell its value as the source did."""

import re
import string
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce

import polars as pl

from ke_core.base.dialogue import Turn
from ke_core.base.english import plural, with_article

NUMBER_WORDS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen twenty""".split()
ARTICLE_BEFORE = re.compile(r"\b(an?|the) $", re.IGNORECASE)


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]


FORMS: dict[str, Callable[[str], str]] = {
    "words": lambda text: NUMBER_WORDS[int(text)] if text.isdecimal() and int(text) < len(NUMBER_WORDS) else text,
    "ly": lambda text: re.sub(r"(?<=[^aeiou])y$", "i", text) + "ly",
    "plural": plural,
    "and": lambda text: " and ".join(text.rsplit(", ", 1)),
    "lower": str.lower,
    "capital": _capital,
    "title": lambda text: " ".join(map(_capital, text.split(" "))),
    "upper": str.upper,
    "a": with_article,
    "the": lambda text: text if text.lower().startswith("the ") else f"the {text}",
}


def spell(value: str, forms: Sequence[str]) -> str:
    return reduce(lambda text, form: FORMS[form](text) if form in FORMS else _agreeing(text, form), forms, value)


def is_form(form: str) -> bool:
    return form in FORMS or form.count("|") == 1


def agreeing(slot: str, single: str, several: str) -> str:
    """A word that agrees with the number in a slot, or with its yes or no."""
    return _slot(slot, [f"{single}|{several}"])


def _agreeing(number: str, form: str) -> str:
    return form.split("|")[number not in ("1", "yes")]


def escape(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def delex_span(before: str, surface: str, slot: str, value: str, forms: Sequence[str] = ()) -> str:
    """The text before a mention, then the mention as a slot. An article joins the slot, to agree with any value."""
    cases: list[list[str]] = [[], ["lower"], ["title"], ["capital"], ["upper"], ["lower", "capital"]]
    forms = next(([*forms, *case] for case in cases if spell(value, [*forms, *case]) == surface), list(forms))
    if article := ARTICLE_BEFORE.search(before):
        before = before[: article.start()]
        forms.append("the" if article[1].lower() == "the" else "a")
        forms += ["capital"] if article[1][0].isupper() else []
    return escape(before) + _slot(slot, forms)


def slots_in_turns(turns: Iterable[Turn]) -> set[str]:
    return {slot for turn in turns for _, slot, _ in parse(turn["content"]) if slot}


def forms_in(content: str) -> set[str]:
    return {form for _, _, forms in parse(content) for form in forms}


def literal_text(content: str) -> str:
    return " ".join(literal for literal, _, _ in parse(content))


def rename(content: str, names: Mapping[str, str]) -> str:
    return "".join(
        escape(literal) + (_slot(names[slot], forms) if slot else "") for literal, slot, forms in parse(content)
    )


def rename_in_turns(turns: Iterable[Turn], names: Mapping[str, str]) -> list[Turn]:
    return [{**turn, "content": rename(turn["content"], names)} for turn in turns]


def pin(content: str, slot: str, text: str) -> str:
    """The same content, with this text in place of a slot."""
    return "".join(
        escape(literal) + (escape(text) if name == slot else _slot(name, forms) if name else "")
        for literal, name, forms in parse(content)
    )


def fill(content: str, results: pl.DataFrame) -> pl.Expr:
    """The text of a turn, for each of the result rows."""
    pieces, before = [pl.repeat("", pl.len())], None
    for literal, slot, forms in parse(content):
        if before is not None and re.match(r"\.(?!\.)", literal):  # A value may bring its own full stop.
            pieces.append(pl.when(pl.lit(before).str.contains(r"[.!?]$")).then(pl.lit("")).otherwise(pl.lit(".")))
            literal = literal[1:]
        pieces.append(pl.lit(literal))
        before = results[slot].cast(pl.String) if slot else None
        if before is not None:
            if forms:
                before = before.replace({value: spell(value, forms) for value in before.unique()})
            pieces.append(pl.lit(before))
    return pl.concat_str(pieces)


def _slot(name: str, forms: Sequence[str]) -> str:
    return "{" + name + (":" + ",".join(forms) if forms else "") + "}"


def parse(content: str) -> Iterator[tuple[str, str | None, list[str]]]:
    for literal, slot, forms, _ in string.Formatter().parse(content):
        yield literal, slot, forms.split(",") if forms else []


def column_of(slot: str) -> str:
    return re.sub(r"_\d+$", "", slot)
