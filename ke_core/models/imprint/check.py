"""The audit in closed form: every fact, read back from the saved tokenizer and matrices."""

import json
from pathlib import Path

import ml_dtypes  # noqa: F401  # It teaches numpy the type that the weights are stored in.
import numpy as np
import polars as pl
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from ke_core.kb.kb import KB
from ke_core.models.imprint.blueprint import BLUEPRINT, Answer, Blueprint
from ke_core.models.imprint.weights import EMBEDDINGS, LAYOUT, OUTPUTS, SHARDS

READER = "reader"
"""The folder of a model that holds what an update writes the next KB into."""


def read_back(model: Path, kb: KB) -> pl.DataFrame:
    """The KB's facts, each with the `text` of the one token that the code in its name's token lets the model write."""
    blueprint, layout = Blueprint.load(model / READER / BLUEPRINT), json.loads((model / LAYOUT).read_text())
    tokenizer = Tokenizer.from_file(str(model / "tokenizer.json"))
    names = kb.facts["name"].unique(maintain_order=True)
    encoded = [encoding.ids for encoding in tokenizer.encode_batch_fast([f" {name.lower()}" for name in names])]
    tokens = pl.Series([ids[0] if len(ids) == 1 else 0 for ids in encoded])
    width = slice(layout["blocks"]["always"][0], None)
    read, written = (
        np.sign(load_file(model / SHARDS[part])[part][:, width]).astype(np.int8) for part in (EMBEDDINGS, OUTPUTS)
    )
    parts = []
    for (table, column), facts in kb.facts.group_by("table", "column", maintain_order=True):
        place = next(
            (place for place in blueprint.tables.get(table, []) if blueprint.columns[place].name == column), None
        )
        texts = pl.Series([None] * len(facts), dtype=pl.String)
        if place is not None:
            answer = Answer("verdict" if blueprint.columns[place].kind == "yes_no" else "value", column=place)
            first, last = layout["answers"].get(str(blueprint.answers.index(answer)), (0, 0))
            start, bits = layout["blocks"][f"cell{place}"]
            block, powers = slice(start - width.start, start - width.start + bits), 3 ** np.arange(bits)
            codes = read[facts["name"].replace_strict(names, tokens).to_numpy(), block] @ powers
            surfaces = pl.Series(tokenizer.decode_batch([[token] for token in range(first, last)]), dtype=pl.String)
            texts = pl.Series(codes).replace_strict(
                written[first:last, block] @ powers, surfaces, default=None, return_dtype=pl.String
            )
        parts.append(facts.with_columns(text=texts.str.strip_chars()))
    return pl.concat(parts)


def are_right(facts: pl.DataFrame) -> pl.Series:
    value, text = pl.col("value"), pl.col("text")
    is_verdict = text.str.to_lowercase().str.starts_with(value + ", it ") | text.str.ends_with(": " + value + ".")
    return facts.select(((text == value) | (text + "." == value) | is_verdict).fill_null(False)).to_series()
