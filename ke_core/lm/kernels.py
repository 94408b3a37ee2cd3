"""The inner loops of sparse decoding, as machine code. Each skips the zeros that make up most of a compiled model."""

import numpy as np
from numba import njit

FAINTEST = -40
"""Attention this far below the strongest counts as none."""
RUN = 64
"""Tokens that are passed over together, where none of them is attended to."""
compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
Matrix = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""The columns that hold anything, where each one's weights start, and each weight's row and value."""
Heads = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Where each head's queries and values begin, a cosine and a sine for each position and pair, and each part's scale."""
Cached = tuple[np.ndarray, np.ndarray]
"""Keys and values."""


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
def multiply(states: np.ndarray, matrix: Matrix, size: int) -> np.ndarray:
    """Each state, which is a row, times a matrix with so many rows."""
    (columns, starts, rows, weights), out = matrix, np.zeros((len(states), size), np.float32)
    for number in range(len(states)):
        for place in range(len(columns)):
            factor = states[number, columns[place]]
            if factor:
                for at in range(starts[place], starts[place + 1]):
                    out[number, rows[at]] += weights[at] * factor
    return out


@compiled
def prefer(
    states: np.ndarray, are_due: np.ndarray, matrix: Matrix, first: int, stop: int, tokens: np.ndarray, best: np.ndarray
) -> None:
    """Where one of a run of tokens beats a state's `best` logit, it replaces that state's token."""
    for number in range(len(states)):
        if are_due[number]:
            logits = multiply(states[number : number + 1], matrix, stop - first)[0]
            place = logits.argmax()
            if logits[place] > best[number]:
                best[number], tokens[number] = logits[place], first + place


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def sizes_of(states: np.ndarray, epsilon: np.float32) -> np.ndarray:
    """What RMSNorm divides each by."""
    sizes = np.empty(len(states), np.float32)
    for number in range(len(states)):
        total = np.float32(0)
        for place in range(states.shape[1]):
            total += states[number, place] * states[number, place]
        sizes[number] = np.sqrt(total / np.float32(states.shape[1]) + epsilon)
    return sizes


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
def activate(neurons: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The first half of each row are gates, and the second the signals that they let through."""
    zero, one, faintest, half = np.float32(0), np.float32(1), np.float32(FAINTEST), neurons.shape[1] // 2
    out = np.empty((len(neurons), half), np.float32)
    for number in range(len(sizes)):
        gates, signals, own, size = neurons[number, :half], neurons[number, half:], out[number], sizes[number]
        for place in range(half):
            gate = gates[place] / size
            odds = _exp(max(-abs(gate), faintest))
            share = (one if gate > zero else odds if gate > faintest else zero) / (one + odds)
            own[place] = gate * share * (signals[place] / size)
    return out


@njit(inline="always")
def _add_scaled(sums: np.ndarray, factors: np.ndarray, rows: np.ndarray, terms: np.ndarray, first: int) -> None:
    """Add these rows of `terms`, from that column on, each times its factor. Four at a time spare reading the sums."""
    start, size, whole = np.uint32(first), np.uint32(len(sums)), len(rows) - len(rows) % 4
    for at in range(0, whole, 4):
        a, b, c, d = rows[at], rows[at + 1], rows[at + 2], rows[at + 3]
        of_a, of_b, of_c, of_d = factors[at], factors[at + 1], factors[at + 2], factors[at + 3]
        for place in range(size):
            own = start + np.uint32(place)
            sums[place] = (
                sums[place] + of_a * terms[a, own] + of_b * terms[b, own] + of_c * terms[c, own] + of_d * terms[d, own]
            )
    for at in range(whole, len(rows)):
        a, of_a = rows[at], factors[at]
        for place in range(size):
            sums[place] += of_a * terms[a, start + np.uint32(place)]


@njit(cache=True, fastmath=True)
def _highest(scores: np.ndarray) -> np.float32:
    """The order of the comparisons is free, so that the processor makes several at once."""
    highest = scores[0]
    for place in range(len(scores)):
        highest = scores[place] if scores[place] > highest else highest
    return highest


@njit(cache=True, fastmath={"reassoc"})
def _total(weights: np.ndarray) -> np.float32:
    total = np.float32(0)
    for place in range(len(weights)):
        total += weights[place]
    return total


@njit(inline="always")
def _strong(scores: np.ndarray, places: np.ndarray, weights: np.ndarray) -> int:
    """Write the places of the scores that count, with their weights, and return how many there are."""
    strongest, count = _highest(scores), np.uint32(0)
    for start in range(0, len(scores), RUN):
        run = scores[start : start + RUN]
        if _highest(run) - strongest > FAINTEST:
            for place in range(len(run)):
                gap = run[place] - strongest
                places[count], weights[count] = start + place, gap
                count = np.uint32(count + np.uint32(gap > FAINTEST))
    strong = weights[:count]
    for place in range(len(strong)):
        strong[place] = _exp(strong[place])
    return int(count)


@compiled
def attend(
    parts: np.ndarray, sizes: np.ndarray, shape: Heads, owners: np.ndarray, positions: np.ndarray, cache: Cached
) -> np.ndarray:
    """Add each token's key and value to its owner's, and return what it attends to.

    A row of `parts` has queries, keys and values, before the norm. The first two come in pairs.
    """
    (heads, turns, scale), (keys, values) = shape, cache
    out = np.zeros((len(parts), heads[-1, 1]), np.float32)
    width, most = keys.shape[1], keys.shape[1] + keys.shape[2]
    query, scores, factors = np.empty(width, np.float32), np.empty(most, np.float32), np.empty(most, np.float32)
    rows = np.empty(most, np.uint32)
    for number in range(len(parts)):
        own, owner, position = parts[number], owners[number], positions[number]
        for at in range(len(own)):
            own[at] = own[at] / sizes[number] * scale[at]
        for at in range(0, width, 2):
            cosine, sine = turns[position, at], turns[position, at + 1]
            query[at], query[at + 1] = own[at] * cosine - own[at + 1] * sine, own[at + 1] * cosine + own[at] * sine
            first, second = own[width + at], own[width + at + 1]
            keys[owner, at, position] = first * cosine - second * sine
            keys[owner, at + 1, position] = second * cosine + first * sine
        new = own[2 * width :]
        for place in range(len(new)):
            values[owner, position, place] = new[place]
        seen, own_keys, own_values = scores[: position + 1], keys[owner], values[owner]
        for head in range(len(heads) - 1):
            count = 0
            for at in range(heads[head, 0], heads[head + 1, 0]):
                rows[count], factors[count] = at, query[at]
                count += query[at] != 0
            seen[:] = 0
            _add_scaled(seen, factors, rows[:count], own_keys, 0)
            count = _strong(seen, rows, factors)
            attended, total = out[number, heads[head, 1] : heads[head + 1, 1]], _total(factors[:count])
            _add_scaled(attended, factors, rows[:count], own_values, heads[head, 1])
            for place in range(len(attended)):
                attended[place] /= total
    return out


@compiled
def pass_layer(
    states: np.ndarray,
    owners: np.ndarray,
    positions: np.ndarray,
    cache: Cached,
    shape: Heads,
    matrices: tuple[Matrix, Matrix, Matrix, Matrix],
    targets: tuple[np.ndarray, np.ndarray],
    neurons: int,
    epsilon: np.float32,
) -> None:
    """A whole layer in one call. For a reply's tokens, which come one by one, Python would take most of the time."""
    qkv, out, gate_up, down = matrices
    if len(targets[0]):
        parts = multiply(states, qkv, len(shape[2]))
        attended = attend(parts, sizes_of(states, epsilon), shape, owners, positions, cache)
        add_to(states, targets[0], multiply(attended, out, len(targets[0])))
    active = activate(multiply(states, gate_up, 2 * neurons), sizes_of(states, epsilon))
    add_to(states, targets[1], multiply(active, down, len(targets[1])))
