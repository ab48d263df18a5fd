"""The gate between callers' arrays of ids and the kernels, which check no bounds."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from slate_env.numerics.arrays import Array, Ids
from slate_env.numerics.compiled import kernel

_INT64 = np.dtype(np.int64)


def as_ids(values: ArrayLike, count: int, what: str) -> Ids:
    """`values` as a C-ordered int64 array, or a ValueError unless all lie in 0 to count - 1."""
    ids = values if type(values) is np.ndarray else _as_array(values, what)
    if ids.dtype is _INT64 and ids.flags.carray and _all_below(ids, count):
        return ids
    if ids.dtype == object:  # such as a data frame's column of lists
        ids = _as_array(ids.tolist(), what)
    if ids.dtype.kind not in "iuf":
        odd = (v for v in ids.ravel().tolist() if not _is_id(v, count))
        raise _refusal(what, count, f"{next(odd, 'nothing')!r} in an array of type {ids.dtype}")
    good = (ids >= 0) & (ids < (np.float64(count) if ids.dtype.kind == "f" else count))
    if ids.dtype.kind == "f":
        good &= ids == np.floor(ids)
    if not good.all():
        raise _refusal(what, count, repr(ids[~good].item(0)))
    return np.array(ids, np.int64, order="C")


def _as_array(values: Any, what: str) -> Array:
    if hasattr(values, "detach"):  # a tensor, which may be on a GPU or of a type that NumPy lacks
        values = values.detach().cpu()
        values = values.double() if values.is_floating_point() else values
    elif hasattr(values, "mask") and np.ma.is_masked(values):
        raise ValueError(f"{what}s cannot be masked: fill in each of them")
    try:
        return np.asarray(values)
    except ValueError:
        raise ValueError(f"{what}s must form an array with rows of one length") from None
    except RuntimeError:  # a list of tensors that need gradients
        return np.array([_as_array(value, what) for value in values])


def as_texts(values: ArrayLike | None) -> Array | None:
    """A source's own ids, where it has any."""
    if values is None or isinstance(getattr(values, "dtype", None), np.dtypes.StringDType):
        return values if values is None else np.asarray(values)  # naming the type would copy them
    return np.asarray(values, np.dtypes.StringDType())


def ids_or_numbers(own: Array | None, count: int) -> Array:
    """Where a source has no ids of its own, its numbers stand for them."""
    return np.arange(count).astype(np.dtypes.StringDType()) if own is None else own


def places_among(texts: Array, known: Array) -> Ids:
    """Where each text stands among the known ones, or -1."""
    places = {text: place for place, text in enumerate(known.tolist())}
    return np.array([places.get(text, -1) for text in texts.tolist()], np.int64)


def as_slates(values: ArrayLike, n_items: int, shape: tuple[int, ...]) -> Ids:
    """Item ids that must have exactly this shape."""
    slates = as_ids(values, n_items, "item id")
    if slates.shape != shape:
        raise wrong_shape(slates, shape)
    return slates


def wrong_shape(slates: Ids, expected: tuple[int, ...]) -> ValueError:
    return ValueError(f"expected item ids of shape {expected}, got shape {slates.shape}")


def _is_id(value: Any, count: int) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) < count


def _refusal(what: str, count: int, found: str) -> ValueError:
    return ValueError(f"each {what} must be a whole number from 0 to {count - 1:,}, got {found}")


@kernel
def _all_below(ids: Array, count: int) -> bool:
    flat, outside = ids.ravel(), 0
    for i in range(len(flat)):
        outside |= flat[i] | (count - 1 - flat[i])  # negative once any value is out of range
    return outside >= 0
