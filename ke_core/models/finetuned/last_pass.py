"""The dialogues of a last, short pass, against four habits that real dialogues leave in a small model.

It asks one narrowing question after another, since each is likelier than any one offer. It confirms a booking without
saying of what. It recites a reference that it has seen several times, instead of copying the one that it is given. And
on a large KB it falls back on the names that people say most.
"""

import random
import re
import string
from collections import defaultdict
from pathlib import Path

import polars as pl
from ahocorasick_rs import AhoCorasick

from ke_core.base import storage
from ke_core.base.dialogue import Turn
from ke_core.base.mentions import MentionFinder, Value, short_name
from ke_core.base.settings import PolishSettings
from ke_core.kb.read import AnyKB
from ke_core.relex.relex import SCHEMA

KEPT_CHARACTERS = 2
"""Of a code, so that a phone number keeps its prefix."""
DOUBLED_SHARE = 0.15
"""Of a fresh code's characters, those that repeat the one before. A model copies these worst."""


def polishing_dialogues(
    corpus: Path, dialogues: Path, kb: AnyKB, codes: str | None, settings: PolishSettings, seed: int
) -> pl.DataFrame:
    """Some real dialogues and as many KE dialogues, so that the facts stay."""
    if not settings.dialogues:
        return SCHEMA.to_frame()
    real, generated = storage.read_parquet(corpus).filter(split="train"), storage.read_parquet(dialogues)
    chance = random.Random(seed)
    names = MentionFinder(Value(table.name, name) for table in kb.as_tables for name in table.frame[table.name_column])
    parts = [real.select("messages", template_id=pl.lit("real"), self_contained=False), generated]
    if settings.unsaid_only:
        parts = [with_unsaid_names(generated, real)]
    drawn = pl.concat(
        [SCHEMA.to_frame(), *(part.sample(min(settings.dialogues, len(part)), seed=seed) for part in parts)],
        how="diagonal",
    )
    if codes and settings.direct_share:
        drawn = with_named_confirmations(
            drawn, pl.concat([drawn.clear(), *parts], how="diagonal"), names, codes, chance
        )
    talks = [more_direct(talk, names, settings.direct_share, chance) for talk in drawn["messages"].to_list()]
    talks = [with_fresh_codes(talk, codes, chance) if codes else talk for talk in talks]
    return drawn.with_columns(messages=pl.Series(talks, dtype=SCHEMA["messages"]))


def with_unsaid_names(generated: pl.DataFrame, real: pl.DataFrame) -> pl.DataFrame:
    """The KE dialogues whose replies hold a name or a value that is in no real dialogue."""
    facts = generated["facts"].explode().drop_nulls().struct.unnest()
    names = sorted({short_name(name).lower() for name in pl.concat([facts["name"], facts["value"]]).unique()} - {""})
    spoken = "\n".join(turn["content"] for talk in real["messages"].to_list() for turn in talk).lower()
    said = set(AhoCorasick(names).find_matches_as_strings(spoken, overlapping=True))
    replies = pl.element().filter(pl.element().struct["role"] == "assistant").struct["content"]
    text = pl.col("messages").list.eval(replies).list.join("\n").str.to_lowercase()
    unsaid = [name for name in names if name not in said]
    return generated.filter(text.str.contains_any(unsaid)) if unsaid else generated.clear()


def more_direct(messages: list[Turn], names: MentionFinder, share: float, chance: random.Random) -> list[Turn]:
    """Without this share of the replies before the first that names a row. A call stays with its result."""
    replies = [index for index, turn in enumerate(messages) if turn["role"] == "assistant"]
    offer = next((index for index in replies if names.find(messages[index]["content"])), 0)
    earlier = [index for index in replies if index < offer and messages[index + 1]["role"] == "user"]
    dropped = {index for index in earlier if chance.random() < share}
    return [turn for index, turn in enumerate(messages) if index not in dropped]


def with_named_confirmations(
    drawn: pl.DataFrame, pool: pl.DataFrame, names: MentionFinder, codes: str, chance: random.Random
) -> pl.DataFrame:
    """A dialogue that confirms a booking without its row's name gives way to one of the same table that has it."""
    pattern, stand_ins = _code_pattern(codes), defaultdict(list)
    for place, talk in enumerate(pool["messages"].to_list(), len(drawn)):
        stand_ins[_confirmation(talk, names, pattern)].append(place)
    places = []
    for place, talk in enumerate(drawn["messages"].to_list()):
        table, is_named = _confirmation(talk, names, pattern)
        places.append(place if is_named else chance.choice(stand_ins[table, True] or [place]))
    return pl.concat([drawn, pool])[places]


def _confirmation(messages: list[Turn], names: MentionFinder, code: re.Pattern[str]) -> tuple[str | None, bool]:
    """The table of the first row that is booked, and whether the reply to the call's result names that row."""
    for call, result, reply in zip(messages, messages[1:], messages[2:], strict=False):
        if result["role"] == "system" and code.search(result["content"]):
            asked, said = ({one.values[0] for one in names.find(turn["content"])} for turn in (call, reply))
            for row in sorted(asked):
                if call["content"].startswith(row.column):  # A taxi to a hotel does not book the hotel.
                    return row.column, row in said
    return None, False


def _code_pattern(codes: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{codes})\b", re.IGNORECASE)


def with_fresh_codes(messages: list[Turn], codes: str, chance: random.Random) -> list[Turn]:
    """Only those that a system message gives. Other codes may be facts."""
    pattern = _code_pattern(codes)
    given = [code[0] for turn in messages if turn["role"] == "system" for code in pattern.finditer(turn["content"])]
    fresh = {code.lower(): _like(code, chance) for code in given}
    return [
        {
            "role": turn["role"],
            "content": pattern.sub(lambda code: fresh.get(code[0].lower(), code[0]), turn["content"]),
        }
        for turn in messages
    ]


def _like(code: str, chance: random.Random) -> str:
    alphabets = (string.digits, string.ascii_lowercase, string.ascii_uppercase)
    fresh = code[:KEPT_CHARACTERS]
    for sign in code[KEPT_CHARACTERS:]:
        kind = next((letters for letters in alphabets if sign in letters), sign)
        fresh += fresh[-1] if fresh[-1] in kind and chance.random() < DOUBLED_SHARE else chance.choice(kind)
    return fresh
