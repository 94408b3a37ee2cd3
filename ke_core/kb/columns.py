"""What kind of column some cells make, and the one spelling that each kind is stored in."""

import polars as pl
import regex

from ke_core.base.english import is_plural
from ke_core.base.settings import ColumnKind
from ke_core.kb.amounts import Amounts, parse_amounts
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
HOLDS_PRICES = regex.compile(r"(?:^|_)(?:price|cost|fee|rent|budget)s?(?:_|$)")
HOLDS_PLACES = regex.compile(r"address|street|location|place|city|town|author|contact|owner")
HOLDS_PROSE = regex.compile(r"notes|comments|remarks|details|instructions|directions|hours")
LOOKS_LIKE_CODE = r"^0\d+$|^\+?\d[\d ()-]{8,}$|^\S+@\S+$|^(https?://|www\.)|^\p{Lu}{1,5}[-_ ]?\d[\p{Lu}\d -]*$"
CURRENCY_FIRST = r"^(USD|EUR|GBP|CHF|JPY|CNY|INR|AUD|CAD|SEK|NOK|DKK|PLN|RS|R) ?\d"
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DAY = (
    r"\d{4}-\d\d(-\d\d)?|\d{1,4}[/.-]\d\d?[/.-]\d{2,4}"
    rf"|(\d\d?(st|nd|rd|th)?[ -])?{MONTH}([ -]\d\d?,?)?[ -]\d{{2,4}}"
)
TIME = r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m|z)?|\d\d?(\.\d\d)? ?[ap]m"
DATE_OR_TIME = rf"(?i)^(({DAY})([ t]({TIME})([+-]\d\d:\d\d)?)?|{TIME})$"
"""Only a day's time has an offset from UTC. 08:15-17:45 is opening hours."""
HOLDS_LETTERS = regex.compile(r"facing|direction|aspect|orientation|hemisphere|wing|zone|grade|class|size|code|type")
"""A column of nothing but N is not a no here."""
ANY_GAP = r"\s*[;|]\s*|,\s+|(\D),|,(\D)"
COMPANY_ENDING = r"(?i)^(inc|ltd|llc|co|jr|sr|the|plc|gmbh)\.?$"
MAX_WORDS_IN_PART = 4
MIN_WORDS_IN_TEXT = 7
SAMPLE = 5000
"""Cells that the guess of a list or of free text rests on."""


