"""The words by which a row or an FAQ's answer may be found."""

import re

import polars as pl

from ke_core.base.english import COMMON_WORDS

PLAIN = COMMON_WORDS | set(
    """how does did much many long should could possible way your mine into than been were being very most each every
    both such while own same don doesn isn anything something give show tell know find looking whats""".split()
)
WORD = r"\p{L}{3,}"


def all_words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]{2,}", text.lower())


def telling_words(text: str) -> list[str]:
    return [word for word in all_words(text) if word not in PLAIN]


def stems(words: pl.Series) -> pl.Series:
    """A plural finds what its singular finds."""
    return words.str.replace(r"(\p{L}{2})ies$", "${1}y").str.replace(r"(ss|ch|sh|x)es$|(\p{L}{2}[^sui])s$", "${1}${2}")


def words_of_rows(rows: pl.DataFrame) -> pl.DataFrame:
    """Each `row`, with each telling `word` of its cells and that word's `stem`."""
    text = pl.concat_str(pl.all(), separator=" ", ignore_nulls=True).str.to_lowercase()
    words = rows.select(word=text.str.extract_all(WORD)).with_row_index("row").explode("word").drop_nulls()
    words = words.filter(~pl.col("word").is_in(list(PLAIN))).unique(maintain_order=True)
    return words.with_columns(stem=stems(words["word"]))
