"""Writing a KB into a reader, as the folder of a stock Llama model. It needs no gradient, and no torch."""

import json
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from ml_dtypes import bfloat16
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer

from ke_core.base.errors import InputError
from ke_core.base.settings import WritingSettings
from ke_core.kb.graph import Graph
from ke_core.kb.kb import KB
from ke_core.kb.table import Table
from ke_core.kb.tables import Tables
from ke_core.models.imprint.english.alphabet import END, SPECIAL, START, can_mark_a_name, chat_template, with_tokens
from ke_core.models.imprint.english.relations import facts_as_typed
from ke_core.models.imprint.trained import quoting
from ke_core.models.imprint.trained.blueprint import BLUEPRINT, NAME, NEIGHBOURS, Blueprint, Slot
from ke_core.models.imprint.trained.circuit import HELD, Circuit
from ke_core.models.imprint.trained.graphs import edge_tokens, node_table
from ke_core.models.imprint.trained.layers import Layers
from ke_core.models.imprint.trained.numbering import Numbering
from ke_core.models.imprint.trained.tokens import Tokens, filling, padded, step_tokens
from ke_core.models.imprint.trained.typed import Entries, piece_tokens
from ke_core.models.imprint.trained.written import Filler
from ke_core.models.model_folder import LAYOUT
from ke_core.templates.template import Template

EMBEDDINGS = "model.embed_tokens.weight"
LAYERS_FILE, EMBEDDINGS_FILE = "model-layers.safetensors", "model-embeddings.safetensors"
MAX_REPLY_TOKENS, MAX_TELLING_PIECES = 150, 600
MAX_OWN_ROWS, ROW_SLOTS = 64, ("row", "probe")
CHUNK = 2048
"""Tokens whose embeddings are filled together, so that they stay in the processor's cache."""


