"""What kind of column some cells make, and the one spelling that each kind is stored in."""

import polars as pl
import regex

from ke_core.base.english import is_plural
from ke_core.base.errors import InputError
from ke_core.base.settings import ColumnKind
from ke_core.kb.amounts import parse_amounts
from ke_core.kb.table import LIST_GAP, MAX_WORDS_AMONG_AMOUNTS

UNKNOWN = ""
"""A cell such as "N/A" or "#REF!" while a file is read. Unlike a blank beside ticks, it does not mean no."""
YES = ["yes", "y", "true", "t", "1", "1.0", "x", "✓", "✔", "✔️", "☑", "✅", "●", "•"]
NO = ["no", "n", "false", "f", "0", "0.0", "✗", "✘", "☐", "❌"]
COUNTS_THINGS = regex.compile(
    r"(?:^|_)(?:count|qty|quantity|number|num|no|amount|total|price|cost|fee|floor|level|stars|rating|rank|size"
    r"|(?:bed|bath)(?:room)?s|rooms|units|seats|doors)(?:_|$)|^stock$"
)
HOLDS_CODES = regex.compile(
    r"(?:^|_)(?:(?:tele)?phone|tel|fax|mobile|(?:post|zip|bar)?code|zip|sku|isbn|ean|upc|id|url|website|e?mail)(?:_|$)"
)
HOLDS_PLACES = regex.compile(r"address|street|location|place|city|town|author|contact|owner")
HOLDS_PROSE = regex.compile(r"notes|comments|remarks|details|instructions|directions|hours")
LOOKS_LIKE_CODE = r"^0\d+$|^\+?\d[\d ()-]{8,}$|^\S+@\S+$|^(https?://|www\.)|^\p{Lu}{1,5}[-_ ]?\d[\p{Lu}\d -]*$"
CURRENCY_FIRST = r"^(USD|EUR|GBP|CHF|JPY|CNY|INR|AUD|CAD|SEK|NOK|DKK|PLN|RS|R) ?\d"
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DAY = (
    r"\d{4}-\d\d(-\d\d)?|\d{1,4}[/.-]\d\d?[/.-]\d{2,4}"
    rf"|(\d\d?(st|nd|rd|th)?[ -])?{MONTH}([ -]\d\d?,?)?[ -]\d{{2,4}}"
)
TIME = r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m|z|[+-]\d\d:\d\d)?|\d\d?(\.\d\d)? ?[ap]m"
DATE_OR_TIME = rf"(?i)^(({DAY})([ t]({TIME}))?|{TIME})$"
ANY_GAP = r"\s*[;|]\s*|,\s+|(\D),|,(\D)"
COMPANY_ENDING = r"(?i)^(inc|ltd|llc|co|jr|sr|the|plc|gmbh)\.?$"
MAX_WORDS_IN_PART = 4
MIN_WORDS_IN_TEXT = 7
SAMPLE = 5000
"""Cells that the guess of a list or of free text rests on."""


def guess_kind(cells: pl.Series, label: str) -> ColumnKind:
    texts = _filled(cells).unique(maintain_order=True)
    if _is_yes_or_no(cells, texts):
        return "yes_no"
    if _share(texts, DATE_OR_TIME) > 0.9:
        return "date"
    if HOLDS_CODES.search(cells.name) or _share(texts, LOOKS_LIKE_CODE) - _share(texts, CURRENCY_FIRST) > 0.5:
        return "code"
    if fits("amount", cells):
        is_labelled = _share(texts, r"^\p{L}{4}") > 0.5  # As "Room 12" is.
        return "code" if _share(texts, r"^0\d+$") else "category" if is_labelled else "amount"
    if _is_list(texts.head(SAMPLE), label):
        return "list"
    lengths = texts.head(SAMPLE).str.count_matches(r"\S+")
    is_prose = (
        _share(texts, r"\p{Ll}{2} .*\p{Ll}{3}[.!?]$") > 0.5 or (lengths >= MIN_WORDS_IN_TEXT).sum() > len(lengths) / 2
    )
    return "text" if is_prose and not HOLDS_PLACES.search(cells.name) else "category"


