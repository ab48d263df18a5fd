"""Search for the best slate where any item may affect any click."""

from collections.abc import Callable

import numpy as np

from slate_env.numerics.arrays import Floats, Ids

_BLOCK = 16_384  # slates at a time
_MOST_SWEEPS = 20

Value = Callable[[Ids], Floats]


def best_of_all(value: Value, items: Ids, slate_size: int) -> Ids:
    """Enumeration."""
    places = len(items) ** np.arange(slate_size)

    def slates_of(numbers: Ids) -> Ids:
        return items[numbers[:, None] // places % len(items)]

    values = _values(value, len(items) ** slate_size, slates_of)
    slate: Ids = slates_of(values.argmax(axis=0, keepdims=True))[0]
    return slate


def ascend(value: Value, items: Ids, starts: Ids, exchange: bool) -> Ids:
    """From each start, put the best item at each position in turn. Returns the highest peak.

    With `exchange`, an item that the slate already holds changes places and is not repeated.
    """
    slates, moving = starts.copy(), np.ones(len(starts), np.bool_)
    for _ in range(_MOST_SWEEPS):
        before = slates[moving]
        for position in range(slates.shape[1]):
            best = items[trials(value, items, slates[moving], position, exchange).argmax(axis=1)]
            slates[moving] = _with(best, slates[moving], position, exchange)
        moving[moving] = value(slates[moving]) > value(before) + 1e-6
        if not moving.any():
            break
    peak: Ids = slates[value(slates).argmax()]
    return peak


def trials(value: Value, items: Ids, slates: Ids, position: int, exchange: bool) -> Floats:
    """(slates, items): each slate's value with each item at this position."""

    def slates_of(numbers: Ids) -> Ids:
        rows, columns = np.divmod(numbers, len(items))
        return _with(items[columns], slates[rows], position, exchange)

    return _values(value, len(slates) * len(items), slates_of).reshape(len(slates), -1)


def _with(items: Ids, slates: Ids, position: int, exchange: bool) -> Ids:
    changed = np.where((slates == items[:, None]) & exchange, slates[:, position, None], slates)
    changed[:, position] = items
    return changed


def _values(value: Value, count: int, slates_of: Callable[[Ids], Ids]) -> Floats:
    blocks = np.split(np.arange(count), range(_BLOCK, count, _BLOCK))
    return np.concatenate([value(slates_of(numbers)) for numbers in blocks])