class Writer:
    def __init__(self, reader: Path, kb: KB, templates: Sequence[Template], settings: WritingSettings) -> None:
        self._leanings = {str(kind): logits for kind, logits in settings.leanings.items()}
        self._weights, self._blueprint = load_file(reader / "reader.safetensors"), Blueprint.load(reader / BLUEPRINT)
        self._notes, self._tokenizer = (
            json.loads((reader / f"{name}.json").read_text(encoding="utf-8")) for name in ("reader", "tokenizer")
        )
        tables = node_table(kb) if isinstance(kb, Graph) else kb
        assert isinstance(tables, Tables)
        facts = facts_as_typed(kb) if isinstance(kb, Graph) else pl.DataFrame()
        numbering = Numbering(tables, self._blueprint, {NEIGHBOURS: facts["value"]} if len(facts) else {})
        edges = {"edges": edge_tokens(kb, facts, numbering)} if isinstance(kb, Graph) else {}
        spoken = {node: [short] for node, short in kb.spoken.items()} if isinstance(kb, Graph) else {}
        entries = Entries(numbering, spoken | settings.synonyms)
        self._tables, self._numbering = tables, numbering
        filler = Filler(tables, numbering.with_rows(None) if self._blueprint.has_own_kbs else numbering, templates)
        self._groups = self._tokens(numbering, filler, edges, entries)
        sizes = {
            block: np.shape(values)[1] if np.ndim(values) == 2 else 1
            for group in self._groups.values()
            for block, values in group.content.items()
        }
        readouts = np.vstack([self._weights["flags"], self._weights["in_name"]]).astype(np.float32)
        self._circuit = Circuit(self._blueprint, sizes, numbering.scales, readouts, self._notes["typical_size"])
        self._layers = Layers(self._weights, self._notes, self._circuit)
        self._starts = [0, *accumulate(len(group.texts) for group in self._groups.values())]

    def _tokens(
        self, numbering: Numbering, filler: Filler, edges: dict[str, Tokens], entries: Entries
    ) -> dict[str, Tokens]:
        blueprint, vocabulary, words = self._blueprint, self._tokenizer["model"]["vocab"], self._weights["words"]
        pieces, end = sorted(vocabulary, key=vocabulary.get), blueprint.slots.index(Slot("end"))
        plain_words = {pieces[word]: word for word in self._notes["plain_words"]}
        marked = words.astype(np.float32)
        in_names = self._pieces_in_names(numbering, pieces)
        marked[in_names] += self._weights["features"][blueprint.in_a_name_feature(len(in_names) > MAX_TELLING_PIECES)]
        return {
            "pieces": piece_tokens(pieces, marked, end, len(blueprint.slots)),
            "steps": step_tokens(blueprint, self._weights["plans"], len(numbering.moduli), self._leanings),
            **{
                f"slot {number}": self._filling(number, filler)
                for number, slot in enumerate(blueprint.slots)
                if slot.what not in ("end", "edges")
            },
            **edges,
            "entries": entries.tokens(
                self._weights["features"], np.vstack([self._weights["common"], words[1:]]), plain_words
            ),
            **({"quoted": quoting.read_tokens(vocabulary, words)} if blueprint.quotes else {}),
        }

    def _filling(self, number: int, filler: Filler) -> Tokens:
        slot = self._blueprint.slots[number]
        tokens = filling(number, self._blueprint, filler.tokens(slot))
        return padded(tokens, MAX_OWN_ROWS) if self._blueprint.has_own_kbs and slot.what in ROW_SLOTS else tokens

    def own_rows(self, table: Table | None) -> dict[int, np.ndarray]:
        """The embeddings that put one dialogue's rows in place of another's, by the number of their first token."""
        if table and len(table.frame) > MAX_OWN_ROWS:
            raise InputError(f"A dialogue brings {len(table.frame)} rows, and at most {MAX_OWN_ROWS} can be written.")
        filler, starts = (
            Filler(self._tables, self._numbering.with_rows(table), []),
            dict(zip(self._groups, self._starts, strict=False)),
        )
        return {
            starts[f"slot {number}"]: self._embeddings([self._filling(number, filler)])
            for number, slot in enumerate(self._blueprint.slots)
            if slot.what in ROW_SLOTS
        }

    def _pieces_in_names(self, numbering: Numbering, pieces: list[str]) -> list[int]:
        words = numbering.rows[f"c{NAME}"].str.extract_all(r"\p{L}+").explode().drop_nulls().unique().to_list()
        encoded = Tokenizer.from_str(json.dumps(self._tokenizer)).encode_batch_fast([f" {word}" for word in words])
        return [
            number for number in {number for word in encoded for number in word.ids} if can_mark_a_name(pieces[number])
        ]

    def write(self, folder: Path) -> None:
        folder.mkdir()
        layers = self._layers.tensors()
        files = dict.fromkeys(layers, LAYERS_FILE) | {EMBEDDINGS: EMBEDDINGS_FILE}
        save_file(layers, folder / LAYERS_FILE, {"format": "pt"})
        save_file(
            {EMBEDDINGS: self._embeddings(list(self._groups.values()))}, folder / EMBEDDINGS_FILE, {"format": "pt"}
        )
        texts = {name: group.texts for name, group in self._groups.items()}
        read, quoted, _ = texts.pop("entries"), texts.pop("quoted", []), texts.pop("pieces")
        tokenizer = with_tokens(self._tokenizer, [text for group in texts.values() for text in group], read, quoted)
        template = chat_template(self._blueprint.earlier_exchanges, quoting.TEMPLATE if quoted else None)
        (folder / "chat_template.jinja").write_text(template)
        for name, content in (self._descriptions(files) | {"tokenizer.json": tokenizer}).items():
            (folder / name).write_text(json.dumps(content, ensure_ascii=False), encoding="utf-8")

    def _embeddings(self, groups: list[Tokens]) -> np.ndarray:
        starts = [0, *accumulate(len(group.texts) for group in groups)]
        matrix, blocks = np.empty((starts[-1], self._layers.width), bfloat16), self._circuit.blocks
        inner = self._weights["words"].shape[1]
        for first, group in zip(starts, groups, strict=False):
            count = len(group.texts)
            content = {
                block: np.broadcast_to(
                    values if np.ndim(values) == 2 else np.reshape(values, (-1, 1)), (count, len(blocks[block]))
                )
                for block, values in (group.content | {"one": 1}).items()
                if block in blocks
            }
            for start in range(0, count, CHUNK):
                rows = matrix[first + start : first + min(count, start + CHUNK)]
                further = np.zeros((len(rows), matrix.shape[1] - inner), np.float32)
                for block, values in content.items():
                    further[:, blocks[block].start - inner : blocks[block].stop - inner] = values[start : start + CHUNK]
                rows[:, :inner], rows[:, inner:] = (
                    0 if group.looks is None else group.looks[start : start + CHUNK],
                    further * HELD,
                )
        return matrix

    def _descriptions(self, files: dict[str, str]) -> dict[str, Any]:
        ends = {"bos_token_id": START, "eos_token_id": END, "pad_token_id": END}
        # Most processors are slower in the bf16 that is stored.
        config = self._layers.config() | {"vocab_size": self._starts[-1], "dtype": "float32"}
        config["written_tokens"] = self._starts[1 : list(self._groups).index("entries") + 1]
        config["reader_layers"] = self._notes["layers"]
        config["slot_dimensions"] = [self._circuit.blocks["slot"].start, self._circuit.blocks["slot"].stop]
        return {
            "config.json": config | ends,
            "generation_config.json": {"do_sample": False, "max_new_tokens": MAX_REPLY_TOKENS, **ends},
            "model.safetensors.index.json": {"metadata": {}, "weight_map": files},
            "tokenizer_config.json": {
                "tokenizer_class": "PreTrainedTokenizerFast",
                "eos_token": SPECIAL[END],
                "pad_token": SPECIAL[END],
                "padding_side": "left",
                "model_input_names": ["input_ids", "attention_mask"],
                "clean_up_tokenization_spaces": False,
            },
            LAYOUT: {
                "declines": self._blueprint.declines,
                "blocks": {name: [dims.start, dims.stop] for name, dims in self._circuit.blocks.items()},
                "tokens": {name: self._starts[place : place + 2] for place, name in enumerate(self._groups)},
            },
        }
