"""The exact best item of the whole catalogue for each query vector."""

import numpy as np

from slate_agents.filling import in_turn
from slate_env.arrays import Array, Ids
from slate_env.worlds.world import Repeats

_BLOCK_SCORES = 2**17  # held at a time, so that they are still in cache when they are compared


def best_slates(queries: Array, items: Array, repeats: Repeats) -> Ids:
    """(B, k) ids of the (n, d) items whose dot product with the (B, k, d) queries is largest."""
    columns = np.ascontiguousarray(items.T)
    k = queries.shape[1]
    slates = np.empty((len(queries), k), np.int64)

    def fill(block: Array) -> Ids:
        return in_turn(lambda above: block[:, above.shape[1]] @ columns, len(block), k, repeats)

    rows = max(_BLOCK_SCORES // len(items), 1)
    for start in range(0, len(queries), rows):
        slates[start : start + rows] = fill(queries[start : start + rows])
    return slates
