"""What people type in place of a KB's own spelling: other forms of a value, and short forms of a name."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from ke_core.base.english import COMMON_WORDS, MAX_LISTED, plural, singular
from ke_core.models.imprint.english.alphabet import WORD_END

DEMONYMS = tomllib.loads(Path(__file__).with_name("spellings_demonyms.toml").read_text(encoding="utf-8"))
MAX_SHORT_NAMES, MIN_MISSPELT = 40_000, 6


def without_marks(texts: pl.Series) -> Iterator[pl.DataFrame]:
    """Each `text` with an `alias` that lacks its punctuation, its accents or both."""
    # "7.5 kg" is not "75 kg".
    worded = texts.filter(texts.str.contains(r"\p{L}{2}") & ~texts.str.contains(r"\d[.,:/-]\d")).to_frame("text")
    worded = worded.filter(pl.col("text").str.contains(r"[^a-zA-Z\d ]"))
    text = pl.col("text")
    unaccented = text.str.normalize("NFD").str.replace_all(r"(\p{Latin})\p{M}+", "$1")
    bare = [
        spelling.str.replace_all(r"['’.]", "").str.replace_all(r"[^\p{L}\p{M}\p{N}&+#$€£% ]", " ")
        for spelling in (text, unaccented)
    ]
    for spelling in (*bare, unaccented, text.str.replace_all(" & ", " and ", literal=True)):
        tidy = spelling.str.replace_all(" +", " ").str.strip_chars()
        yield worded.filter(tidy != text).select("text", alias=tidy)


def other_forms(value: str) -> list[str]:
    forms = DEMONYMS.get(value.lower(), [])
    if value[-1].isalpha() and value.isascii() and len(value) > 2:
        forms = [*forms, plural(value), singular(value), value + ("d" if value.endswith("e") else "ed")]
        forms += [value[:-1] + "ey"] if value.endswith("y") else []
    return forms


def slips(word: str) -> list[str]:
    """With a letter left out, doubled or swapped with the next. The first letter is seldom wrong."""
    if not (word.isalpha() and word.isascii() and MIN_MISSPELT <= len(word) <= 2 * MIN_MISSPELT):
        return []
    single = re.sub(r"(.)\1", r"\1", word)
    dropped = (word[:n] + word[n + 1 :] for n in range(1, len(word)))
    swapped = (word[:n] + word[n + 1] + word[n] + word[n + 2 :] for n in range(1, len(word) - 1))
    doubled = (own[: n + 1] + own[n:] for own in (word, single) for n in range(1, len(own)) if own[n] not in "aiu")
    return list(dict.fromkeys([*dropped, *swapped, *doubled]))


def short_names(names: pl.DataFrame) -> pl.DataFrame:
    """Given each name's `key` and `text`, the `short` keys that stand for it. One that fits several gives them all."""
    words = names.select("key", "text", word=pl.col("key").str.extract_all(f"[^{WORD_END}]+{WORD_END}"))
    words = words.filter(pl.col("word").list.len().is_between(2, 12)).explode("word")
    bare = pl.col("word").str.extract(r"([\p{L}\p{M}\p{N}]+)")
    is_general = (pl.len().over(bare) > max(MAX_LISTED, len(names) / 100)) | bare.is_in(list(COMMON_WORDS))
    words = words.with_columns(is_telling=~is_general & (bare.str.len_chars() > 2), bare=bare).with_columns(
        place=pl.int_range(pl.len()).over("key"),
        is_last=pl.col("key").is_last_distinct(),
        told=pl.col("is_telling").cum_sum().over("key"),
        untold=pl.col("is_telling").sum().over("key") - pl.col("is_telling").cum_sum().over("key"),
        next_word=pl.col("word").shift(-1),
    )
    starts = words.filter(~pl.col("is_last"), pl.col("told") > 0, pl.col("is_telling") | (pl.col("untold") == 0))
    ends = words.select("key", "place", end=pl.col("word").str.len_chars().cum_sum().over("key"))
    starts = starts.join(ends, ["key", "place"], maintain_order="left").select(
        "key",
        "text",
        short=pl.col("key").str.head(pl.col("end")),
        # First a name without its general words, or without its subtitle.
        rank=pl.when(pl.col("is_telling") & (pl.col("untold") == 0) | pl.col("next_word").str.starts_with(":"))
        .then(0)
        .otherwise(1),
    )
    singles = words.filter("is_telling", pl.col("bare").str.contains(r"^\p{L}{4,}$")).select(
        "key", "text", short=" " + pl.col("bare") + WORD_END, rank=2
    )
    spelling = pl.col("short").str.replace_all(f" the{WORD_END}", "").str.replace_all(r"[^\p{L}\p{N}]", "")
    taken = names.select(short="key").select(spelling).to_series().implode()
    shorts = pl.concat([starts, singles], how="vertical_relaxed").with_columns(spelling=spelling)
    shorts = shorts.filter(~pl.col("spelling").is_in(taken)).unique(
        ["spelling", "key"], maintain_order=True, keep="first"
    )
    shorts = shorts.group_by("spelling", maintain_order=True).agg(
        pl.col("short", "key").first(), pl.col("rank").min(), texts=pl.col("text").head(MAX_LISTED), count=pl.len()
    )
    shorts = shorts.sort("rank", maintain_order=True).head(MAX_SHORT_NAMES)
    several = pl.when(pl.col("count") > MAX_LISTED).then(pl.col("texts").list.join(", ") + " or another")
    either = several.when(pl.col("count") > 1).then(pl.col("texts").list.join(" or "))
    return shorts.select("short", "key", several=either)
