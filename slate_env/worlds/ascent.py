"""Search for the best slate in a world where any item may affect any click."""

from collections.abc import Callable

import numpy as np

from slate_env.arrays import Floats, Ids

_BLOCK = 16_384  # candidates at a time
_MOST_SWEEPS = 20


def best_of_all(value: Callable[[Ids], Floats], n_items: int, slate_size: int) -> Ids:
    """Enumeration."""
    places = n_items ** np.arange(slate_size)
    return _best(value, n_items**slate_size, lambda numbers: numbers[:, None] // places % n_items)


def ascend(value: Callable[[Ids], Floats], n_items: int, slate: Ids) -> Ids:
    """Put the best item at each position in turn, until no single swap is better."""

    def swapped(items: Ids) -> Ids:
        return np.where(np.arange(len(slate)) == position, items[:, None], slate)

    for _ in range(_MOST_SWEEPS):
        before = slate
        for position in range(len(slate)):  # noqa: B007
            slate = _best(value, n_items, swapped)
        if np.array_equal(slate, before):
            break
    return slate


def _best(value: Callable[[Ids], Floats], count: int, slates_of: Callable[[Ids], Ids]) -> Ids:
    blocks = np.split(np.arange(count), range(_BLOCK, count, _BLOCK))
    values = np.concatenate([value(slates_of(numbers)) for numbers in blocks])
    slate: Ids = slates_of(values.argmax(axis=0, keepdims=True))[0]
    return slate
