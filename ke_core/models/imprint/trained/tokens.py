"""Tokens, and what their embeddings hold beside what the reader sees.

The embeddings are the output layer too. So a block of dimensions is either something that a token *holds*, for a head
to copy, or something that it *needs*: its logit falls where the last state disagrees with it. A block `+x` is positive
where the condition x is true and `-x` where it is false, and a token with -1 there is ruled out.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from ml_dtypes import bfloat16

from ke_core.models.imprint.trained.blueprint import NAME, Blueprint, Step

NO_CODE = -1
BELOW_ALL_RANKS = -2
LEVELS_PER_LOGIT = 32
"""Of the reader's choice among wordings: the circuit's CHOICE over its LEVEL."""


@dataclass
class Tokens:
    texts: list[str]
    content: dict[str, np.ndarray | float] = field(default_factory=dict)
    """For each block, a number for all, a number for each, or a row for each."""
    looks: np.ndarray | None = None
    """What the reader sees of each."""


def bit_count(size: int) -> int:
    return max(1, (size - 1).bit_length())


def bits(numbers: np.ndarray | pl.Series, size: int) -> np.ndarray:
    """A row of ±1 for each of `size` numbers, and of zeros where there is none."""
    known = numbers.fill_null(NO_CODE).to_numpy() if isinstance(numbers, pl.Series) else numbers
    places = known.astype(np.int32)[:, None] >> np.arange(bit_count(size), dtype=np.int32) & 1
    return (2 * places.astype(np.int8) - 1) * (known != NO_CODE)[:, None]


def code(numbers: np.ndarray | pl.Series, size: int) -> np.ndarray:
    """The bits, and minus their count. Against copied bits and a 1, that gives 0 for a match and less for all else."""
    rows = bits(numbers, size)
    return np.column_stack([rows, np.full(len(rows), -rows.shape[1], np.int8)])


def one_hot(places: np.ndarray, size: int) -> np.ndarray:
    return (places[:, None] == np.arange(size)).astype(np.int8)


def split(values: np.ndarray, terms: int = 2) -> np.ndarray:
    """Terms that bf16 holds exactly, and that add up to each value."""
    rest, parts = values.astype(np.float64), []
    for _ in range(terms):
        parts.append(rest.astype(np.float32).astype(bfloat16).astype(np.float32))
        rest = rest - parts[-1]
    return np.stack(parts, -1)


def veto_of(condition: str, truth: bool) -> str:
    """The block that rules out a token which needs this truth."""
    return f"{'-' if truth else '+'}{condition}"


def filling(slot: int, blueprint: Blueprint, tokens: Tokens) -> Tokens:
    """These tokens, as the ones that may fill a slot."""
    tokens.content |= {"slot": code(np.array([slot]), len(blueprint.slots)), "data": 1, "written": 1}
    return tokens


def padded(tokens: Tokens, size: int) -> Tokens:
    """With further tokens that are never written."""
    count = len(tokens.texts)

    def longer(values: np.ndarray | float) -> np.ndarray:
        rows = np.broadcast_to(values, (count, *np.shape(values)[1:]))
        return np.concatenate([rows, np.zeros((size - count, *rows.shape[1:]), rows.dtype)])

    content = {block: longer(values) for block, values in tokens.content.items()}
    return Tokens([""] * size, {**content, "always": -1 * (np.arange(size) >= count)})


def step_tokens(blueprint: Blueprint, plans: np.ndarray, said_tables: int, leanings: Mapping[str, float]) -> Tokens:
    """`plans` are the reader's vectors for plans and wordings. `said_tables` is how many marks a said row has."""
    steps: list[Step] = []
    sources: list[int] = []
    sparse: dict[str, dict[int, float]] = {}

    def add(step: Step, source: int, **content: float) -> None:
        target = blueprint.places[step.place]
        content |= {veto_of(*need): -1 for need in step.needs.items()} | {f"gate {gate}": 1 for gate in target.gates}
        for block, value in content.items():
            sparse.setdefault(block, {})[len(steps)] = value
        steps.append(step)
        sources.append(source)

    plan_of_step = [number for number, first in enumerate(blueprint.plans.values()) for _ in first]
    for step in (step for first in blueprint.plans.values() for step in first):
        add(step, NO_CODE, started=-1)
    for number, place in enumerate(blueprint.places):
        for level, step in enumerate(place.then):
            add(step, number, level=-level, **{"-data": -1})
        floors = {f"rank {gate}": BELOW_ALL_RANKS for gate in place.gates if gate.startswith(("lowest", "highest"))}
        for level, step in enumerate(place.otherwise, start=1):
            below = floors | {"said anchor": 0.5 - said_tables, "+data": -1}
            rank = -level if place.slot is None and step.choice is None else -1
            add(step, number, level=rank + LEVELS_PER_LOGIT * _leaning(step, blueprint, leanings), **below)
    content: dict[str, np.ndarray | float] = {"control": 1, "written": 1}
    for block, values in sparse.items():
        content[block] = column = np.zeros((len(steps), 2 if block.startswith("rank") else 1), np.float32)
        column[list(values), 0] = list(values.values())
    targets = np.array([step.place for step in steps])
    slots = pl.Series([place.slot for place in blueprint.places], dtype=pl.Int32).gather(targets)
    content["place"] = code(np.array(sources), len(blueprint.places)) * (np.array(sources) != NO_CODE)[:, None]
    content |= {"next place": bits(targets, len(blueprint.places)), "next slot": bits(slots, len(blueprint.slots))}
    if blueprint.wordings:
        wordings = np.vstack([plans[len(blueprint.plans) :], np.zeros_like(plans[:1])])
        content["meaning"] = wordings[[-1 if step.choice is None else step.choice for step in steps]].astype(np.float32)
    looks = np.zeros((len(steps), plans.shape[1]), bfloat16)
    looks[: len(plan_of_step)] = plans[plan_of_step]
    return Tokens([step.text for step in steps], content, looks)


def _leaning(step: Step, blueprint: Blueprint, leanings: Mapping[str, float]) -> float:
    """A reader in doubt takes the wording that says least, since that one fits most turns."""
    total, place = 0.0, blueprint.places[step.place]
    while step.choice is not None and place.slot is not None and place.then:
        if (slot := blueprint.slots[place.slot]).what == "value":
            total += leanings.get(
                "wish" if "cells" not in place.gates else "name" if slot.column == NAME else "cell", 0
            )
        place = blueprint.places[place.then[0].place]
    return total
