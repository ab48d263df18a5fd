"""Batches of observations: an array, or a dict of arrays, with a row for each request.

A dict may hold "candidates", the (B, m) item numbers on offer. An action then names places in
them. A request with fewer than m has `NO_ITEM` in the other places, and a slate that takes one of
those leaves its position empty.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces

from slate_env.numerics.arrays import Array, Ids

NO_ITEM = -1
Observations: TypeAlias = Any  # an Array or a dict[str, Array], as the world's space says


def each(function: Callable[..., Any], *batches: Observations) -> Observations:
    """Apply a function to these arrays, or to the arrays that each name has in these dicts."""
    if isinstance(batches[0], dict):
        return {name: function(*(batch[name] for batch in batches)) for name in batches[0]}
    return function(*batches)


def take(batch: Observations, rows: Any) -> Observations:
    return each(lambda array: array[rows], batch)


def copied(batch: Observations) -> Observations:
    return batch.copy() if type(batch) is np.ndarray else each(np.array, batch)


def joined(batches: Sequence[Observations]) -> Observations:
    return batches[0] if len(batches) == 1 else each(lambda *a: np.concatenate(a), *batches)


def batch_size(batch: Observations) -> int:
    return len(next(iter(batch.values())) if isinstance(batch, Mapping) else batch)


def candidates_of(batch: Observations) -> Array | None:
    """(B, m), or None where every item is a candidate."""
    found = batch.get("candidates") if isinstance(batch, Mapping) else None
    return None if found is None else np.asarray(found)


def items_at(actions: Ids, batch: Observations) -> Ids:
    """(B, k): the item at each of these places, or `NO_ITEM`."""
    candidates = candidates_of(batch)
    return actions if candidates is None else np.take_along_axis(candidates, actions, axis=1)


def n_places(space: spaces.Space[Any], n_items: int) -> int:
    """How many a position can choose from, given the space of one observation."""
    if isinstance(space, spaces.Dict) and "candidates" in space.spaces:
        return math.prod(space["candidates"].shape or ())
    return n_items


def space_of(batch: Observations, n_items: int) -> spaces.Space[Any]:
    """A space for one observation that holds all those of this batch, and others like them."""

    def box(name: str, array: Array) -> spaces.Box:
        if name == "candidates":
            return spaces.Box(NO_ITEM, n_items - 1, array.shape[1:], np.int64)
        if array.dtype.kind == "b":
            return spaces.Box(0, 1, array.shape[1:], np.int8)
        return spaces.Box(-np.inf, np.inf, array.shape[1:], array.dtype.type)

    if isinstance(batch, dict):
        return spaces.Dict({name: box(name, array) for name, array in batch.items()})
    if batch.dtype.kind == "i" and batch.ndim > 1 and batch.min(initial=0) >= 0:
        return spaces.MultiDiscrete(batch.max(axis=0, initial=1) + 1)
    return spaces.Box(-np.inf, np.inf, batch.shape[1:])
