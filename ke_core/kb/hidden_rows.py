"""Rows that their owner has marked as hidden, as drafts or as archived."""

import re
from collections.abc import Collection

import polars as pl

from ke_core.kb.columns import NO, YES
from ke_core.kb.privacy import any_word

HIDING = re.compile(r"(?:is_)?(?:hidden|hide|archived?|draft|deleted|disabled|inactive|unlisted|unpublished|trashed)")
SHOWING = re.compile(
    r"(?:is_)?(?:published|publish|visible|active|enabled|listed)"
    r"|(?:is_)?(?:show|display|visible|published?|listed)_(?:on|in|to)_(?:the_)?\w*(?:web|site|online|store|shop|menu"
    r"|catalog|catalogue|public|customers)|show(?:_online)?|is_public|is_live"
)
HIDDEN_SINCE = re.compile(r"(?:deleted|archived|hidden|trashed|discarded|unpublished)_(?:at|on|date)")
STATES = any_word("status$ state$ visibility stage$ published$")
HIDDEN_STATES = [
    *"draft auto-draft hidden archived archive unlisted unpublished deleted trash trashed disabled inactive".split(),
    *"internal,embargoed,not published,not visible,do not publish,in review,pending review".split(","),
]
SHOWN_STATES = ["active", "published", "publish", "visible", "live", "public", "listed", "enabled"]
ON_TAP = any_word("abv ibu brewery beer bottled? tap")


def hidden_rows(frame: pl.DataFrame) -> dict[str, pl.Series]:
    """For each column that marks rows as hidden, drafts or archived, which rows it marks."""
    marks = {}
    for cells in frame:
        name, states = cells.name, cells.str.to_lowercase()
        is_beer = name == "draft" and any(map(ON_TAP.search, frame.columns))
        if HIDING.fullmatch(name) and not is_beer and _is_mostly_in(states, [*YES, *NO, name]):
            marks[name] = states.is_in([*YES, name])
        elif SHOWING.fullmatch(name) and _is_mostly_in(states, [*YES, *NO, "-1", *HIDDEN_STATES]):
            is_unticked = states.is_null() & (not states.is_in(NO).any() and states.is_in(YES).any())
            marks[name] = states.is_in([*NO, "-1", *HIDDEN_STATES]).fill_null(False) | is_unticked
        elif HIDDEN_SINCE.fullmatch(name):
            marks[name] = states.str.contains("[1-9]")
        elif STATES.search(name):
            # A school may be private and a dish unavailable, and still be on the site.
            is_of_a_page = "visibility" in name or states.is_in(["publish", "published", "draft"]).any()
            marks[name] = states.is_in(HIDDEN_STATES + ["private", "unavailable", "pending", "future"] * is_of_a_page)
    return {name: marked.fill_null(False) for name, marked in marks.items()}


def only_marks_rows(cells: pl.Series, marks: Collection[str]) -> bool:
    """Whether a column says no more of the shown rows than that they are shown. "Sold out" is a fact."""
    if cells.name not in marks:
        return False
    states = cells.drop_nulls().str.to_lowercase()
    return not STATES.search(cells.name) or states.is_in([*SHOWN_STATES, *YES]).all()


def _is_mostly_in(states: pl.Series, words: list[str]) -> bool:
    return states.is_in(words).sum() >= states.count() / 2
