"""Which dialogues each step trains on, and at what rate."""

import numpy as np

from ke_core.lm.job import Job


def plan_steps(lengths: np.ndarray, real_count: int, job: Job) -> tuple[np.ndarray, np.ndarray]:
    """The order of the dialogues, and the bounds of the steps in it. The first `real_count` are the real ones."""
    random = np.random.default_rng(job.seed)
    real, generated = np.split(np.arange(len(lengths)), [real_count])
    real_tokens, generated_tokens = token_budgets(lengths[real].sum(), lengths[generated].sum(), job)
    real, generated = _draw(real, lengths, real_tokens, random), _draw(generated, lengths, generated_tokens, random)
    moments = [_evenly(len(real)) ** (1 / (1 + job.real_lateness)), _evenly(len(generated))]
    order = np.concatenate([real, generated])[np.argsort(np.concatenate(moments), kind="stable")]
    step_tokens = max(1, min(job.batch_tokens, int(lengths[order].sum()) // job.min_steps))
    return order, np.cumsum([0, *map(len, split_by_tokens(order, lengths, step_tokens))])


def token_budgets(real: int, generated: int, job: Job) -> tuple[float, float]:
    """Tokens to spend on real and on generated dialogues, given the size of one pass of each."""
    most_real = job.max_real_passes * real
    if not generated:
        return min(most_real, job.tokens or most_real), 0
    share = max(job.real_share, real / (real + generated))
    if job.tokens is None:
        return min(most_real, job.passes * generated * share / (1 - share)), job.passes * generated
    real_tokens = min(most_real, share * job.tokens)
    return real_tokens, job.tokens - real_tokens


def split_by_tokens(dialogues: np.ndarray, lengths: np.ndarray, tokens: int) -> list[np.ndarray]:
    """Consecutive groups of `tokens` tokens on average. A dialogue goes where it starts."""
    starts = np.cumsum(lengths[dialogues]) - lengths[dialogues]
    return np.split(dialogues, np.flatnonzero(np.diff(starts // tokens)) + 1)


def rate_factor(step: int, steps: int, job: Job) -> float:
    return min(1, (step + 1) / max(1, job.warmup_share * steps), (steps - step) / (job.decay_share * steps))


def _draw(pool: np.ndarray, lengths: np.ndarray, tokens: float, random: np.random.Generator) -> np.ndarray:
    """Shuffled passes over the pool, up to the budget."""
    if not len(pool) or not tokens:
        return pool[:0]
    passes = int(np.ceil(tokens / lengths[pool].sum()))
    drawn = np.concatenate([random.permutation(pool) for _ in range(passes)])
    return drawn[np.cumsum(lengths[drawn]) - lengths[drawn] < round(tokens)]


def _evenly(count: int) -> np.ndarray:
    return (np.arange(count) + 0.5) / max(1, count)
