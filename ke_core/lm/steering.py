"""Steering: asking for every fact while training, and spending the remaining drills on what is still missed."""

from collections.abc import Callable

import numpy as np
import pyarrow.compute

from ke_core.dialogue import assistant, user
from ke_core.lm.dataset import read_batches
from ke_core.lm.encoding import Encoded, Encoder
from ke_core.lm.job import DRILL_PREFIX, Job

FIRST_ROUND = 0.4
"""How far into training steering starts. Before that, nearly every fact is missed."""
UPKEEP = 0.1
"""How much a known fact is drilled, compared with a missed one."""


def steering_steps(steps: int, rounds: int) -> list[int]:
    """The numbers of steps after which the model is asked."""
    return sorted({int(steps * moment) for moment in np.linspace(FIRST_ROUND, 1, rounds, endpoint=False)} - {0})


class Steering:
    def __init__(self, job: Job, encoder: Encoder, context: int, real_count: int) -> None:
        self._job, self._encoder, self._context = job, encoder, context
        keys = [key for batch in read_batches(job.probes_file, ["fact"]) for key in _keys(batch["fact"])]
        numbers = {key: number for number, key in enumerate(keys)}
        owners, facts, offset = [np.zeros(0, int)], [np.zeros(0, int)], real_count
        for batch in read_batches(job.dialogues_file, ["template_id", "facts"]):
            is_drill = pyarrow.compute.starts_with(batch["template_id"], DRILL_PREFIX)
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
                self._encoder.encode([[user(one["question"]), assistant(one[part])] for one in probes], self._context)
                for part in ("lead", "answer")
            )
            for start, lead, whole in zip(answers.starts, leads.lengths, answers.lengths, strict=True):
                answers.is_reply[start : start + lead - 1] = False
                answers.is_reply[start + whole - 1] = False  # The reply may end there or go on.
            known.append(likelihoods(answers))
        return np.concatenate(known)

    def redraw(self, order: np.ndarray, known: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """The same order of dialogues, with its drills drawn anew by how much their facts need them."""
        places = np.flatnonzero(np.isin(order, self._drills))
        needs = np.add.reduceat(UPKEEP + 1 - known[self._facts], self._first_facts)
        needs /= np.diff(self._first_facts, append=len(self._facts))
        # Equal strides through drills that are sorted by fact give each fact its share, without chance's gaps.
        by_fact = np.lexsort([random.random(len(needs)), self._facts[self._first_facts]])
        marks = (np.arange(len(places)) + random.random()) / max(1, len(places)) * needs.sum()
        drawn = by_fact[np.searchsorted(np.cumsum(needs[by_fact]), marks).clip(max=len(needs) - 1)]
        order = order.copy()
        order[places] = self._drills[random.permutation(drawn)]
        return order


def _keys(facts: pyarrow.StructArray) -> list[tuple[str, ...]]:
    return list(zip(*(field.to_pylist() for field in facts.flatten()), strict=True))
