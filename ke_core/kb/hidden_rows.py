"""Rows that their owner has marked as hidden, as drafts or as archived."""

import re
from collections.abc import Collection

import polars as pl

from ke_core.kb.columns import NO, YES
from ke_core.kb.privacy import any_word

IS = r"(?:is_|(?:product|item|row|listing)_)?"
WHERE = r"(?:on|in|to|from|for)_(?:the_)?\w*(?:web|site|online|store|shop|menu|catalog(?:ue)?|public|customers|list)"
HIDING = re.compile(
    rf"{IS}(?:hidden|hide(?=_)|archived|deleted|inactive|unlisted|unpublished|trashed)(?:_online|_{WHERE})?"
    r"|(?:deleted|archived|hidden|trashed|discarded|unpublished)_(?:at|on|date)"
)
"""Any cell but a no hides its row, be it a date or a reason."""
HIDING_IF_TICKED = re.compile(
    rf"{IS}(?:hide|archive|draft|disabled|confidential|(?:internal|staff)_only)|do_?n(?:o|_)?t_(?:publish|show|list)|not_{WHERE}"
)
SHOWING = re.compile(
    rf"{IS}(?:published|publish|visible|active|enabled|listed|show)(?:_online)?|is_public|is_live"
    rf"|{IS}(?:show|display|visible|publish(?:ed)?|listed|live|include)_{WHERE}|on_(?:the_)?web_?site"
)
STATES = any_word("status$ state$ visibility stage$ published$")
GROUPS = re.compile("category|section|tags?")
NAMES = any_word("^name$ ^title$ ^(?:item|product|dish|service)(?:_name)?$")
HIDDEN_GROUP = (
    "drafts?|hidden|archived|unpublished|(?:do not|don.t|not) (?:publish(?:ed)?|show|list)|(?:staff|internal) only"
)
HIDDEN_STATE = (
    f"{HIDDEN_GROUP}|auto-draft|archive|unlisted|deleted|trash(?:ed)?|disabled|inactive|internal|embargoed"
    "|not (?:visible|live)|(?:in|pending) review"
)
HIDDEN_PAGE = "private|unavailable|pending|future"
"""A school may be private and a dish unavailable, and still be on the site."""
SHOWN_STATES = ["active", "published", "publish", "visible", "live", "public", "listed", "enabled"]
OTHER_SENSES = {
    "draft": any_word("abv ibu brewery beers? bottle[ds]? cans? cask keg tap"),
    "disabled": any_word("parking park spaces wheelchair toilets? lift access sleeps venue"),
    "listed": any_word("building built bedrooms sleeps cottage property"),
}
"""Beside these words, a beer is on draft, a venue has disabled access, and a building is listed."""
SETTING_VALUES = ("value", "details", "detail", "info", "information", "setting")
SECRET_SETTING = (
    r"(?i)pass ?(word|code)|\b(secret|token|pin|iban|login)\b|(api|private)[ _]?key"
    r"|(door|gate|alarm|safe|box) code"
)


def hidden_rows(frame: pl.DataFrame) -> dict[str, pl.Series]:
    """For each column that marks rows as hidden, drafts or archived, which rows it marks."""
    marks = {cells.name: _marked(cells, frame.columns) for cells in frame}
    return {name: marked.fill_null(False) for name, marked in marks.items() if marked is not None}


def secret_rows(frame: pl.DataFrame) -> pl.Series:
    """In a sheet of settings and their values, it is a row's name that says what it holds."""
    is_of_settings = frame.width == 2 and frame.columns[1] in SETTING_VALUES
    return frame.to_series().str.contains(SECRET_SETTING).fill_null(False) & is_of_settings


def _marked(cells: pl.Series, columns: Collection[str]) -> pl.Series | None:
    name, states = cells.name, cells.str.to_lowercase()
    if name in OTHER_SENSES and any(map(OTHER_SENSES[name].search, columns)):
        return None
    if HIDING.fullmatch(name):
        return ~states.is_in([*NO, *SHOWN_STATES, "none", "show", "shown"]) & states.str.contains(r"[^0:. -]")
    if HIDING_IF_TICKED.fullmatch(name) and _is_mostly(states.is_in([*YES, *NO, name])):
        return states.is_in([*YES, name])
    if SHOWING.fullmatch(name):
        is_shown, is_hidden = (
            states.is_in([*YES, *SHOWN_STATES]),
            states.is_in([*NO, "-1"]) | _says(states, HIDDEN_STATE),
        )
        # A blank is a missing tick, unless the owner mostly marks what is hidden.
        is_ticked = is_shown.any() and (not is_hidden.any() or is_shown.sum() >= states.null_count())
        if _is_mostly(is_shown | is_hidden):
            return is_hidden.fill_null(is_ticked)
    if not (STATES.search(name) or GROUPS.fullmatch(name) or NAMES.search(name)):
        return None
    words = [*columns, *states.drop_nulls().unique().head(100).str.replace_all(r"\W+", "_")]
    if any(map(OTHER_SENSES["draft"].search, words)) and not states.is_in(SHOWN_STATES).any():
        states = states.str.replace_all("draft", "tap")
    if NAMES.search(name):  # A film may be called Hidden.
        return states.str.contains(rf"[(\[](?:{HIDDEN_GROUP})[)\]]")
    if GROUPS.fullmatch(name):
        return _says(states, HIDDEN_GROUP)
    is_of_a_page = "visibility" in name or states.is_in(["publish", "published", "draft"]).any()
    return _says(states, f"{HIDDEN_STATE}|{HIDDEN_PAGE}" if is_of_a_page else HIDDEN_STATE)


def only_marks_rows(cells: pl.Series, marks: Collection[str]) -> bool:
    """Whether a column says no more of the shown rows than that they are shown. "Sold out" is a fact."""
    if cells.name not in marks or GROUPS.fullmatch(cells.name) or NAMES.search(cells.name):
        return False
    states = cells.drop_nulls().str.to_lowercase()
    return not STATES.search(cells.name) or states.is_in([*SHOWN_STATES, *YES]).all()


def _says(states: pl.Series, words: str) -> pl.Series:
    """As the whole cell, or as a part of it that punctuation sets apart: "Hidden (seasonal)", but not "Hidden gems"."""
    return states.str.contains(rf"(?:^|[(\[,;:] ?| [-–] )(?:{words})(?:$| ?[()\[\],;:.!]| [-–] )")


def _is_mostly(truths: pl.Series) -> bool:
    return truths.sum() >= truths.count() / 2
