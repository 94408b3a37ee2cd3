"""Distilling a sentence encoder into word vectors, whose sum over a text is near the encoder's vector of it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import polars as pl
import torch
import transformers
from torch.nn.functional import cosine_similarity, cross_entropy, embedding_bag, normalize

from ke_core.lm.hardware import has_bf16
from ke_core.models.imprint.english import thesaurus
from ke_core.models.imprint.english.matching import ANSWERS_SHARE
from ke_core.models.imprint.english.words import all_words
from ke_core.models.imprint.lessons.faqs import Faq

SIZE, MIN_USES, PASSES, BATCH = 128, 3, 8, 512
FAQ_WEIGHT, SHARPNESS = 0.5, 4
FIRST_LENGTH = 0.3
"""Of every vector. Those of plain words then shrink, and those of telling words grow."""


def distil(encoder: str, texts: Sequence[str], faqs: Sequence[Faq], seed: int, file: Path) -> None:
    tokenizer, model = (
        transformers.AutoTokenizer.from_pretrained(encoder),
        transformers.AutoModel.from_pretrained(encoder),
    )
    of_faqs = [text for faq in faqs for topic in faq for text in (topic.question, topic.answer, *topic.messages)]
    uses = Counter(word for text in [*texts, *of_faqs, *of_faqs] for word in all_words(text))
    known = {word for word in [*tokenizer.get_vocab(), *thesaurus.words()] if word.isalpha() and word.isascii()}
    words = sorted(word for word in known | {word for word in uses if uses[word] >= MIN_USES} if all_words(word))
    numbers = {word: number for number, word in enumerate(words)}
    texts = [text for text in [*texts, *of_faqs] if (own := all_words(text)) and all(word in numbers for word in own)]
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
            optimiser.zero_grad()
            (-cosine_similarity(_sums([bags[n] for n in batch.tolist()], vectors), targets[batch]).sum()).backward()
            optimiser.step()
        for number in torch.randperm(len(faqs), generator=generator).tolist():
            optimiser.zero_grad()
            (_confusion(faqs[number], numbers, vectors) * FAQ_WEIGHT).backward()
            optimiser.step()
    steps = (largest := vectors.detach().abs().amax(1, keepdim=True)) / 127
    rounded = (vectors.detach() / largest * 127).round().to(torch.int8).numpy()
    pl.DataFrame({"word": words, "step": steps[:, 0].numpy(), "vector": rounded}).write_parquet(file)


def _sums(bags: list[list[int]], vectors: torch.Tensor) -> torch.Tensor:
    offsets = torch.tensor([0, *map(len, bags[:-1])]).cumsum(0)
    return embedding_bag(torch.tensor([n for bag in bags for n in bag]), vectors, offsets, mode="sum", sparse=True)


def _confusion(faq: Faq, numbers: Mapping[str, int], vectors: torch.Tensor) -> torch.Tensor:
    """How far its messages are from being nearest to their own topics. The encoder misses many an idiom."""

    def directions(texts: Iterable[str]) -> torch.Tensor:
        bags = [[numbers[word] for word in all_words(text) if word in numbers] for text in texts]
        return normalize(_sums(bags, vectors))

    topics = directions(one.question for one in faq) + ANSWERS_SHARE * directions(one.answer for one in faq)
    likeness = directions(text for one in faq for text in one.messages) @ normalize(topics).T
    truths = torch.tensor([number for number, one in enumerate(faq) for _ in one.messages])
    return cross_entropy(likeness * SHARPNESS, truths, reduction="sum")


@torch.no_grad()
def _encoded(tokenizer: transformers.PreTrainedTokenizerBase, model: torch.nn.Module, texts: list[str]) -> torch.Tensor:
    order, parts = torch.tensor(list(map(len, texts))).argsort(), []
    for batch in order.split(BATCH // 4):
        inputs = tokenizer([texts[number] for number in batch], padding=True, truncation=True, return_tensors="pt")
        with torch.autocast("cpu", torch.bfloat16, has_bf16(torch.device("cpu"))):
            states = model(**inputs).last_hidden_state
        parts.append(normalize((states.float() * inputs["attention_mask"][..., None]).sum(1)))
    return torch.cat(parts)[order.argsort()]
