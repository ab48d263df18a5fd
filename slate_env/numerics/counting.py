"""Grouping ids without a table over every id that could occur."""

from collections.abc import Iterator

import numpy as np

from slate_env.numerics.arrays import Bools, Ids
from slate_env.numerics.compiled import kernel


def renumber(ids: Ids, count: int) -> tuple[Ids, Ids]:
    """The different ids, sorted, and where each entry of `ids` stands among them.

    All ids are below `count`. Where that is small, marking them is far quicker than sorting.
    """
    if count > 4 * ids.size:
        return np.unique(ids, return_inverse=True)
    seen = np.zeros(count, np.bool_)
    seen[ids] = True
    if len(distinct := np.flatnonzero(seen)) == count:
        return distinct, ids
    places = np.empty(count, np.int64)
    places[distinct] = np.arange(len(distinct))
    return distinct, places[ids]


def groups(ids: Ids) -> Iterator[tuple[int, Ids]]:
    """Each different id, in rising order, and the rows that hold it."""
    order = np.argsort(ids, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(ids[order])) + 1)
    return ((int(ids[rows[0]]), rows) for rows in parts if len(rows))


@kernel
def repeated(slates: Ids) -> Bools:
    """(B, k): whether each item also stands higher in its slate."""
    found = np.zeros(slates.shape, np.bool_)
    for row in range(len(slates)):
        for position in range(1, slates.shape[1]):
            for above in range(position):
                found[row, position] |= slates[row, above] == slates[row, position]
    return found
