"""The audit in closed form: every fact, read back from the saved tokenizer and embeddings."""

import json
import math
import shutil
from pathlib import Path

import numpy as np
import polars as pl
from tokenizers import Tokenizer

from ke_core.kb.kb import KB
from ke_core.lm.mapped import embeddings_of
from ke_core.metrics.score import Score, read_scores, write_scores
from ke_core.models.imprint.compile.graph_program import FACTS, ROLE_OF_A_FACT
from ke_core.models.imprint.compile.input_tokens import keys_of, looked_up
from ke_core.models.imprint.compile.topics import SURE, bare
from ke_core.models.imprint.english.alphabet import AS_WRITTEN
from ke_core.models.model_folder import LAYOUT


class Stored:
    def __init__(self, model: Path) -> None:
        self.layout, self._tokenizer = (
            json.loads((model / LAYOUT).read_bytes()),
            Tokenizer.from_file(str(model / "tokenizer.json")),
        )
        self._tokenizer.decoder = AS_WRITTEN
        self._embeddings = embeddings_of(model)

    def held(self, block: str, tokens: np.ndarray) -> np.ndarray:
        return self._embeddings[tokens, slice(*self.layout["blocks"][block])].astype(np.float32)

    def number(self, block: str, tokens: np.ndarray, step: int = 1) -> pl.Series:
        """With a `step` of 2, it is the key of entries, which have a mark for each bit and each of its two values."""
        bits = self.held(block, tokens)[:, step - 1 :: step] != 0
        return pl.Series(bits @ 2 ** np.arange(bits.shape[1]))

    def table(self, name: str) -> np.ndarray:
        return np.arange(*self.layout["tokens"].get(name, [0]))

    def bits(self, table: str) -> np.ndarray:
        return self._embeddings[slice(*self.layout["tokens"][table])].view(np.uint64)

    def typed(self, texts: list[str]) -> np.ndarray:
        """The one token that each text is read as, or else 0."""
        encodings = self._tokenizer.encode_batch_fast([f" {text}" for text in texts])
        return np.array([one.ids[0] if len(one.ids) == 1 else 0 for one in encodings], int)

    def texts(self, tokens: np.ndarray) -> pl.Series:
        return pl.Series(self._tokenizer.decode_batch(tokens[:, None].tolist()), dtype=pl.String)


def read_back(model: Path, kb: KB) -> pl.DataFrame:
    """The KB's facts, each with the `text` that its name's token leads to, by way of its `row`."""
    stored, names = Stored(model), kb.facts["name"].unique(maintain_order=True)
    rows = stored.table("rows")
    rows = rows[stored.number("not whole", rows).to_numpy() == 0]
    of_names = looked_up(
        stored.number("id", stored.typed(names.to_list())), stored.number("row: name", rows), pl.Series(rows)
    )
    facts = kb.facts.with_columns(row=looked_up(kb.facts["name"], names, of_names))
    if "roles" in stored.layout:
        return _of_a_graph(stored, facts)
    columns, parts = {(table, own): name for table, own, name in stored.layout["columns"]}, []
    for source, own in facts.group_by("table", "column", maintain_order=True):
        if name := columns.get(source):
            values, cells = (
                stored.table(f"texts {name}"),
                stored.number(f"row: cell {name}", own["row"].fill_null(0).to_numpy()),
            )
            texts = looked_up(cells, stored.number("key, tested", values, 2), stored.texts(values))
        else:
            texts = _answers(stored, own["name"].to_list())
        parts.append(own.with_columns(text=texts))
    return pl.concat(parts)


def _of_a_graph(stored: Stored, facts: pl.DataFrame) -> pl.DataFrame:
    """A fact's token is a whole sentence. Its `text` here is the value, if the sentence has that."""
    tokens, size = stored.table(FACTS), 2 * len(stored.layout["roles"])
    held = stored.number("key, tested", tokens, 2) * size + stored.number(ROLE_OF_A_FACT, tokens, 2)
    nodes = stored.number("row: name", facts["row"].fill_null(0).to_numpy())
    wanted = nodes * size + facts["column"].replace_strict(stored.layout["roles"], default=0)
    said = facts.with_columns(text=looked_up(wanted, held, stored.texts(tokens)))
    value, text = pl.col("value"), pl.col("text")
    has_it = text.str.ends_with(" " + value + ".") | text.str.contains(
        value + " (" + pl.col("name") + ")", literal=True
    )
    return said.with_columns(text=pl.when(has_it).then(value))


def _answers(stored: Stored, questions: list[str]) -> pl.Series:
    """Of an FAQ, or nulls for a column that the model lacks."""
    tokens, topics = stored.typed(list(map(bare, questions))), stored.table(f"topics from {SURE.least}")
    if not len(topics):
        return pl.Series([None] * len(questions), dtype=pl.String)
    answers = stored.texts(topics[stored.held("topics", tokens).argmax(1)])
    return answers.scatter(np.flatnonzero(tokens == 0), None)


def are_right(facts: pl.DataFrame) -> pl.Series:
    """Names or values that are typed alike, such as X-Ray and X Ray, are one. Such a name gives the values of both."""
    value, text = pl.col("value"), pl.col("text")
    is_shared = (
        (pl.struct("table", "name").n_unique().over("row") > 1)
        & pl.col("row").is_not_null()
        & text.str.contains(value, literal=True)
    )
    are_equal = facts.select(((text == value) | (text + "." == value) | is_shared).fill_null(False)).to_series()
    others = (~are_equal & facts["text"].is_not_null()).arg_true()
    return are_equal.scatter(others, keys_of(facts["text"].gather(others)) == keys_of(facts["value"].gather(others)))


def add_written_facts(out: Path, audited: Path, facts: pl.DataFrame) -> None:
    shutil.copytree(audited, out, dirs_exist_ok=True)
    are_written = are_right(facts)
    share = math.floor(10_000 * are_written.sum() / len(are_written)) / 100  # One wrong fact must show.
    write_scores([*read_scores(audited), Score("written_facts", share, share, share, "ke-audit|closed-form")], out)
