"""Grouping ids without a table over every id that could occur."""

import numpy as np

from slate_env.arrays import Ids


def renumber(ids: Ids, count: int) -> tuple[Ids, Ids]:
    """The different ids, sorted, and where each entry of `ids` stands among them.

    All ids are below `count`. Where that is small, marking them is far quicker than sorting.
    """
    if count > 4 * ids.size:
        return np.unique(ids, return_inverse=True)
    seen = np.zeros(count, np.bool_)
    seen[ids] = True
    return np.flatnonzero(seen), ids if seen.all() else (np.cumsum(seen) - 1)[ids]
