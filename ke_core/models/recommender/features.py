"""The text encoder's pooled output for each entity. It is computed once, and never trained."""

import zlib
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from transformers import AutoModel, AutoTokenizer

from ke_core.base.errors import InputError
from ke_core.base.mentions import words
from ke_core.base.progress import progress_bar
from ke_core.lm.hardware import has_bf16, usable_device
from ke_core.lm.hub import hub_options
from ke_core.models.recommender.files import FEATURES, read_entities

HASHED, HASHED_WIDTH = "hashed", 256
BATCH_TEXTS = 32


def load_features(folder: Path) -> torch.Tensor:
    return load_file(folder / FEATURES)["features"].float()


def write_features(folder: Path, encoder: str, max_tokens: int, earlier: Path | None) -> None:
    """For the folder's entities. A text that the `earlier` folder has is not encoded again."""
    texts = read_entities(folder, "text")
    known = dict(zip(read_entities(earlier, "text"), load_features(earlier), strict=True)) if earlier else {}
    if new := sorted(set(texts) - known.keys(), key=lambda text: (len(text), text)):
        known |= zip(new, _hashed(new) if encoder == HASHED else _pooled(new, encoder, max_tokens), strict=True)
    save_file({"features": torch.stack([known[text] for text in texts])}, folder / FEATURES)


def _hashed(texts: Sequence[str]) -> torch.Tensor:
    """A bag of words, which needs no download."""
    bags = torch.zeros(len(texts), HASHED_WIDTH)
    for bag, text in zip(bags, texts, strict=True):
        bag[[zlib.crc32(word.encode()) % HASHED_WIDTH for word in words(text)]] = 1
    return bags


@torch.no_grad()
def _pooled(texts: Sequence[str], encoder: str, max_tokens: int) -> torch.Tensor:
    try:
        options = hub_options(encoder)
        tokenizer = AutoTokenizer.from_pretrained(encoder, **options)
        model = AutoModel.from_pretrained(encoder, dtype=torch.float32, use_safetensors=True, **options)
    except (OSError, ValueError, SafetensorError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"recommend.encoder={encoder!r} cannot be loaded from safetensors: {cause}") from error
    model.to(usable_device())
    cutting = {"max_length": min(max_tokens, tokenizer.model_max_length), "truncation": True, "padding": True}
    pooled = []
    for start in progress_bar("Encoding entities", range(0, len(texts), BATCH_TEXTS)):
        batch = tokenizer(texts[start : start + BATCH_TEXTS], split_special_tokens=True, return_tensors="pt", **cutting)
        mask = batch.to(model.device)["attention_mask"][..., None]
        with torch.autocast(model.device.type, torch.bfloat16, enabled=has_bf16(model.device)):
            states = model(**batch).last_hidden_state
        pooled.append(((states.float() * mask).sum(1) / mask.sum(1)).cpu())
    return torch.cat(pooled)
