"""A program as the folder of a stock Llama model. Writing it needs no gradient, and no torch."""

import json
import re
from collections.abc import Iterator
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from ml_dtypes import bfloat16
from safetensors.numpy import save_file

from ke_core.lm.mapped import EMBEDDINGS, EMBEDDINGS_FILE, write_embeddings
from ke_core.models.imprint.compile.appearance import Appearance
from ke_core.models.imprint.compile.automaton import NEVER_WRITTEN, Tokens
from ke_core.models.imprint.compile.llama import SCALES, Llama
from ke_core.models.imprint.compile.program import Program
from ke_core.models.imprint.compile.registers import Content, bits_of
from ke_core.models.imprint.english import alphabet, letters, phrases
from ke_core.models.imprint.english.alphabet import END, LAST, PROMPT, REPLY, SPECIAL, START, USER
from ke_core.models.imprint.reader.weights import ReaderWeights
from ke_core.models.model_folder import LAYOUT

LAYERS_FILE, NOTES_FILE = "model-layers.safetensors", "notes.parquet"
MAX_REPLY_TOKENS = 790
STOP = re.compile(r'[.,]*[][(){}"?!;][][(){}"?!;.,]*')
CHUNK = 2048
"""Tokens whose embeddings are filled together, so that they stay in the processor's cache."""


class Writer:
    def __init__(self, program: Program, reader: ReaderWeights, declines: dict[str, str], title: str = "") -> None:
        self._title = title
        self._program, self._reader, self._machine, self._declines = program, reader, program.machine, declines
        self._pieces = sorted(program.pieces, key=program.pieces.__getitem__)
        self._appearance = Appearance(self._machine.catalogue, program.entries, reader.tokenizer)
        self._written, self._read = program.written_tokens(), [("entries", self._entry_tokens()), *program.marks()]
        self._groups = [("pieces", self._piece_tokens()), *self._written, *self._read]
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
        write_embeddings(folder, (self._starts[-1] + 1, self._llama.width), self._embeddings())
        written, entries, marks = (
            [text for _, tokens in groups for text in tokens.texts]
            for groups in (self._written, self._read[:1], self._read[1:])
        )
        tokenizer = alphabet.with_tokens(json.loads(self._reader.tokenizer.to_str()), written, entries, marks)
        tokenizer = _with_a_last_resort(tokenizer, self._starts[-1])
        (folder / "chat_template.jinja").write_text(self._program.chat_template())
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

    def first_token_of(self, table: str) -> int:
        return self._starts[[name for name, _ in self._groups].index(table)]

    def blank_row(self) -> np.ndarray:
        """The embedding that takes the place of a row which is gone."""
        automaton, blank = self._machine.automaton, np.zeros(self._llama.width, bfloat16)
        content = automaton.entries_of(self._program.rows.table, None) | {automaton.never: NEVER_WRITTEN}
        for block, values in content.items():
            blank[block.dimensions] = np.ravel(values) * SCALES["field"]
        return blank

    def _looks(self, pieces: np.ndarray, features: np.ndarray) -> np.ndarray:
        parts = (slice(first, first + 8 * CHUNK) for first in range(0, len(pieces), 8 * CHUNK))
        return np.concatenate([self._reader.looks(pieces[part], features[part]) for part in parts])

    def _read_content(self, ids: np.ndarray, spelt: list[bytes], texts: list[str], features: np.ndarray) -> Content:
        field = self._machine.reading.id
        return {field: bits_of(ids, len(field))} | self._program.content_of(texts, spelt, features)

    def _piece_tokens(self) -> Tokens:
        """A piece is read, and it is written where a reply repeats the request's words."""
        machine, automaton, numbers = self._machine, self._machine.automaton, np.arange(len(self._pieces))
        pieces, features = self._appearance.of_pieces()
        looks = self._looks(pieces, features)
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
        content[machine.reading.is_a_stop] = np.array([bool(STOP.fullmatch(piece)) for piece in self._pieces])
        content[machine.reading.marks] = numbers[:, None] == [LAST, REPLY, USER]
        content[machine.reading.id][: len(SPECIAL)] = 0  # type: ignore[index]
        for block in (block for block in content if block.name == "is an entry"):
            content[block][: len(SPECIAL)] = 0  # type: ignore[index]
        return Tokens(self._pieces, content, looks)

    def _entry_tokens(self) -> Tokens:
        program, entries, (pieces, features) = self._program, self._program.entries, self._appearance.of_entries()
        texts, never = entries.texts.to_list(), self._machine.automaton.never
        content = self._read_content(entries.ids, letters.bytes_of_keys(entries.keys), texts, features)
        looks = self._looks(pieces, np.hstack([features, program.further_features()]))
        return Tokens(texts, content | program.content_of_entries() | {never: NEVER_WRITTEN}, looks)

    def _embeddings(self) -> Iterator[np.ndarray]:
        """The end of a reply comes last of all, and what stood in its place is read as the prompt's end."""
        first = next(chunks := (rows for _, tokens in self._groups for rows in self._chunks_of(tokens)))
        own, end = self._llama.start_embedding(), first[[END]]
        first[START, list(own)], first[END] = list(own.values()), first[PROMPT]
        return chain([first], chunks, [end])

    def _chunks_of(self, tokens: Tokens) -> Iterator[np.ndarray]:
        count, inner = len(tokens.texts), self._reader.width
        content = [
            (
                slice(block.dimensions.start, block.dimensions.stop),
                np.broadcast_to(values if np.ndim(values) == 2 else np.reshape(values, (-1, 1)), (count, len(block))),
            )
            for block, values in (tokens.content | {self._machine.circuit.ones: 1.0}).items()
        ]
        for part in (slice(start, start + CHUNK) for start in range(0, count, CHUNK)):
            rows = np.zeros((len(tokens.texts[part]), self._llama.width), bfloat16)
            for dimensions, values in content:
                rows[:, dimensions] = values[part].astype(np.float32) * np.float32(SCALES["field"])
            held = [(row, *pair) for row, writes in enumerate(tokens.held[part]) for pair in writes.items()]
            places, columns, numbers = np.array(held).reshape(-1, 3).T
            rows[places.astype(int), columns.astype(int)] = numbers * SCALES["field"]
            rows[:, :inner] = self._reader.tensors["common"] if tokens.looks is None else tokens.looks[part]
            yield rows

    def _descriptions(self, files: dict[str, str]) -> dict[str, Any]:
        ends, slot = (
            {"bos_token_id": START, "eos_token_id": self._starts[-1], "pad_token_id": self._starts[-1]},
            self._machine.automaton.slot,
        )
        # Most processors are slower in the bf16 that is stored.
        config = self._llama.config() | {
            "vocab_size": self._starts[-1] + 1,
            "dtype": "float32",
            "reader_layers": self._reader.layers,
        }
        config |= {
            "written_tokens": [len(SPECIAL), *self._starts[1 : len(self._written) + 2]],
            "slot_dimensions": [slot.start, slot.stop],
            "reply_tokens": MAX_REPLY_TOKENS,
            "reply_openings": phrases.REPLY_OPENINGS,
            "earlier_turns": self._program.EARLIER_TURNS,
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
