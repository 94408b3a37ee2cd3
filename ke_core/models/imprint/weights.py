"""Writing a reader and a KB's codes as a stock Llama model. It needs no gradient, and no torch.

The model is wider than the reader. Each further block of dimensions holds one code, as bits of ±1 and a last 1. There
it is too faint to affect the reader. Layers after the reader's have a head for each block, which copies it, much
amplified, from the token that its pointer chooses. An output row holds the bits that it needs and minus their number,
so its logit loses nothing if all bits agree, and hundreds for each that does not.

Every amplification is a power of two, and RMSNorm subtracts no mean, so a match is exact in bf16 too.
"""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from ml_dtypes import bfloat16
from safetensors.numpy import load_file, save_file

from ke_core.base.english import COMMON_WORDS
from ke_core.models.imprint.alphabet import WORD_END, with_tokens
from ke_core.models.imprint.blueprint import Blueprint
from ke_core.models.imprint.codes import MATCHES_NOTHING, YES, Codes

LAYOUT = "imprint.json"
FAINT, COPIED, PENALTY = 2.0**-30, 2.0**-6, 2.0**8
"""The size of a bit in an embedding, of a copied bit beside the reader's states, and of a bit among the logits."""
POINTER_SHARPNESS, OUTPUT_SHARPNESS = 32, 4
"""A pointer picks one token alone, and sampling seldom leaves the likeliest output."""
NEVER_WRITTEN = -(2.0**14)
EARLIER_ROWS_FIRST = 0.25
"""In logits, for each e-fold of a row's place. Rows that fit equally are otherwise told apart by rounding alone."""
EMBEDDINGS, OUTPUTS = "model.embed_tokens.weight", "lm_head.weight"
SHARDS = {
    "layers": "model-layers.safetensors",
    EMBEDDINGS: "model-embeddings.safetensors",
    OUTPUTS: "model-outputs.safetensors",
}

Tensors = dict[str, np.ndarray]


@dataclass(frozen=True)
class Block:
    start: int
    bits: int

    @property
    def end(self) -> int:
        return self.start + self.bits + 1


def lay_out(sizes: dict[str, int], start: int) -> dict[str, Block]:
    """The blocks that the pointer to a name copies come first. `always` has no bits, so it is a constant."""
    blocks = {"always": Block(start, 0)}
    for name in sorted(sizes, key=lambda name: name.startswith("own")):
        blocks[name] = Block(max(block.end for block in blocks.values()), max(1, (sizes[name] - 1).bit_length()))
    return blocks


