"""Prompts in batches. Those of one dialogue begin alike, and that stem is read once."""

from collections.abc import Iterable, Iterator

BATCH_SIZE, BATCH_PAIRS = 64, 500_000
"""The most prompts in a batch, and the most pairs of their tokens."""
MIN_SPARED = 100
"""Tokens that a stem must spare to be worth a batch of its own."""

Prompt = tuple[int, ...]


def shared_length(stem: Prompt, prompt: Prompt) -> int:
    """A prompt's last token is always its own."""
    return next(place for place, token in enumerate((*prompt[:-1], None)) if stem[place : place + 1] != (token,))


def batches(prompts: Iterable[Prompt]) -> Iterator[tuple[Prompt, list[Prompt]]]:
    """Each distinct prompt once, in a batch with its stem, which may be empty."""
    families: list[list[Prompt]] = []
    for prompt in sorted(set(prompts)):  # A dialogue's longest comes first, since its marks have lower numbers.
        if families and 2 * shared_length(families[-1][0], prompt) > len(prompt):
            families[-1].append(prompt)
        else:
            families.append([prompt])
    others = []
    for family in families:
        if sum(shared_length(family[0], prompt) for prompt in family[1:]) < MIN_SPARED:
            others += family
        else:
            yield from _within_limits(family[0], family)
    yield from _within_limits((), others)


def _within_limits(stem: Prompt, prompts: list[Prompt]) -> Iterator[tuple[Prompt, list[Prompt]]]:
    batch: list[Prompt] = []
    for own, prompt in sorted((len(prompt) - shared_length(stem, prompt), prompt) for prompt in prompts):
        if batch and (len(batch) == BATCH_SIZE or (len(batch) + 1) * own * (own + len(stem)) > BATCH_PAIRS):
            yield stem, batch
            batch = []
        batch.append(prompt)
    yield from [(stem, batch)] * bool(batch)
