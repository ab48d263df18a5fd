"""Coordinate ascent on slates, for objectives in which any item may affect any click."""

from collections.abc import Callable

import numpy as np

from slate_env.numerics.arrays import Floats, Ids

_BLOCK = 16_384  # slates at a time
_MAX_SWEEPS = 20

Value = Callable[[Ids], Floats]  # from (B, k) slates to their (B,) values


def coordinate_ascent(value: Value, items: Ids, starts: Ids, swap: bool) -> Ids:
    """The best (k,) local optimum that is reached from (S, k) `starts`, using the (m,) `items`.

    Each sweep puts the best item at each position in turn. With `swap`, an item that the slate
    already holds changes positions instead of being repeated.
    """
    slates, moving = starts.copy(), np.ones(len(starts), np.bool_)
    for _ in range(_MAX_SWEEPS):
        before = slates[moving]
        for position in range(slates.shape[1]):
            values = replacement_values(value, items, slates[moving], position, swap)
            best = items[values.argmax(axis=1)]
            slates[moving] = _replaced(best, slates[moving], position, swap)
        moving[moving] = value(slates[moving]) > value(before) + 1e-6
        if not moving.any():
            break
    best_slate: Ids = slates[value(slates).argmax()]
    return best_slate


def replacement_values(value: Value, items: Ids, slates: Ids, position: int, swap: bool) -> Floats:
    """(B, m): the value of each of (B, k) slates with each of the (m,) items at this position."""

    def slates_of(numbers: Ids) -> Ids:
        rows, columns = np.divmod(numbers, len(items))
        return _replaced(items[columns], slates[rows], position, swap)

    return _values(value, len(slates) * len(items), slates_of).reshape(len(slates), -1)


def _replaced(items: Ids, slates: Ids, position: int, swap: bool) -> Ids:
    changed = np.where((slates == items[:, None]) & swap, slates[:, position, None], slates)
    changed[:, position] = items
    return changed


def _values(value: Value, count: int, slates_of: Callable[[Ids], Ids]) -> Floats:
    blocks = np.split(np.arange(count), range(_BLOCK, count, _BLOCK))
    return np.concatenate([value(slates_of(numbers)) for numbers in blocks])
