"""Means over seeds, with their intervals."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit


class Estimate(NamedTuple):
    """A mean over seeds with its 95% Student-t interval, which one seed does not give."""

    mean: float
    low: float | None
    high: float | None

    @property
    def excludes_zero(self) -> bool | None:
        return None if self.low is None or self.high is None else not self.low <= 0 <= self.high


def estimate(values: ArrayLike, low: float = -math.inf, high: float = math.inf) -> Estimate | None:
    """The interval is cut to `low` and `high`, between which the true mean is known to lie."""
    sample = np.asarray(values, float)
    if len(sample) < 2:
        return Estimate(float(sample[0]), None, None) if len(sample) else None
    mean, error = float(sample.mean()), sample.std(ddof=1) / math.sqrt(len(sample))
    half = float(stdtrit(len(sample) - 1, 0.975) * error)
    return Estimate(mean, min(max(mean - half, low), mean), max(min(mean + half, high), mean))
