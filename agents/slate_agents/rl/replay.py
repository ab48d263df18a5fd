"""Experience replay."""

from typing import NamedTuple

import numpy as np

from slate_env.numerics.arrays import Array, Bools, Floats, Ids


class Batch(NamedTuple):
    """B transitions."""

    observations: Array  # (B, ...)
    slates: Ids  # (B, k)
    clicks: Bools  # (B, k)
    rewards: Floats  # (B,)
    next_observations: Array  # (B, ...)
    terminated: Bools  # (B,)


class ReplayBuffer:
    """Keeps every transition, up to `capacity`, and samples them uniformly with replacement."""

    def __init__(self, capacity: int) -> None:
        self._capacity, self._size = capacity, 0
        self._columns: list[Array] = []

    def __len__(self) -> int:
        return self._size

    def add(self, batch: Batch) -> None:
        if not self._columns:
            self._columns = [np.empty((self._capacity, *c.shape[1:]), c.dtype) for c in batch]
        end = self._size + len(batch.slates)
        if end > self._capacity:
            raise ValueError(f"the buffer holds {self._capacity:,} transitions, got {end:,}")
        for column, values in zip(self._columns, batch, strict=True):
            column[self._size : end] = values
        self._size = end

    def sample(self, count: int, rng: np.random.Generator) -> Batch:
        rows = rng.integers(self._size, size=count)
        return Batch(*(column[rows] for column in self._columns))
