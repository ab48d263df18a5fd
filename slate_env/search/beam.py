"""Beam search, for objectives in which a click depends only on the items above it."""

from collections.abc import Callable

import numpy as np

from slate_env.numerics.arrays import Floats, Ids

_BLOCK_SLATES, _BLOCK_IDS = 2**14, 2**18  # the most candidates, and item ids, in one block


def beam_search(
    last_reward: Callable[[Ids], Floats], n_items: int, slate_size: int, width: int
) -> Ids:
    """Grow the `width` best prefixes one position at a time, and return the best (k,) slate.

    `last_reward` gives the (B,) expected rewards at the last position of (B, m) prefixes. A width
    of n^(k-1) keeps every prefix, which is exact. Ties go to the earlier candidate.
    """
    prefixes, totals = np.empty((1, 0), np.int64), np.zeros(1)
    for length in range(1, slate_size + 1):
        keep = width if length < slate_size else 1
        kept, kept_totals = np.empty(0, np.int64), np.empty(0)
        n_candidates = len(prefixes) * n_items
        block = max(min(_BLOCK_SLATES, _BLOCK_IDS // length), keep)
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


def exhaustive_search(value: Callable[[Ids], Floats], items: Ids, slate_size: int) -> Ids:
    """The (k,) slate of the (m,) `items` that maximises any `value` of (B, k) slates.

    It is a beam of full width that is rewarded only for whole slates. The beam grows them from the
    bottom, so ties go to the earliest item at the last position, then at the one above, and so on.
    """

    def last_reward(suffixes: Ids) -> Floats:
        if suffixes.shape[1] < slate_size:
            return np.zeros(len(suffixes))
        return value(items.take(suffixes[:, ::-1]))

    width = len(items) ** (slate_size - 1)
    return items[beam_search(last_reward, len(items), slate_size, width)[::-1]]


def _extend(prefixes: Ids, numbers: Ids, n_items: int) -> Ids:
    """Candidate number c is prefix c // n followed by item c % n."""
    return np.column_stack([prefixes.take(numbers // n_items, axis=0), numbers % n_items])
