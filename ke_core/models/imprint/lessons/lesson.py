"""A lesson: the tokens of one prompt as the reader sees them, with what it should make of them."""

from typing import NamedTuple

import numpy as np

NO_LABEL = -100


class Token(NamedTuple):
    pieces: tuple[int, ...]
    features: int
    """A bit for each `Feature`."""
    role: int


class Lesson(NamedTuple):
    pieces: np.ndarray
    features: np.ndarray
    roles: np.ndarray
    plan: int
    keeps: int
