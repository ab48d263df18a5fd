"""Checks of single arguments. Each error names the value and what is allowed."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from slate_env.numerics.arrays import Floats

T = TypeVar("T")


def whole_number(name: str, value: Any, low: int, high: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise ValueError(f"{name} must be a whole number{_span(low, high)}, got {value!r}")
    return int(value)


def real_number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and math.isfinite(value) and low <= value <= high):
        raise ValueError(f"{name} must be a finite number{_span(low, high)}, got {value!r}")
    return float(value)


def one_of(name: str, value: T, allowed: Collection[T]) -> T:
    if value not in list(allowed):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}, got {value!r}")
    return value


def amounts(what: str, values: ArrayLike, most_axes: int) -> Floats:
    """A copy, with a number of 0 or more for each item along its last axis."""
    try:
        array = np.array(values, float, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{what}s must be an array of numbers: {error}") from None
    if not 1 <= array.ndim <= most_axes:
        raise ValueError(f"{what}s must have one for each item, got shape {array.shape}")
    if (bad := np.argwhere(~((array >= 0) & (array < 1e100)))).size:
        raise ValueError(
            f"the {what} of item {bad[0, -1]} must be finite and 0 or more, got {array[*bad[0]]}"
        )
    return array


def _span(low: float, high: float) -> str:
    if high < math.inf:
        return f" from {low:,} to {high:,}"
    return f" of {low:,} or more" if low > -math.inf else ""
