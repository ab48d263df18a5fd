"""Checks of the arrays that make up logs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from slate_env.core.observations import NO_ITEM, Observations, each
from slate_env.numerics.arrays import Array, Bools, Floats, Ids
from slate_env.numerics.checks import whole_number
from slate_env.numerics.compiled import kernel
from slate_env.numerics.ids import as_ids


def numbered(values: ArrayLike, count: int | None, limit: int, what: str) -> tuple[Ids, int]:
    """Checked ids and how many there may be, which by default is just enough."""
    if count is None:
        ids = as_ids(values, limit, f"{what} id")
        return ids, int(ids.max(initial=0)) + 1
    count = whole_number(f"n_{what}s", count, 1, limit)
    return as_ids(values, count, f"{what} id"), count


def flags(values: ArrayLike, what: str) -> Bools:
    array = np.asarray(values)
    return array if array.dtype == np.bool_ else as_ids(array, 2, what) > 0


def finite(name: str, values: ArrayLike) -> Array:
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be numbers, got an array of type {array.dtype}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite, got {array.sum()} among them")
    return array


def seconds(times: ArrayLike) -> Floats:
    """Numbers stay as they are, and dates become seconds since 1970."""
    array = np.asarray(times)
    if array.dtype.kind in "MO":
        array = (array.astype("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")
    return finite("times", array).astype(float, copy=False)


def as_observations(values: Any) -> Observations:
    if isinstance(values, Mapping) and not values:
        raise ValueError("observations must hold one array or more, got an empty dict")
    plain = dict(values) if isinstance(values, Mapping) else values
    return None if values is None else each(np.asarray, plain)


def require_shape(name: str, array: Array | None, shape: tuple[int, ...]) -> None:
    if array is not None and array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, got {array.shape}")


def checked_candidates(candidates: Array, rows: int, limit: int) -> Ids:
    if candidates.ndim != 2 or len(candidates) != rows or not candidates.shape[1]:
        raise ValueError(f"candidates must have shape ({rows}, m), got {candidates.shape}")
    empty = candidates == NO_ITEM
    return np.where(empty, NO_ITEM, as_ids(np.where(empty, 0, candidates), limit, "candidate"))


def places_of(slates: Ids, shown: Bools, candidates: Ids) -> Ids:
    """(N, k): where each item stands among its row's candidates."""
    places = _first_places(np.where(shown, slates, NO_ITEM), candidates)
    if (lacking := np.argwhere((places < 0) & shown)).size:
        raise ValueError(
            f"slate {lacking[0, 0]:,} shows item {slates[*lacking[0]]}, which is not among its "
            "candidates: slates hold item numbers, and not places"
        )
    return np.maximum(places, 0)


@kernel
def _first_places(slates: Ids, candidates: Ids) -> Ids:
    places = np.full(slates.shape, -1)
    for row in range(len(slates)):
        for position in range(slates.shape[1]):
            for place in range(candidates.shape[1]):
                if candidates[row, place] == slates[row, position]:
                    places[row, position] = place
                    break
    return places
