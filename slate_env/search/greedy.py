"""Greedy decoding of slates, for a batch of requests at once."""

from collections.abc import Callable

import numpy as np

from slate_env.core.world import Repeats
from slate_env.numerics.arrays import Array, Ids


def greedy_slates(scores_after: Callable[[Ids], Array], rows: int, k: int, repeats: Repeats) -> Ids:
    """(rows, k) slates, with the highest-scoring item at each position in turn.

    `scores_after` maps (rows, m) prefixes to the (rows, n) scores of the next position, which may
    be overwritten.
    """
    slates = np.empty((rows, k), np.int64)
    for position in range(k):
        scores = scores_after(slates[:, :position])
        if repeats == "ignore":
            np.put_along_axis(scores, slates[:, :position], -np.inf, axis=1)
        slates[:, position] = scores.argmax(axis=1)
    return slates
