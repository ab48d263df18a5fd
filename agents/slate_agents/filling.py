"""Ways to turn scores into slates."""

from collections.abc import Callable

import numpy as np

from slate_env.arrays import Array, Ids
from slate_env.worlds.world import Repeats


def top_k(scores: Array, k: int) -> Ids:
    """Each row's k best items, best first. A catalogue smaller than k starts again."""
    n = scores.shape[1]
    kept = np.sort(np.argpartition(-scores, min(k, n) - 1, axis=1)[:, :k], axis=1)
    order = np.argsort(-np.take_along_axis(scores, kept, axis=1), axis=1, kind="stable")
    return np.take_along_axis(kept, order, axis=1)[:, np.arange(k) % n]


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