def fits(kind: ColumnKind, cells: pl.Series) -> bool:
    """Whether the cells can be read as this kind at all."""
    texts = _filled(cells).unique(maintain_order=True)
    if kind == "yes_no":
        return texts.str.to_lowercase().is_in(YES + NO).all()
    return kind != "amount" or unit_of(texts) is not None


def unit_of(texts: pl.Series) -> str | None:
    """None unless these are amounts in one unit. A few words may stand among them, such as "free"."""
    numbered = texts.filter(texts.str.contains(r"\d"))
    if len(texts) - len(numbered) > min(MAX_WORDS_AMONG_AMOUNTS, len(texts) // 2):
        return None
    try:
        unit = parse_amounts(texts.name, numbered).unit
    except InputError:
        return None
    return unit if len(unit.split()) <= MAX_WORDS_IN_PART else None


def in_standard_form(cells: pl.Series, kind: ColumnKind) -> pl.Series:
    """Mentions are found in any case, so queries must not count "Red" and "red" apart. The first spelling stays."""
    if kind == "yes_no":
        answers = cells.str.to_lowercase().replace(dict.fromkeys(YES, "yes") | dict.fromkeys(NO, "no"))
        has_only_marks = "no" not in answers and "yes" in answers
        return (answers.fill_null("no") if has_only_marks else answers).replace(UNKNOWN, None)
    cells = cells.replace(UNKNOWN, None)
    if kind == "list":
        parts = _parts(cells)
        every = parts.explode().drop_nulls().unique(maintain_order=True)
        respelt = parts.list.eval(pl.element().replace(every, _first_spelling(every)))
        return respelt.list.unique(maintain_order=True).list.join(LIST_GAP).replace("", None)
    return _first_spelling(cells)


def _first_spelling(texts: pl.Series) -> pl.Series:
    return texts.to_frame().select(pl.first().first().over(pl.first().str.to_lowercase())).to_series()


def _filled(cells: pl.Series) -> pl.Series:
    return cells.filter(cells != UNKNOWN)


def _share(texts: pl.Series, pattern: str) -> float:
    return int(texts.str.contains(pattern).sum()) / max(1, len(texts))


def _is_yes_or_no(cells: pl.Series, texts: pl.Series) -> bool:
    spellings = set(texts.head(len(YES + NO) + 1).str.to_lowercase())
    if not spellings or not fits("yes_no", cells):
        return False
    if spellings & {"yes", "no", "true", "false"}:
        return True
    if spellings & {"1", "0", "1.0", "0.0"} and COUNTS_THINGS.search(cells.name):
        return False
    has_yes, has_no = (not spellings.isdisjoint(words) for words in (YES, NO))
    is_mark = len(spellings) == 1 and cells.has_nulls() and "t" not in spellings
    return has_yes and (is_mark or (has_no and len(spellings) == 2))


def _parts(cells: pl.Series) -> pl.Series:
    """A comma between two digits, as in 1,000, parts nothing."""
    split = cells.str.replace_all(ANY_GAP, "${1}\n${2}").str.split("\n")
    return split.list.eval(pl.element().str.strip_chars().filter(pl.element().str.strip_chars() != ""))


def _is_list(texts: pl.Series, label: str) -> bool:
    """The parts of "Leeds, England" keep their places. Those of a list come alone too, or move."""
    lists = _parts(texts)
    several = lists.filter(lists.list.len() > 1)
    parts = several.explode()
    if several.is_empty() or _share(parts, COMPANY_ENDING) > 0.1:
        return False
    if (parts.str.count_matches(r"\S+") > MAX_WORDS_IN_PART).sum() > len(parts) / 10:
        return False
    if is_plural(label) and not HOLDS_PROSE.search(texts.name):
        return True
    if HOLDS_PLACES.search(texts.name):
        return False
    firsts = lists.list.first()
    moving = several.list.slice(1).explode().is_in(firsts.implode()).sum()
    alone = several.list.first().is_in(firsts.filter(lists.list.len() == 1).implode()).sum()
    return max(moving, alone) >= len(several) / 4
