"""Search for the best slate in a world where a click depends only on the items above it."""

from collections.abc import Callable

import numpy as np

from slate_env.numerics.arrays import Floats, Ids

_BLOCK_IDS = 2**18  # item ids in one block of candidates


def beam_search(
    last_reward: Callable[[Ids], Floats], n_items: int, slate_size: int, width: int
) -> Ids:
    """Grow the `width` best prefixes one position at a time, and return the best slate.

    `last_reward` gives the expected reward at the last position of (B, m) prefixes. A width of
    n^(k-1) keeps every prefix, which is enumeration. Ties go to the earlier candidate.
    """
    prefixes, totals = np.empty((1, 0), np.int64), np.zeros(1)
    for length in range(1, slate_size + 1):
        keep = width if length < slate_size else 1
        kept, kept_totals = np.empty(0, np.int64), np.empty(0)
        n_candidates, block = len(prefixes) * n_items, max(_BLOCK_IDS // length, keep)
        for first in range(0, n_candidates, block):
            numbers = np.arange(first, min(first + block, n_candidates))
            values = totals[numbers // n_items] + last_reward(_extend(prefixes, numbers, n_items))
            if len(kept) == keep:
                better = values > kept_totals[-1]
                numbers, values = numbers[better], values[better]
            kept, kept_totals = np.append(kept, numbers), np.append(kept_totals, values)
            best = np.argsort(-kept_totals, kind="stable")[:keep]
            kept, kept_totals = kept[best], kept_totals[best]
        prefixes, totals = _extend(prefixes, kept, n_items), kept_totals
    slate: Ids = prefixes[0]
    return slate


def _extend(prefixes: Ids, numbers: Ids, n_items: int) -> Ids:
    """Candidate number c is prefix c // n followed by item c % n."""
    return np.column_stack([prefixes.take(numbers // n_items, axis=0), numbers % n_items])
