"""Many sequences as one row. Each token sees its ancestors alone, so a history is read once for all that follow it."""

from collections.abc import Sequence

import numpy as np

ROOT = -1


class Tree:
    def __init__(self) -> None:
        self.ids: list[int] = []
        self.positions: list[int] = []
        self._seen: list[int] = []
        """For each node, a bit for every node that it attends to."""

    def __len__(self) -> int:
        return len(self.ids)

    def grow(self, parent: int, ids: Sequence[int], positions: Sequence[int] | None = None) -> int:
        """Add a chain, and return its last node. By default its positions count on from the parent's."""
        start, seen = (0, 0) if parent == ROOT else (self.positions[parent] + 1, self._seen[parent])
        self.positions += range(start, start + len(ids)) if positions is None else positions
        for token in ids:
            seen |= 1 << len(self.ids)
            self._seen.append(seen)
            self.ids.append(token)
        return len(self.ids) - 1 if ids else parent

    def cut(self, size: int) -> None:
        del self.ids[size:], self.positions[size:], self._seen[size:]

    def visibility(self, start: int = 0) -> np.ndarray:
        """A row for each node from `start` on, and a column for every node."""
        width = len(self) // 8 + 1
        packed = np.frombuffer(b"".join(seen.to_bytes(width, "little") for seen in self._seen[start:]), np.uint8)
        return np.unpackbits(packed.reshape(-1, width), axis=1, count=len(self), bitorder="little").astype(bool)
