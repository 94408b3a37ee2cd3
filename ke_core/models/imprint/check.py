"""The audit in closed form: every fact, read back from the saved tokenizer and embeddings."""

import json
from pathlib import Path

import ml_dtypes  # noqa: F401  # It teaches numpy the type that the weights are stored in.
import numpy as np
import polars as pl
from safetensors import safe_open
from tokenizers import Tokenizer

from ke_core.kb.kb import KB
from ke_core.models.imprint.blueprint import BLUEPRINT, NAME, Blueprint, Slot
from ke_core.models.imprint.numbering import looked_up
from ke_core.models.imprint.weights import EMBEDDINGS, EMBEDDINGS_FILE
from ke_core.models.model_folder import LAYOUT

READER = "reader"
"""The folder of a model that holds what an update writes the next KB into."""


def read_back(model: Path, kb: KB) -> pl.DataFrame:
    """The KB's facts, each with the `text` that the codes lead to: from a name's token to its row's, and on to a value's."""
    blueprint, layout = Blueprint.load(model / READER / BLUEPRINT), json.loads((model / LAYOUT).read_text())
    tokenizer = Tokenizer.from_file(str(model / "tokenizer.json"))
    with safe_open(model / EMBEDDINGS_FILE, "numpy") as tensors:
        embeddings = tensors.get_tensor(EMBEDDINGS)

    def codes(block: str, tokens: np.ndarray) -> pl.Series:
        signs = np.sign(embeddings[tokens, slice(*layout["blocks"][block])].astype(np.float32)).astype(np.int64)
        return pl.Series(signs @ 3 ** np.arange(signs.shape[1]))

    def tokens_of(slot: Slot) -> np.ndarray:
        return np.arange(*layout["tokens"][f"slot {blueprint.slots.index(slot)}"])

    names = kb.facts["name"].unique(maintain_order=True)
    typed = [encoding.ids for encoding in tokenizer.encode_batch_fast([f" {name}" for name in names])]
    named = tokens_of(Slot("row"))[codes("on by name", tokens_of(Slot("row"))).to_numpy() == 0]
    own = f"own {NAME}"
    rows = looked_up(
        codes(own, np.array([ids[0] if len(ids) == 1 else 0 for ids in typed])), codes(own, named), pl.Series(named)
    )
    parts = []
    for (table, column), facts in kb.facts.group_by("table", "column", maintain_order=True):
        texts = pl.Series([None] * len(facts), dtype=pl.String)
        for place in (place for place in blueprint.tables.get(table, []) if blueprint.columns[place].name == column):
            of_facts, values = (
                looked_up(facts["name"], names, rows).fill_null(0).to_numpy(),
                tokens_of(Slot("value", column=place)),
            )
            spelt = pl.DataFrame(
                {"code": codes(f"cell {place}", values), "text": tokenizer.decode_batch(values[:, None].tolist())},
                schema_overrides={"text": pl.String},
            )
            spelt = spelt.unique("code", keep="none")
            texts = looked_up(codes(f"cell {place}", of_facts), spelt["code"], spelt["text"])
        parts.append(facts.with_columns(text=texts))
    return pl.concat(parts)


def are_right(facts: pl.DataFrame) -> pl.Series:
    value, text = pl.col("value"), pl.col("text")
    return facts.select(((text == value) | (text + "." == value)).fill_null(False)).to_series()
