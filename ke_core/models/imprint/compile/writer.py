"""A program as the folder of a stock Llama model. Writing it needs no gradient, and no torch."""

import json
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from ml_dtypes import bfloat16
from safetensors.numpy import save_file

from ke_core.models.imprint.compile.automaton import Tokens
from ke_core.models.imprint.compile.llama import SCALES, Llama
from ke_core.models.imprint.compile.program import Program
from ke_core.models.imprint.compile.registers import Content, bits_of
from ke_core.models.imprint.english import alphabet, letters, phrases
from ke_core.models.imprint.english.alphabet import END, LAST, PROMPT, REPLY, SPECIAL, START
from ke_core.models.imprint.english.chat_template import CHAT_TEMPLATE
from ke_core.models.imprint.program.catalogue import NAME
from ke_core.models.imprint.program.roles import Feature
from ke_core.models.imprint.reader.weights import MAX_PIECES, ReaderWeights
from ke_core.models.model_folder import LAYOUT

EMBEDDINGS = "model.embed_tokens.weight"
LAYERS_FILE, EMBEDDINGS_FILE, NOTES_FILE = "model-layers.safetensors", "model-embeddings.safetensors", "notes.parquet"
MAX_REPLY_TOKENS, MAX_TELLING_PIECES = 790, 600
CHUNK = 2048
"""Tokens whose embeddings are filled together, so that they stay in the processor's cache."""
NEVER_WRITTEN = -64.0