def guess_kind(cells: pl.Series, label: str) -> ColumnKind:
    """The kind of most cells. An odd one among them changes nothing."""
    filled = _filled(cells)
    texts = filled.unique(maintain_order=True)
    if _is_yes_or_no(cells, filled):
        return "yes_no"
    if len(texts) and (~filled.str.contains(DATE_OR_TIME)).sum() <= max(len(filled) > 2, len(filled) // 10):
        return "date"
    looks_like_code = _share(texts, LOOKS_LIKE_CODE) - _share(texts, CURRENCY_FIRST) > 0.5
    if HOLDS_CODES.search(cells.name) or (looks_like_code and not HOLDS_PRICES.search(cells.name)):
        return "code"
    if amounts := _as_amounts(filled):
        if amounts.unit.is_money:
            return "amount"
        has_zeros = texts.str.contains(r"^0\d+$").sum() > (texts.str.len_chars().n_unique() > 1)
        is_labelled = _share(texts, r"^\p{L}{4}") > 0.5  # As "Room 12" is.
        return "code" if has_zeros else "category" if is_labelled else "amount"
    if _is_list(texts.head(SAMPLE), label):
        return "list"
    lengths = texts.head(SAMPLE).str.count_matches(r"\S+")
    is_prose = (
        _share(texts, r"\p{Ll}{2} .*\p{Ll}{3}[.!?]$") > 0.5 or (lengths >= MIN_WORDS_IN_TEXT).sum() > len(lengths) / 2
    )
    return "text" if is_prose and not HOLDS_PLACES.search(cells.name) else "category"


def fits(kind: ColumnKind, cells: pl.Series) -> bool:
    """Whether a column may keep this kind: at least half of its cells can be read as it."""
    filled = _filled(cells)
    if kind == "yes_no":
        readable = filled.str.to_lowercase().is_in(YES + NO)
    elif kind == "date":
        readable = filled.str.contains(DATE_OR_TIME)
    elif kind == "amount":
        readable = filled.is_in(list(parse_amounts(filled).numbers))
    else:
        return True
    return 2 * readable.sum() >= len(filled)


def _as_amounts(filled: pl.Series) -> Amounts | None:
    """None unless these are amounts. A few other cells may stand among them, such as "on request"."""
    texts = filled.unique(maintain_order=True)
    if len(texts) > SAMPLE and not fits("amount", filled.gather_every(len(filled) // SAMPLE)):
        return None
    amounts = parse_amounts(filled)
    unread = texts.filter(~texts.is_in(list(amounts.numbers)) | ~texts.str.contains(r"\d"))
    odd_share = int(filled.is_in(unread.implode()).sum()) / max(1, len(filled))
    are_words = not unread.str.contains(r"\d").any()
    are_few = len(unread) <= min(MAX_WORDS_AMONG_AMOUNTS, (len(texts) - (not are_words)) // 2)
    is_amount = are_few or odd_share <= (0.2 if not amounts.unit.is_money else 0.5 if len(texts) > 2 else 1 / 3)
    return amounts if is_amount and amounts.numbers and len(amounts.unit_text.split()) <= MAX_WORDS_IN_PART else None


def in_standard_form(cells: pl.Series, kind: ColumnKind) -> pl.Series:
    """Queries must not count "Red" apart from "red", nor "$4.4" from "$4.40". The commonest spelling stays."""
    if kind == "yes_no":
        spellings = dict.fromkeys(YES, "yes") | dict.fromkeys(NO, "no")
        answers = cells.str.to_lowercase().replace_strict(spellings, default=cells, return_dtype=pl.String)
        has_only_marks = "no" not in answers and "yes" in answers
        return (answers.fill_null("no") if has_only_marks else answers).replace(UNKNOWN, None).alias(cells.name)
    cells = cells.replace(UNKNOWN, None)
    if kind == "list":
        parts = _parts(cells)
        every = parts.explode().drop_nulls()
        spelt = dict(zip(every, _commonest_spelling(every, _without_strays(every)), strict=True))
        respelt = parts.list.eval(pl.element().replace(spelt))
        return respelt.list.unique(maintain_order=True).list.join(LIST_GAP).replace("", None)
    if kind == "amount":  # Zeros after the decimal mark are a matter of spelling. Three may be thousands.
        keys = cells.str.replace(r"([.,]\d)0(\D*)$", "${1}${2}").str.replace(r"(\d)[.,]0(\D*)$", "${1}${2}")
        return _commonest_spelling(cells, keys.str.to_lowercase(), prefers_longest=True)
    return _commonest_spelling(cells, _without_strays(cells) if kind == "category" else cells.str.to_lowercase())


def _without_strays(texts: pl.Series) -> pl.Series:
    lowered = texts.str.to_lowercase().str.replace_all(r"(\p{L}{2})[-_](\p{L}{2})", "${1} ${2}")
    return lowered.str.replace(r"(\p{L}{2}) ?[.,;:]+$", "${1}")


def _commonest_spelling(texts: pl.Series, keys: pl.Series, prefers_longest: bool = False) -> pl.Series:
    """Of spellings that are equally common, the first one stays, unless it has stray punctuation."""
    text, frame = pl.col("text"), pl.DataFrame({"text": texts, "key": keys})
    if keys.n_unique() == texts.n_unique():
        return texts
    tidiness = text.str.len_chars() if prefers_longest else ~text.str.contains("[.,;:]$")
    ranked = frame.with_columns(uses=pl.len().over("text"), tidiness=tidiness)
    best = ranked.sort("uses", "tidiness", descending=True, maintain_order=True).unique("key", keep="first")
    return frame.drop("text").join(best, "key", "left", maintain_order="left")["text"].alias(texts.name)


def _filled(cells: pl.Series) -> pl.Series:
    return cells.filter(cells != UNKNOWN)


def _share(texts: pl.Series, pattern: str) -> float:
    return int(texts.str.contains(pattern).sum()) / max(1, len(texts))


def _is_yes_or_no(cells: pl.Series, filled: pl.Series) -> bool:
    lowered = filled.str.to_lowercase()
    is_answer = lowered.is_in(YES + NO)
    spellings, odd = set(lowered.filter(is_answer).unique()), lowered.filter(~is_answer)
    if not spellings or len(odd) > max(len(filled) > 3, len(filled) // 20):
        return False
    if spellings & {"yes", "no", "true", "false"}:
        return True
    is_counted = COUNTS_THINGS.search(cells.name) or odd.str.contains(r"\d").any()
    if (spellings & {"1", "0", "1.0", "0.0"} and is_counted) or (odd.str.len_chars() < 3).any():
        return False
    if spellings in ({"y"}, {"n"}) and not HOLDS_LETTERS.search(cells.name):
        return True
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
