"""Reading every fact back from an imprinted model of format 2, whose embeddings hold codes in bits of ±1."""

import json
from pathlib import Path

import numpy as np
import polars as pl
from tokenizers import Tokenizer

from ke_core.kb.kb import KB
from ke_core.lm.mapped import embeddings_of
from ke_core.models.imprint.compile.input_tokens import looked_up
from ke_core.models.model_folder import LAYOUT

BLUEPRINT, NAMES, NEIGHBOURS = "reader/blueprint.json", "own 0", 1


def read_back(model: Path, kb: KB) -> pl.DataFrame:
    """The KB's facts, each with the `text` that its name's token leads to, by way of its `row`."""
    blueprint, layout = (json.loads((model / name).read_bytes()) for name in (BLUEPRINT, LAYOUT))
    tokenizer, embeddings = Tokenizer.from_file(str(model / "tokenizer.json")), embeddings_of(model)
    slots = blueprint["slots"]

    def signs(block: str, tokens: np.ndarray) -> np.ndarray:
        return np.sign(embeddings[tokens, slice(*layout["blocks"][block])].astype(np.float32)).astype(np.int64)

    def codes(block: str, tokens: np.ndarray) -> pl.Series:
        return pl.Series((own := signs(block, tokens)) @ 3 ** np.arange(own.shape[1]))

    def tokens_of(what: str, column: int = 0) -> np.ndarray:
        slot = {"what": what, "table": "", "column": column, "forms": [], "derivations": []}
        return np.arange(*layout["tokens"][f"slot {slots.index(slot)}"])

    def texts_of(rows: pl.Series, column: int) -> pl.Series:
        values, block = tokens_of("value", column), f"cell {column}"
        texts = pl.Series(tokenizer.decode_batch(values[:, None].tolist()), dtype=pl.String)
        spelt = pl.DataFrame({"code": codes(block, values), "text": texts}).unique("code", keep="none")
        return looked_up(codes(block, rows.fill_null(0).to_numpy()), spelt["code"], spelt["text"])

    names, rows = kb.facts["name"].unique(maintain_order=True), tokens_of("row")
    typed = [one.ids[0] * (len(one) == 1) for one in tokenizer.encode_batch_fast([f" {name}" for name in names])]
    rows = rows[codes("on by name", rows).to_numpy() == 0]
    of_names = looked_up(codes(NAMES, np.array(typed)), codes(NAMES, rows), pl.Series(rows))
    facts = kb.facts.with_columns(row=looked_up(kb.facts["name"], names, of_names))
    if blueprint["roles"]:
        edges = np.arange(*layout["tokens"]["edges"])
        bits = signs("slot", edges)[:, :-1] > 0
        roles = [slots[number]["table"] for number in bits @ 2 ** np.arange(bits.shape[1])]
        found = pl.DataFrame({"row": codes(NAMES, edges), "column": roles, "token": edges})
        facts = facts.with_columns(row=codes("leads to", facts["row"].fill_null(0).to_numpy()))
        tokens = facts.join(
            found.unique(["row", "column"], keep="first"), ["row", "column"], "left", maintain_order="left"
        )
        return facts.with_columns(text=texts_of(tokens["token"], NEIGHBOURS))
    parts = []
    for (table, column), own in facts.group_by("table", "column", maintain_order=True):
        places = [one for one in blueprint["tables"].get(table, []) if blueprint["columns"][one]["name"] == column]
        parts.append(own.with_columns(text=texts_of(own["row"], places[-1]) if places else pl.lit(None, pl.String)))
    return pl.concat(parts)
