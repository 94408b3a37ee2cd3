"""What people type in place of a KB's own spelling: other forms of a value, short forms of a name, and numbers."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from ke_core.base.english import COMMON_WORDS, MAX_LISTED, plural, singular
from ke_core.kb.ordering import MIDNIGHT
from ke_core.models.imprint.english.alphabet import WORD_END
from ke_core.templates.slots import NUMBER_WORDS

DEMONYMS = tomllib.loads(Path(__file__).with_name("spellings_demonyms.toml").read_text(encoding="utf-8"))
MAX_SHORT_NAMES, MIN_MISSPELT = 40_000, 6
TENS = dict(zip(range(30, 101, 10), "thirty,forty,fifty,sixty,seventy,eighty,ninety,a hundred".split(","), strict=True))
MULTIPLES = {1e3: ("k", " thousand"), 1e6: ("m", " million"), 1e9: ("bn", " billion")}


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


def round_numbers(values: pl.Series) -> pl.DataFrame:
    """The numbers that people may type as a bound on these, each with its texts. The first is how it is said."""
    amounts = values.filter(values < MIDNIGHT).abs()
    largest = max(1000, 100 * max(amounts, default=0)) if len(amounts) else -1
    numbers = {
        *range(201),
        *range(1900, 2101),
        *(half / 2 for half in range(100)),
        *(tenth / 10 for tenth in range(100)),
    }
    numbers |= {whole + part for whole in range(30) for part in (0.25, 0.75, 0.99)}
    numbers |= {digits * 10**power for power in range(1, 11) for digits in range(10, 100)}
    numbers |= {digits * 10**power for power in range(8) for digits in (125, 175, 225)}
    pairs = [(number, text) for number in sorted(numbers) if number <= largest for text in _typed(number)]
    if (values < 0).any():  # Otherwise "3-5" would hold a minus five.
        pairs += [(-number, f"-{text}") for number, text in pairs if 0 < number <= 200 and text[0].isdigit()]
    if len(amounts) < len(values):
        pairs += [
            (MIDNIGHT + 60 * minutes, text) for minutes in range(0, 24 * 60, 5) for text in _times(*divmod(minutes, 60))
        ]
    return pl.DataFrame(pairs, {"number": pl.Float64, "text": pl.String}, orient="row").unique(maintain_order=True)


def _typed(number: float) -> Iterator[str]:
    if number != int(number):
        yield from (f"{number:g}", f"{number:.2f}")
        return
    whole = int(number)
    yield from (f"{whole:,}" if whole >= 10_000 else str(whole), str(whole), f"{whole:,}")
    if whole <= 200:
        yield f"{whole}.00"
    if whole in TENS or 1 < whole < len(NUMBER_WORDS):  # "One" is seldom a number.
        yield TENS.get(whole) or NUMBER_WORDS[whole]
    for size, names in MULTIPLES.items():
        if size <= whole < 1000 * size and whole % (size / 100) == 0 and not 1900 <= whole <= 2100:
            yield from (f"{whole / size:g}{name}" for name in names)
            yield from [f"a{names[1]}", f"one{names[1]}"] * (whole == size)


def _times(hour: int, minute: int) -> Iterator[str]:
    yield from (f"{hour:02}:{minute:02}", f"{hour}:{minute:02}")
    clock = f"{hour % 12 or 12}" + f":{minute:02}" * bool(minute)
    yield from (f"{clock}{gap}{'ap'[hour >= 12]}m" for gap in ("", " "))
