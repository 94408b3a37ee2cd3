"""The inner loops of sparse decoding, as machine code. Each skips the zeros that make up most of a compiled model."""

import numpy as np
from numba import njit

FAINTEST = -40
"""Attention this far below the strongest counts as none."""
RUN = 64
"""Tokens that are passed over together, where none of them is attended to."""
compiled = njit(cache=True, nogil=True, error_model="numpy")


@compiled
def count_weights(bits: np.ndarray, columns: np.ndarray, counts: np.ndarray) -> None:
    """Of each of these columns of a matrix's bf16 bits."""
    for row in range(len(bits)):
        for place in range(len(columns)):
            counts[place] += bits[row, columns[place]] & 0x7FFF != 0


@compiled
def gather_weights(
    bits: np.ndarray, columns: np.ndarray, ends: np.ndarray, rows: np.ndarray, weights: np.ndarray
) -> None:
    """Each column's weights and their rows go where its `ends` stands, which moves on."""
    for row in range(len(bits)):
        for place in range(len(columns)):
            if bits[row, columns[place]] & 0x7FFF:
                rows[ends[place]], weights[ends[place]] = row, bits[row, columns[place]]
                ends[place] += 1


@compiled
def multiply(
    states: np.ndarray, columns: np.ndarray, starts: np.ndarray, rows: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    """Add each state times a matrix to its row of `out`. Only these `columns` hold anything."""
    for number in range(len(states)):
        for place in range(len(columns)):
            factor = states[number, columns[place]]
            if factor:
                for at in range(starts[place], starts[place + 1]):
                    out[number, rows[at]] += weights[at] * factor


@compiled
def add_to(states: np.ndarray, targets: np.ndarray, changes: np.ndarray) -> None:
    for number in range(len(states)):
        for place in range(len(targets)):
            states[number, targets[place]] += changes[number, place]


@njit(inline="always")
def _exp(power: np.float32) -> np.float32:
    """Of a number between `FAINTEST` and 0. Unlike the library's, the processor works out several at once."""
    small, result = power * np.float32(1 / 64), np.float32(1)
    for term in (1 / 8, 1 / 7, 1 / 6, 1 / 5, 1 / 4, 1 / 3, 1 / 2, 1.0):
        result = np.float32(1) + result * small * np.float32(term)
    for _ in range(6):
        result *= result
    return result


@compiled
def activate(neurons: np.ndarray, sizes: np.ndarray, out: np.ndarray) -> None:
    """The first half of each row are gates, and the second the signals that they let through."""
    zero, one, faintest, half = np.float32(0), np.float32(1), np.float32(FAINTEST), out.shape[1]
    for number in range(len(sizes)):
        gates, signals, own, size = neurons[number, :half], neurons[number, half:], out[number], sizes[number]
        for place in range(half):
            gate = gates[place] / size
            odds = _exp(max(-abs(gate), faintest))
            share = (one if gate > zero else odds if gate > faintest else zero) / (one + odds)
            own[place] = gate * share * (signals[place] / size)


@njit(inline="always")
def _add_scaled(sums: np.ndarray, factor: np.float32, terms: np.ndarray) -> None:
    for place in range(len(sums)):
        sums[place] += factor * terms[place]


@njit(cache=True, fastmath=True)
def _highest(scores: np.ndarray) -> np.float32:
    """The order of the comparisons is free, so that the processor makes several at once."""
    highest = scores[0]
    for place in range(len(scores)):
        highest = scores[place] if scores[place] > highest else highest
    return highest


@compiled
def attend(
    parts: np.ndarray,
    owners: np.ndarray,
    positions: np.ndarray,
    turns: np.ndarray,
    heads: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add each token's key and value to its owner's, and what it attends to, to its row of `out`.

    A row of `parts` has queries, keys and values. The first two come in pairs, and `turns` has a cosine and a sine for
    each position and pair. A row of `heads` says where that head's queries and its values begin.
    """
    width, buffer = keys.shape[1], np.empty(keys.shape[1] + keys.shape[2], np.float32)
    query, scores = buffer[:width], buffer[width:]
    for number in range(len(parts)):
        own, owner, position = parts[number], owners[number], positions[number]
        for at in range(0, width, 2):
            cosine, sine = turns[position, at], turns[position, at + 1]
            query[at], query[at + 1] = own[at] * cosine - own[at + 1] * sine, own[at + 1] * cosine + own[at] * sine
            first, second = own[width + at], own[width + at + 1]
            keys[owner, at, position] = first * cosine - second * sine
            keys[owner, at + 1, position] = second * cosine + first * sine
        new = own[2 * width :]
        for place in range(len(new)):
            values[owner, position, place] = new[place]
        for head in range(len(heads) - 1):
            seen = scores[: position + 1]
            seen[:] = 0
            for at in range(heads[head, 0], heads[head + 1, 0]):
                if query[at]:
                    _add_scaled(seen, query[at], keys[owner, at])
            strongest, total, attended = _highest(seen), np.float32(0), out[number, heads[head, 1] : heads[head + 1, 1]]
            for start in range(0, len(seen), RUN):
                if _highest(seen[start : start + RUN]) - strongest > FAINTEST:
                    for other in range(start, min(start + RUN, len(seen))):
                        if seen[other] - strongest > FAINTEST:
                            weight = np.exp(seen[other] - strongest)
                            total += weight
                            _add_scaled(attended, weight, values[owner, other, heads[head, 1] :])
            for place in range(len(attended)):
                attended[place] /= total
