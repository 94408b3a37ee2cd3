"""Which dialogues each step trains on, at what rate, and how steering turns drills toward missed facts."""

from collections.abc import Callable

import numpy as np
import pyarrow.compute

from ke_core.base.dialogue import assistant, user
from ke_core.lm.dataset import read_batches
from ke_core.lm.encoding import Encoded, Encoder
from ke_core.lm.job import Job

FIRST_ROUND = 0.4
"""How far into training steering starts. Before that, nearly every fact is missed."""
UPKEEP = 0.1
"""How much a known fact is drilled, compared with a missed one."""


def plan_steps(lengths: np.ndarray, real_count: int, job: Job) -> tuple[np.ndarray, np.ndarray]:
    """The order of the dialogues, and the bounds of the steps in it. The first `real_count` are the real ones."""
    rng = np.random.default_rng(job.seed)
    real, generated = np.split(np.arange(len(lengths)), [real_count])
    real_tokens, generated_tokens = token_budgets(lengths[real].sum(), lengths[generated].sum(), job)
    real, generated = _draw(real, lengths, real_tokens, rng), _draw(generated, lengths, generated_tokens, rng)
    moments = [_evenly(len(real)) ** (1 / (1 + job.train.real_lateness)), _evenly(len(generated))]
    order = np.concatenate([real, generated])[np.argsort(np.concatenate(moments), kind="stable")]
    step_tokens = max(1, min(job.train.batch_tokens, int(lengths[order].sum()) // job.train.min_steps))
    return order, np.cumsum([0, *map(len, split_by_tokens(order, lengths, step_tokens))])


def token_budgets(real: int, generated: int, job: Job) -> tuple[float, float]:
    """Tokens to spend on real and on generated dialogues, given the size of one pass of each."""
    most_real = job.train.max_real_passes * real
    if not generated:
        return min(most_real, job.train.tokens or most_real), 0
    share = max(job.train.real_share, real / (real + generated))
    if job.train.tokens is None:
        return min(most_real, job.train.passes * generated * share / (1 - share)), job.train.passes * generated
    real_tokens = min(most_real, share * job.train.tokens)
    return real_tokens, job.train.tokens - real_tokens


def split_by_tokens(dialogues: np.ndarray, lengths: np.ndarray, tokens: int) -> list[np.ndarray]:
    """Consecutive groups of `tokens` tokens on average. A dialogue goes where it starts."""
    starts = np.cumsum(lengths[dialogues]) - lengths[dialogues]
    return np.split(dialogues, np.flatnonzero(np.diff(starts // tokens)) + 1)


def rate_factor(step: int, steps: int, job: Job) -> float:
    return min(1, (step + 1) / max(1, job.train.warmup_share * steps), (steps - step) / (job.train.decay_share * steps))


def _draw(pool: np.ndarray, lengths: np.ndarray, tokens: float, rng: np.random.Generator) -> np.ndarray:
    """Shuffled passes over the pool, up to the budget."""
    if not len(pool) or not tokens:
        return pool[:0]
    passes = int(np.ceil(tokens / lengths[pool].sum()))
    drawn = np.concatenate([rng.permutation(pool) for _ in range(passes)])
    return drawn[np.cumsum(lengths[drawn]) - lengths[drawn] < round(tokens)]


def _evenly(count: int) -> np.ndarray:
    return (np.arange(count) + 0.5) / max(1, count)


def steering_steps(steps: int, rounds: int) -> list[int]:
    """The numbers of steps after which the model is asked."""
    return sorted({int(steps * moment) for moment in np.linspace(FIRST_ROUND, 1, rounds, endpoint=False)} - {0})


class Steering:
    def __init__(self, job: Job, encoder: Encoder, context: int, real_count: int) -> None:
        self._job, self._encoder, self._context = job, encoder, context
        keys = [key for batch in read_batches(job.probes_file, ["fact"]) for key in _keys(batch["fact"])]
        numbers = {key: number for number, key in enumerate(keys)}
        owners, facts, offset = [np.zeros(0, int)], [np.zeros(0, int)], real_count
        for batch in read_batches(job.dialogues_file, ["kind", "facts"]):
            is_drill = pyarrow.compute.equal(batch["kind"], "drill")
            taught = batch["facts"].filter(is_drill)
            owners.append(np.repeat(offset + np.flatnonzero(is_drill), taught.value_lengths()))
            facts.append(np.array([numbers[key] for key in _keys(taught.flatten())], int))
            offset += len(batch)
        self._facts = np.concatenate(facts)
        self._drills, self._first_facts = np.unique(np.concatenate(owners), return_index=True)

    def __bool__(self) -> bool:
        return bool(len(self._drills))

    def ask(self, likelihoods: Callable[[Encoded], np.ndarray]) -> np.ndarray:
        """For each fact, the probability that the model goes on with its value once it has begun to answer."""
        known = []
        for batch in read_batches(self._job.probes_file, ["question", "lead", "answer"]):
            probes = batch.to_pylist()
            leads, answers = (
                self._encoder.encode(
                    [[user(probe["question"]), assistant(probe[part])] for probe in probes], self._context
                )
                for part in ("lead", "answer")
            )
            for start, lead, whole in zip(answers.starts, leads.lengths, answers.lengths, strict=True):
                answers.is_reply[start : start + lead - 1] = False
                answers.is_reply[start + whole - 1] = False  # The reply may end there or go on.
            known.append(likelihoods(answers))
        return np.concatenate(known)

    def redraw(self, order: np.ndarray, known: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The same order of dialogues, with its drills drawn anew by how much their facts need them."""
        places = np.flatnonzero(np.isin(order, self._drills))
        needs = np.add.reduceat(UPKEEP + 1 - known[self._facts], self._first_facts)
        needs /= np.diff(self._first_facts, append=len(self._facts))
        # Equal strides through drills that are sorted by fact give each fact its share, without chance's gaps.
        by_fact = np.lexsort([rng.random(len(needs)), self._facts[self._first_facts]])
        marks = (np.arange(len(places)) + rng.random()) / max(1, len(places)) * needs.sum()
        drawn = by_fact[np.searchsorted(np.cumsum(needs[by_fact]), marks).clip(max=len(needs) - 1)]
        order = order.copy()
        order[places] = self._drills[rng.permutation(drawn)]
        return order


def _keys(facts: pyarrow.StructArray) -> list[tuple[str, ...]]:
    return list(zip(*(field.to_pylist() for field in facts.flatten()), strict=True))
