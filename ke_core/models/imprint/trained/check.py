"""The audit in closed form: every fact, read back from the saved tokenizer and embeddings."""

import json
from pathlib import Path

import ml_dtypes  # noqa: F401  # It teaches numpy the type that the weights are stored in.
import numpy as np
import polars as pl
from safetensors import safe_open
from tokenizers import Tokenizer

from ke_core.kb.kb import KB
from ke_core.models.imprint.trained.blueprint import BLUEPRINT, NAME, NEIGHBOURS, Blueprint, Slot
from ke_core.models.imprint.trained.numbering import looked_up
from ke_core.models.imprint.trained.tokens import code
from ke_core.models.imprint.trained.weights import EMBEDDINGS, EMBEDDINGS_FILE
from ke_core.models.model_folder import LAYOUT

READER = "reader"
"""The folder of a model that holds what an update writes the next KB into."""


def read_back(model: Path, kb: KB) -> pl.DataFrame:
    """The KB's facts, each with the `text` that its name's token leads to, by way of its row's."""
    blueprint, layout = Blueprint.load(model / READER / BLUEPRINT), json.loads((model / LAYOUT).read_text())
    tokenizer = Tokenizer.from_file(str(model / "tokenizer.json"))
    with safe_open(model / EMBEDDINGS_FILE, "numpy") as tensors:
        embeddings = tensors.get_tensor(EMBEDDINGS)

    def codes(block: str, tokens: np.ndarray) -> pl.Series:
        return _as_numbers(embeddings[tokens, slice(*layout["blocks"][block])])

    def tokens_of(slot: Slot) -> np.ndarray:
        return np.arange(*layout["tokens"][f"slot {blueprint.slots.index(slot)}"])

    names = kb.facts["name"].unique(maintain_order=True)
    typed = [encoding.ids for encoding in tokenizer.encode_batch_fast([f" {name}" for name in names])]
    named = tokens_of(Slot("row"))[codes("on by name", tokens_of(Slot("row"))).to_numpy() == 0]
    own = f"own {NAME}"
    rows = looked_up(
        codes(own, np.array([ids[0] if len(ids) == 1 else 0 for ids in typed])), codes(own, named), pl.Series(named)
    )

    def texts_of(row_tokens: pl.Series, place: int) -> pl.Series:
        values = tokens_of(Slot("value", column=place))
        texts = pl.Series(tokenizer.decode_batch(values[:, None].tolist()), dtype=pl.String)
        spelt = pl.DataFrame({"code": codes(f"cell {place}", values), "text": texts}).unique("code", keep="none")
        return looked_up(codes(f"cell {place}", row_tokens.fill_null(0).to_numpy()), spelt["code"], spelt["text"])

    if blueprint.roles:
        edges, slots = (
            np.arange(*layout["tokens"]["edges"]),
            {slot.table: number for number, slot in enumerate(blueprint.slots)},
        )
        slot_codes = code(
            kb.facts["column"].replace_strict(slots, default=None, return_dtype=pl.Int32), len(blueprint.slots)
        )
        leads = codes("leads to", looked_up(kb.facts["name"], names, rows).fill_null(0).to_numpy())
        wanted = pl.DataFrame({"name": leads, "slot": _as_numbers(slot_codes)})
        found = pl.DataFrame({"name": codes(own, edges), "slot": codes("slot", edges), "token": edges}).unique(
            ["name", "slot"], keep="first"
        )
        return kb.facts.with_columns(
            row=leads,
            text=texts_of(wanted.join(found, ["name", "slot"], "left", maintain_order="left")["token"], NEIGHBOURS),
        )
    parts = []
    for (table, column), facts in kb.facts.group_by("table", "column", maintain_order=True):
        texts = pl.Series([None] * len(facts), dtype=pl.String)
        for place in (place for place in blueprint.tables.get(table, []) if blueprint.columns[place].name == column):
            texts = texts_of(looked_up(facts["name"], names, rows), place)
        parts.append(facts.with_columns(text=texts))
    facts = pl.concat(parts)
    return facts.with_columns(row=looked_up(facts["name"], names, rows))


def _as_numbers(codes: np.ndarray) -> pl.Series:
    return pl.Series(np.sign(codes.astype(np.float32)).astype(np.int64) @ 3 ** np.arange(codes.shape[1]))
