"""Names as people say them."""

import re
from collections.abc import Iterator

import polars as pl

from ke_core.base.english import COMMON_WORDS

BRACKETS = re.compile(r"\s*[(\[][^()\[\]]*[)\]]")
SUBTITLE = re.compile(r"\s+[|–—-]\s+|\s*\|\s*|,\s+")
ALTERNATIVE = re.compile(r"\s*/\s*|\s+or\s+")
HAS_PARTS = r"[(\[|/,]| or | [–—-] "
TELLS_SIBLINGS_APART = r"(?i)(^| )([a-z]|[xsml]{2,3}|[ivx]{2,4})( |$)"
"""Vitamin D is no slip for Vitamin C, nor Kettle XS for Kettle XL."""


def other_names(names: pl.Series) -> pl.DataFrame:
    """Each `text` with an `alias`: the name without its brackets or subtitle, and each side of a slash."""
    pairs = [(name, alias) for name in names.filter(names.str.contains(HAS_PARTS)) for alias in _aliases(name)]
    aliases = pl.DataFrame(pairs, {"text": pl.String, "alias": pl.String}, orient="row")
    # A word of other names too, as in "Moon Brewery/Cafe", is no name.
    words = names.str.to_lowercase().str.extract_all(r"\w+").list.unique().explode()
    return aliases.filter(~pl.col("alias").str.to_lowercase().is_in(words.filter(words.is_duplicated()).implode()))


def _aliases(name: str) -> Iterator[str]:
    bare = BRACKETS.sub("", name).strip()
    title = SUBTITLE.split(bare)[0]
    sides = ALTERNATIVE.split(title)
    # In "Plain or Ginger Chai", the sides share their last words.
    ending = sides[-1].split()[len(sides[0].split()) :]
    shared = [" ".join([side, *ending]) for side in sides[:-1]] if ending else []
    for alias in dict.fromkeys([bare, title, *shared, *(sides[-1:] if ending else sides)]):
        if alias != name and len(alias) > 3 and alias.lower() not in COMMON_WORDS and not alias[0].isdigit():
            yield alias
