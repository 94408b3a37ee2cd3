"""The dialogues of a last, short pass, against three habits that real dialogues leave in a small model.

It asks one narrowing question after another, since each is likelier than any one offer. It recites a reference that it
has seen several times, instead of copying the one that it is given. And on a large KB it falls back on the names that
people say most.
"""

import random
import re
import string
from collections.abc import Callable
from pathlib import Path

import polars as pl
from ahocorasick_rs import AhoCorasick

from ke_core.base import storage
from ke_core.base.dialogue import Turn
from ke_core.base.mentions import MentionFinder, Value, short_name
from ke_core.base.settings import PolishSettings
from ke_core.kb.read import load_kb
from ke_core.relex.fill import DIALOGUES, SCHEMA

KEPT_CHARACTERS = 2
"""Of a code, so that a phone number keeps its prefix."""
DOUBLED_SHARE = 0.15
"""Of a fresh code's characters, those that repeat the one before. A model copies these worst."""


def choose_last_pass(
    out: Path,
    corpus: Path,
    dialogues: Path,
    kb_file: Path,
    codes: str | None,
    settings: PolishSettings,
    mend: Callable[..., pl.DataFrame] | None,
    seed: int,
) -> None:
    """Draw some real dialogues and as many KE dialogues, so that the facts stay."""
    kb = load_kb(kb_file)
    real, generated = storage.read_parquet(corpus).filter(split="train"), storage.read_parquet(dialogues)
    rng = random.Random(seed)
    names = MentionFinder(Value(table.name, name) for table in kb for name in table.frame[table.name_column])
    parts = [real.select("messages", template_id=pl.lit("real"), self_contained=False, kind=pl.lit("real")), generated]
    if settings.unsaid_only:
        parts = [with_unsaid_names(generated, real)]
    drawn = pl.concat(
        [SCHEMA.to_frame(), *(part.sample(min(settings.dialogues, len(part)), seed=seed) for part in parts)],
        how="diagonal",
    )
    if mend and codes and settings.direct_share:
        drawn = mend(drawn, pl.concat([drawn.clear(), *parts], how="diagonal"), names, codes, rng)
    talks = [more_direct(talk, names, settings.direct_share, rng) for talk in drawn["messages"].to_list()]
    talks = [with_fresh_codes(talk, codes, rng) if codes else talk for talk in talks]
    storage.write_parquet(drawn.with_columns(messages=pl.Series(talks, dtype=SCHEMA["messages"])), out / DIALOGUES)


def with_unsaid_names(generated: pl.DataFrame, real: pl.DataFrame) -> pl.DataFrame:
    """The KE dialogues whose replies hold a name or a value that is in no real dialogue."""
    facts = generated["facts"].explode().drop_nulls().struct.unnest()
    names = sorted({short_name(name).lower() for name in pl.concat([facts["name"], facts["value"]]).unique()} - {""})
    spoken = "\n".join(turn["content"] for talk in real["messages"].to_list() for turn in talk).lower()
    in_real_dialogues = set(AhoCorasick(names).find_matches_as_strings(spoken, overlapping=True))
    replies = pl.element().filter(pl.element().struct["role"] == "assistant").struct["content"]
    text = pl.col("messages").list.eval(replies).list.join("\n").str.to_lowercase()
    unsaid = [name for name in names if name not in in_real_dialogues]
    return generated.filter(text.str.contains_any(unsaid)) if unsaid else generated.clear()


def more_direct(messages: list[Turn], names: MentionFinder, share: float, rng: random.Random) -> list[Turn]:
    """Without this share of the replies before the first that names a row. A call stays with its result."""
    replies = [index for index, turn in enumerate(messages) if turn["role"] == "assistant"]
    offer = next((index for index in replies if names.find(messages[index]["content"])), 0)
    earlier = [index for index in replies if index < offer and messages[index + 1]["role"] == "user"]
    dropped = {index for index in earlier if rng.random() < share}
    return [turn for index, turn in enumerate(messages) if index not in dropped]


def code_pattern(codes: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{codes})\b", re.IGNORECASE)


def with_fresh_codes(messages: list[Turn], codes: str, rng: random.Random) -> list[Turn]:
    """Only those that a system message gives. Other codes may be facts."""
    pattern = code_pattern(codes)
    given = [code[0] for turn in messages if turn["role"] == "system" for code in pattern.finditer(turn["content"])]
    fresh = {code.lower(): _like(code, rng) for code in given}
    return [
        {
            "role": turn["role"],
            "content": pattern.sub(lambda code: fresh.get(code[0].lower(), code[0]), turn["content"]),
        }
        for turn in messages
    ]


def _like(code: str, rng: random.Random) -> str:
    alphabets = (string.digits, string.ascii_lowercase, string.ascii_uppercase)
    fresh = code[:KEPT_CHARACTERS]
    for sign in code[KEPT_CHARACTERS:]:
        kind = next((letters for letters in alphabets if sign in letters), sign)
        fresh += fresh[-1] if fresh[-1] in kind and rng.random() < DOUBLED_SHARE else rng.choice(kind)
    return fresh
