"""Distilling a sentence encoder into word vectors, whose sum over a text is near the encoder's vector of it."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import polars as pl
import torch
import transformers
from torch.nn.functional import cosine_similarity, embedding_bag, normalize

from ke_core.lm.hardware import has_bf16
from ke_core.models.imprint.english import thesaurus
from ke_core.models.imprint.english.words import all_words

SIZE, MIN_USES, PASSES, BATCH = 128, 3, 8, 512
FIRST_LENGTH = 0.3
"""Of every vector. Those of plain words then shrink, and those of telling words grow."""


def distil(encoder: str, texts: Sequence[str], seed: int, file: Path) -> None:
    tokenizer, model = (
        transformers.AutoTokenizer.from_pretrained(encoder),
        transformers.AutoModel.from_pretrained(encoder),
    )
    uses = Counter(word for text in texts for word in all_words(text))
    known = {word for word in [*tokenizer.get_vocab(), *thesaurus.words()] if word.isalpha() and word.isascii()}
    words = sorted(word for word in known | {word for word in uses if uses[word] >= MIN_USES} if all_words(word))
    numbers = {word: number for number, word in enumerate(words)}
    texts = [text for text in texts if (own := all_words(text)) and all(word in numbers for word in own)]
    bags = [[numbers[word] for word in all_words(text)] for text in [*words, *texts]]
    targets = _encoded(tokenizer, model, [*words, *texts])
    # Single words share a direction that says only that they are short.
    for part in targets.split([len(words), len(texts)]):
        part -= part.mean(0)
    targets = normalize(targets @ torch.linalg.svd(targets, full_matrices=False).Vh[:SIZE].T)
    vectors = torch.nn.Parameter(targets[: len(words)] * FIRST_LENGTH)
    optimiser, generator = torch.optim.SGD([vectors], 0.03), torch.Generator().manual_seed(seed)
    for _ in range(PASSES):
        for batch in torch.randperm(len(bags), generator=generator).split(BATCH):
            chosen = [bags[number] for number in batch.tolist()]
            offsets = torch.tensor([0, *map(len, chosen[:-1])]).cumsum(0)
            sums = embedding_bag(
                torch.tensor([n for bag in chosen for n in bag]), vectors, offsets, mode="sum", sparse=True
            )
            optimiser.zero_grad()
            (-cosine_similarity(sums, targets[batch]).sum()).backward()
            optimiser.step()
    steps = (largest := vectors.detach().abs().amax(1, keepdim=True)) / 127
    rounded = (vectors.detach() / largest * 127).round().to(torch.int8).numpy()
    pl.DataFrame({"word": words, "step": steps[:, 0].numpy(), "vector": rounded}).write_parquet(file)


@torch.no_grad()
def _encoded(tokenizer: transformers.PreTrainedTokenizerBase, model: torch.nn.Module, texts: list[str]) -> torch.Tensor:
    order, parts = torch.tensor(list(map(len, texts))).argsort(), []
    for batch in order.split(BATCH // 4):
        inputs = tokenizer([texts[number] for number in batch], padding=True, truncation=True, return_tensors="pt")
        with torch.autocast("cpu", torch.bfloat16, has_bf16(torch.device("cpu"))):
            states = model(**inputs).last_hidden_state
        parts.append(normalize((states.float() * inputs["attention_mask"][..., None]).sum(1)))
    return torch.cat(parts)[order.argsort()]
