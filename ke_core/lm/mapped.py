"""A safetensors file of one bf16 matrix, as memory. A large table's embeddings would not fit twice, or at all."""

import json
import struct
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from ml_dtypes import bfloat16
from safetensors import safe_open

EMBEDDINGS, EMBEDDINGS_FILE = "model.embed_tokens.weight", "model-embeddings.safetensors"


def write_embeddings(folder: Path, shape: tuple[int, int], parts: Iterable[np.ndarray]) -> None:
    entry = {"dtype": "BF16", "shape": shape, "data_offsets": [0, 2 * shape[0] * shape[1]]}
    header = json.dumps({"__metadata__": {"format": "pt"}, EMBEDDINGS: entry}).encode()
    header += b" " * (-len(header) % 8)
    with (folder / EMBEDDINGS_FILE).open("wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        for rows in parts:
            file.write(rows.view(np.uint8).data)


def embeddings_of(folder: Path) -> np.ndarray:
    """Changes to it stay in memory."""
    with safe_open(path := folder / EMBEDDINGS_FILE, "numpy") as tensors:
        count, width = tensors.get_slice(EMBEDDINGS).get_shape()
    return np.asarray(np.memmap(path, bfloat16, "c", path.stat().st_size - 2 * count * width, (count, width)))