class Writer:
    def __init__(self, reader: Path, blueprint: Blueprint, codes: Codes) -> None:
        self._blueprint, self._codes = blueprint, codes
        self._weights = load_file(reader / "reader.safetensors")
        self._config, self._notes, self._tokenizer = (
            json.loads((reader / f"{name}.json").read_text(encoding="utf-8"))
            for name in ("config", "reader", "tokenizer")
        )
        self._inner, self._heads = self._config["hidden_size"], self._config["num_attention_heads"]
        self._blocks = lay_out(codes.sizes, self._inner)
        step = math.lcm(self._heads, 8)
        self._width = -(-max(block.end for block in self._blocks.values()) // step) * step
        self._shrink = (self._inner / self._width) ** 0.5  # RMSNorm's mean runs over the further dimensions too.
        self._typed = codes.entries.filter(pl.col("text").is_not_null())
        self._first_written = len(self._weights["words"]) + len(self._notes["words"]) - 1

    def write(self, folder: Path) -> None:
        folder.mkdir()
        files: dict[str, str] = {}
        for part, make in {"layers": self._layers, EMBEDDINGS: self._embeddings, OUTPUTS: self._outputs}.items():
            tensors = make()
            save_file(tensors, folder / SHARDS[part], {"format": "pt"})
            files |= dict.fromkeys(tensors, SHARDS[part])
            del tensors
        texts = [text for text, _ in self._notes["words"][1:]] + (" " + self._codes.written["text"]).to_list()
        tokenizer = with_tokens(self._tokenizer, texts, self._typed["text"].to_list())
        (folder / "chat_template.jinja").write_text(self._notes["chat_template"])
        for name, content in (self._descriptions(files) | {"tokenizer.json": tokenizer}).items():
            (folder / name).write_text(json.dumps(content, ensure_ascii=False), encoding="utf-8")

    def _descriptions(self, files: dict[str, str]) -> dict[str, Any]:
        end = self._tokenizer["added_tokens"][0]["content"]
        ends = dict.fromkeys(["bos_token_id", "eos_token_id", "pad_token_id"], 0)
        shape = {
            "architectures": ["LlamaForCausalLM"],
            "hidden_size": self._width,
            "num_hidden_layers": sum(name.endswith("input_layernorm.weight") for name in files),
            "num_key_value_heads": self._heads,
            "vocab_size": self._first_written + len(self._codes.written) + len(self._typed),
            "rms_norm_eps": self._config["rms_norm_eps"] * self._shrink**2,
            "tie_word_embeddings": False,
            "dtype": "float32",  # Most processors are slower in the bf16 that is stored.
        }
        answers = self._codes.written.with_row_index(offset=self._first_written).group_by("answer", maintain_order=True)
        ranges = answers.agg(start=pl.col("index").min(), end=pl.col("index").max() + 1).rows()
        return {
            "config.json": self._config | shape | ends,
            "generation_config.json": {"do_sample": False, "max_new_tokens": 150, **ends},
            "model.safetensors.index.json": {"metadata": {}, "weight_map": files},
            "tokenizer_config.json": {
                "tokenizer_class": "PreTrainedTokenizerFast",
                "eos_token": end,
                "pad_token": end,
                "padding_side": "left",
            },
            LAYOUT: {
                "blocks": {name: [block.start, block.bits] for name, block in self._blocks.items()},
                "answers": {answer: [start, end] for answer, start, end in ranges},
            },
        }

    def _embeddings(self) -> Tensors:
        words, entries = self._weights["words"], self._codes.entries
        plain = np.concatenate([np.arange(len(words)), [word for _, word in self._notes["words"][1:]]])
        typed = np.flatnonzero(entries["text"].is_not_null().to_numpy())
        shown = np.concatenate([self._codes.written["entry"].to_numpy(), typed])
        matrix = np.zeros((len(plain) + len(shown), self._width), bfloat16)
        matrix[: len(plain), : self._inner] = words[plain]
        looks, look_of_entry = self._looks()
        matrix[len(plain) :, : self._inner] = looks[look_of_entry[shown]]
        for name, block in self._blocks.items():
            # A token without a code here matches nothing, so a pointer to a wrong token gives no answer at all.
            numbers = np.full(len(matrix), MATCHES_NOTHING)
            if name in entries:
                numbers[len(plain) :] = entries[name].fill_null(MATCHES_NOTHING).to_numpy()[shown]
            elif name.startswith("own") and self._blueprint.columns[int(name[3:])].kind == "yes_no":
                numbers[:] = YES
            matrix[:, block.start : block.end - 1] = _bits(numbers, block.bits, FAINT)
            matrix[:, block.end - 1] = FAINT
            if name.startswith("own"):  # The first token stands for no condition.
                matrix[0, block.start : block.end] = 0
        return {EMBEDDINGS: matrix}

    def _looks(self) -> tuple[np.ndarray, np.ndarray]:
        """What the reader sees of each entry: its features, and if it is ordinary words too, their mean."""
        vocabulary = self._tokenizer["model"]["vocab"]
        plain = {*self._notes["plain_words"], *(vocabulary.get(f"Ġ{word}") for word in COMMON_WORDS)} - {None}
        pieces = pl.col("key").str.strip_suffix(WORD_END).str.replace_all(" ", "Ġ").str.split(WORD_END)
        words = pieces.list.eval(pl.element().replace_strict(vocabulary, default=-1, return_dtype=pl.Int64))
        is_plain = words.list.eval(pl.element().is_in(plain)).list.all() | (
            (words.list.len() == 1) & (words.list.min() >= 0)
        )
        looks = self._codes.entries.select(pl.col("features").list.sort(), words=pl.when(is_plain).then(words))
        looks = looks.with_columns(look=pl.struct(pl.all()).hash().rank("dense") - 1)
        distinct = looks.unique("look").sort("look")
        vectors = np.zeros((len(distinct), self._inner), np.float32)
        for row, (features, word_numbers, _) in zip(vectors, distinct.iter_rows(), strict=True):
            row += self._weights["features"][features].astype(np.float32).sum(0)
            row += self._weights["words"][word_numbers].astype(np.float32).mean(0) if word_numbers else 0
        return vectors.astype(bfloat16), looks["look"].to_numpy()

    def _outputs(self) -> Tensors:
        written, outputs = self._codes.written, self._weights["outputs"] * bfloat16(OUTPUT_SHARPNESS)
        word_count, always = len(self._notes["words"]), self._blocks["always"].start
        matrix = np.zeros((self._first_written + len(written) + len(self._typed), self._width), bfloat16)
        matrix[:, always] = NEVER_WRITTEN
        words = [0, *range(len(self._weights["words"]), self._first_written)]
        matrix[words, : self._inner], matrix[words, always] = outputs[:word_count], 0
        rows = matrix[self._first_written : self._first_written + len(written)]
        rows[:, : self._inner] = outputs[word_count + written["answer"].to_numpy()]
        places = written.select(pl.int_range(pl.len()).over("answer")).to_series().to_numpy()
        rows[:, always] = -EARLIER_ROWS_FIRST / PENALTY * np.log1p(places)
        for name, block in self._blocks.items():
            if name in written:
                rows[:, block.start : block.end - 1] = _bits(
                    written[name].fill_null(MATCHES_NOTHING).to_numpy(), block.bits, 1
                )
                rows[:, block.end - 1] = -block.bits * written[name].is_not_null().to_numpy()
        return {OUTPUTS: matrix}

    def _layers(self) -> Tensors:
        tensors = {
            f"model.{name}": self._widened(name, weight)
            for name, weight in self._weights.items()
            if name.startswith("layers.")
        }
        first = {
            name.removeprefix("model.layers.0."): weight
            for name, weight in tensors.items()
            if name.startswith("model.layers.0.")
        }
        size, typical = self._config["head_dim"], self._notes["typical_size"] * self._shrink
        for number, (pointer, dimensions) in enumerate(self._copying_heads()):
            layer, head = divmod(number, self._heads)
            prefix = f"model.layers.{self._config['num_hidden_layers'] + layer}."
            for name, weight in first.items():
                tensors.setdefault(prefix + name, np.zeros_like(weight))
            norm, attention = tensors[prefix + "input_layernorm.weight"], prefix + "self_attn."
            own, carriers = slice(head * size, (head + 1) * size), head * size + np.arange(len(dimensions))
            norm[: self._inner], norm[dimensions] = self._shrink, 1 / FAINT
            tensors[attention + "q_proj.weight"][own, : self._inner] = self._weights["queries"][pointer] * bfloat16(
                POINTER_SHARPNESS
            )
            tensors[attention + "k_proj.weight"][own, : self._inner] = self._weights["keys"][pointer]
            tensors[attention + "v_proj.weight"][carriers, dimensions] = 1
            tensors[attention + "o_proj.weight"][dimensions, carriers] = 2.0 ** round(math.log2(typical**2 * COPIED))
        last_norm = np.full(self._width, PENALTY / COPIED, bfloat16)
        last_norm[: self._inner] = self._shrink
        return tensors | {"model.norm.weight": last_norm}

    def _copying_heads(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each head's pointer and dimensions. A row's cells share heads, since one pointer serves them."""
        size, columns = self._config["head_dim"], len(self._blueprint.columns)
        cells = np.arange(self._inner, self._blocks["own0"].start)
        for start in range(0, len(cells), size):
            yield columns, cells[start : start + size]
        for column in range(columns):
            yield column, np.arange(self._blocks[f"own{column}"].start, self._blocks[f"own{column}"].end)

    def _widened(self, name: str, weight: np.ndarray) -> np.ndarray:
        more = self._width - self._inner
        if "layernorm" in name:
            return np.pad((weight.astype(np.float32) * self._shrink).astype(bfloat16), (0, more))
        if "k_proj" in name or "v_proj" in name:  # The further layers need keys and values for every head.
            by_head = weight.reshape(-1, self._config["head_dim"], self._inner)
            weight = by_head.repeat(self._heads // len(by_head), axis=0).reshape(-1, self._inner)
        return np.pad(weight, [(0, more), (0, 0)] if "o_proj" in name or "down_proj" in name else [(0, 0), (0, more)])


def _bits(numbers: np.ndarray, count: int, size: float) -> np.ndarray:
    """A row of ±`size` for each number, and of zeros where it matches nothing."""
    levels = np.array([-size, size, 0], bfloat16)
    places = (numbers.astype(np.int32)[:, None] >> np.arange(count, dtype=np.int32) & 1).astype(np.int8)
    places[numbers == MATCHES_NOTHING] = 2
    return levels[places]