class Writer:
    def __init__(self, program: Program, reader: ReaderWeights, declines: dict[str, str], title: str = "") -> None:
        self._title = title
        self._program, self._reader, self._machine, self._declines = program, reader, program.machine, declines
        self._pieces = sorted(program.pieces, key=program.pieces.__getitem__)
        self._in_names = self._pieces_in_names()
        self._groups = [("pieces", self._piece_tokens()), *program.written_tokens(), ("entries", self._entry_tokens())]
        self._starts = [0, *accumulate(len(tokens.texts) for _, tokens in self._groups)]
        held = {dimension for _, tokens in self._groups for writes in tokens.held for dimension in writes}
        held |= {dimension for _, tokens in self._groups for block in tokens.content for dimension in block.dimensions}
        self._machine.circuit.validate(held, self._machine.automaton.tested)
        self._llama = Llama(reader, self._machine.circuit)

    def write(self, folder: Path) -> None:
        folder.mkdir()
        layers = self._llama.tensors()
        files = dict.fromkeys(layers, LAYERS_FILE) | {EMBEDDINGS: EMBEDDINGS_FILE}
        save_file(layers, folder / LAYERS_FILE, {"format": "pt"})
        del layers
        save_file({EMBEDDINGS: self._embeddings()}, folder / EMBEDDINGS_FILE, {"format": "pt"})
        written = [text for _, tokens in self._groups[1:-1] for text in tokens.texts]
        tokenizer = alphabet.with_tokens(
            json.loads(self._reader.tokenizer.to_str()), written, self._groups[-1][1].texts, []
        )
        tokenizer = _with_a_last_resort(tokenizer, self._starts[-1])
        (folder / "chat_template.jinja").write_text(CHAT_TEMPLATE)
        for name, content in (self._descriptions(files) | {"tokenizer.json": tokenizer}).items():
            (folder / name).write_text(json.dumps(content, ensure_ascii=False), encoding="utf-8")
        notes = [
            (start + n, list(note))
            for start, (_, own) in zip(self._starts, self._groups, strict=False)
            for n, note in enumerate(own.notes)
            if note
        ]
        pl.DataFrame(notes, {"token": pl.Int32, "note": pl.List(pl.String)}, orient="row").write_parquet(
            folder / NOTES_FILE
        )

    def _pieces_in_names(self) -> np.ndarray:
        words = self._machine.catalogue.rows[NAME].str.extract_all(r"\p{L}+").explode().drop_nulls().unique().to_list()
        numbers = {
            number
            for word in self._reader.tokenizer.encode_batch_fast([f" {word}" for word in words])
            for number in word.ids
        }
        return np.isin(
            np.arange(len(self._pieces)),
            [number for number in numbers if alphabet.can_mark_a_name(self._pieces[number])],
        )

    def _looks(self, pieces: np.ndarray, features: np.ndarray, is_in_a_name: np.ndarray) -> np.ndarray:
        features[:, Feature.IN_MANY_NAMES if self._in_names.sum() > MAX_TELLING_PIECES else Feature.IN_A_NAME] = (
            is_in_a_name
        )
        features[:, Feature.HAS_NOUN] = bool(self._program.entries.nouns)
        return np.concatenate(
            [
                self._reader.looks(pieces[n : n + 8 * CHUNK], features[n : n + 8 * CHUNK])
                for n in range(0, len(pieces), 8 * CHUNK)
            ]
        )

    def _read_content(self, ids: np.ndarray, spelt: list[bytes], texts: list[str], features: np.ndarray) -> Content:
        field = self._machine.reading.id
        return {field: bits_of(ids, len(field))} | self._program.content_of(texts, spelt, features)

    def _piece_tokens(self) -> Tokens:
        """A piece is read, and it is written where a reply repeats the request's words."""
        machine, automaton, numbers = self._machine, self._machine.automaton, np.arange(len(self._pieces))
        features = np.zeros((len(numbers), len(Feature)), bool)
        looks = self._looks(numbers[:, None], features, self._in_names)
        looks[START] = 0
        spelt = [b""] * len(SPECIAL) + letters.bytes_of_pieces(self._pieces[len(SPECIAL) :])
        words = [piece[1:] if piece[0] == "Ġ" else "" for piece in self._pieces]
        content = self._read_content(numbers, spelt, words, features) | automaton.entries_of(
            self._program.echo.table, numbers
        )
        for block, values in automaton.entries_of(automaton.end_table, np.zeros(1, int)).items():
            content[block] = own = np.array(np.broadcast_to(content[block], (len(numbers), len(block))))
            own[END] = values if block is automaton.table_mismatches else np.maximum(values, 0)
        content[automaton.never] = np.isin(numbers, range(START, len(SPECIAL))) * NEVER_WRITTEN
        content[machine.circuit.blocks["start"]], content[machine.reading.is_prompt] = (
            numbers == START,
            numbers == PROMPT,
        )
        content[machine.reading.continues_a_word] = np.array(
            [piece.isalnum() and piece[0] != "Ġ" for piece in self._pieces]
        )
        content[machine.reading.marks] = numbers[:, None] == [LAST, REPLY]
        content[machine.reading.id][: len(SPECIAL)] = 0  # type: ignore[index]
        for block in (block for block in content if block.name == "is an entry"):
            content[block][: len(SPECIAL)] = 0  # type: ignore[index]
        return Tokens(self._pieces, content, looks)

    def _entry_tokens(self) -> Tokens:
        entries, tokenizer = self._program.entries, self._reader.tokenizer
        space, pieces = tokenizer.token_to_id("Ġ"), np.full((len(entries.ids), MAX_PIECES), -1, np.int32)
        texts, is_one_word = entries.texts.to_list(), entries.texts.str.contains(r"^\p{L}+$").to_numpy()
        for own, encoded in zip(
            pieces,
            tokenizer.encode_batch_fast([f" {text[:40]}" for text in entries.as_seen()], add_special_tokens=False),
            strict=True,
        ):
            first = [piece for piece in encoded.ids if piece != space][:MAX_PIECES]
            own[: len(first)] = first
        features = entries.features()
        content = self._read_content(entries.ids, letters.bytes_of_keys(entries.keys), texts, features)
        looks = self._looks(pieces, features, is_one_word & (self._in_names[pieces] | (pieces < 0)).all(1))
        return Tokens(
            texts, content | self._program.content_of_entries() | {self._machine.automaton.never: NEVER_WRITTEN}, looks
        )

    def _embeddings(self) -> np.ndarray:
        matrix, inner = np.empty((self._starts[-1] + 1, self._llama.width), bfloat16), self._reader.width
        for first, (_, tokens) in zip(self._starts, self._groups, strict=False):
            count = len(tokens.texts)
            content = [
                (
                    slice(block.dimensions.start, block.dimensions.stop),
                    np.broadcast_to(
                        values if np.ndim(values) == 2 else np.reshape(values, (-1, 1)), (count, len(block))
                    ),
                )
                for block, values in (tokens.content | {self._machine.circuit.ones: 1.0}).items()
            ]
            for start in range(0, count, CHUNK):
                rows = matrix[first + start : first + min(count, start + CHUNK)]
                held = np.zeros(rows.shape, np.float32)
                for dimensions, values in content:
                    held[:, dimensions] = values[start : start + CHUNK]
                for own, writes in zip(held, tokens.held[start : start + CHUNK], strict=False):
                    own[list(writes)] = list(writes.values())
                held *= SCALES["field"]
                rows[:] = held
                rows[:, :inner] = (
                    self._reader.tensors["common"] if tokens.looks is None else tokens.looks[start : start + CHUNK]
                )
        own = self._llama.start_embedding()
        matrix[START, list(own)] = list(own.values())
        matrix[-1], matrix[END] = matrix[END], matrix[PROMPT]
        return matrix

    def _descriptions(self, files: dict[str, str]) -> dict[str, Any]:
        ends, slot = (
            {"bos_token_id": START, "eos_token_id": self._starts[-1], "pad_token_id": self._starts[-1]},
            self._machine.automaton.table_mismatches.dimensions,
        )
        # Most processors are slower in the bf16 that is stored.
        config = self._llama.config() | {
            "vocab_size": self._starts[-1] + 1,
            "dtype": "float32",
            "reader_layers": self._reader.layers,
        }
        config |= {
            "written_tokens": [len(SPECIAL), *self._starts[1:-1]],
            "slot_dimensions": [slot.start, slot.stop],
            "reply_tokens": MAX_REPLY_TOKENS,
            "reply_openings": phrases.REPLY_OPENINGS,
        }
        spans = [(name, self._starts[place : place + 2]) for place, (name, _) in enumerate(self._groups)]
        return {
            "config.json": config | ends,
            "generation_config.json": {
                "do_sample": False,
                "max_new_tokens": MAX_REPLY_TOKENS,
                **ends,
                "eos_token_id": [self._starts[-1], END],
            },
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
                "declines": [*self._declines.values(), phrases.NO_NAME, phrases.CAN_ONLY_DECLINE],
                "declines_by_kind": self._declines,
                "title": self._title,
                **self._program.layout(),
                "blocks": {
                    name: [own.dimensions.start, own.dimensions.stop]
                    for name, own in self._machine.circuit.blocks.items()
                },
                "tokens": dict(spans),
            },
        }


def _with_a_last_resort(tokenizer: dict[str, Any], last: int) -> dict[str, Any]:
    """In float16 every logit is NaN, and the first token then wins. So that one says why, and the end comes `last`."""
    (end, *added), vocabulary = tokenizer["added_tokens"], dict(tokenizer["model"]["vocab"])
    vocabulary[f"{phrases.LOAD_IN_FLOAT32}{alphabet.TAG}{END}{alphabet.TAG}"] = vocabulary.pop(end["content"])
    return tokenizer | {
        "model": tokenizer["model"] | {"vocab": vocabulary},
        "added_tokens": [*added, end | {"id": last}],
    }
