"""Ways to turn scores into slates."""

from collections.abc import Callable

import numpy as np

from slate_env.core.world import Repeats
from slate_env.numerics.arrays import Array, Ids


def in_turn(scores_after: Callable[[Ids], Array], rows: int, k: int, repeats: Repeats) -> Ids:
    """The best item at each position in turn.

    `scores_after` gives fresh (rows, n) scores for the position that follows (rows, m) prefixes.
    """
    slates = np.empty((rows, k), np.int64)
    for position in range(k):
        scores = scores_after(slates[:, :position])
        if repeats == "ignore":
            np.put_along_axis(scores, slates[:, :position], -np.inf, axis=1)
        slates[:, position] = scores.argmax(axis=1)
    return slates
