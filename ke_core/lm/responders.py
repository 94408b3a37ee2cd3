"""What decodes a folder of weights. Only the one that is needed is imported."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ke_core.lm.decoding import Responder
    from ke_core.lm.sparse_decoding import SparseResponder


def open_responder(weights: Path, max_reply_tokens: int, bf16: bool = True) -> "Responder | SparseResponder":
    config = weights / "config.json"
    if config.is_file() and b'"slot_dimensions"' in config.read_bytes():
        from ke_core.lm.sparse_decoding import SparseResponder

        return SparseResponder(weights, max_reply_tokens)

    from ke_core.lm.decoding import Responder

    return Responder(weights, max_reply_tokens, bf16)
