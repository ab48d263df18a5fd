"""The shape of whole responses, by which simulated clicks are set against real ones."""

from typing import NamedTuple, Self

import numpy as np
from scipy.stats import chi2

from slate_env.numerics.arrays import Bools, Floats


class Traffic(NamedTuple):
    """Shares of the slates."""

    clicks_a_slate: Floats  # (k + 1,): with 0, 1, … k clicks
    by_position: Floats  # (k,): with a click at each position
    last_click: Floats  # (k,): whose last click is at each position
    slates: int

    @classmethod
    def of(cls, clicks: Bools) -> Self:
        count, k = clicks.shape
        last = (clicks * np.arange(1, k + 1)).max(axis=1)
        totals, lasts = (
            np.bincount(x, minlength=k + 1) / count for x in (clicks.sum(axis=1), last)
        )
        return cls(totals, clicks.mean(axis=0), lasts[1:], count)

    def distance(self, other: "Traffic") -> float:
        """The total variation distance between the two distributions of clicks a slate."""
        return float(np.abs(self.clicks_a_slate - other.clicks_a_slate).sum() / 2)

    def clearly_differs(self, other: "Traffic") -> bool:
        """In clicks a slate, by a chi-squared test at the level 0.005."""
        a, b = self.clicks_a_slate, other.clicks_a_slate
        pooled = (a * self.slates + b * other.slates) / (self.slates + other.slates)
        scale = 1 / self.slates + 1 / other.slates
        usual = pooled > 2 * scale
        statistic = ((a - b)[usual] ** 2 / (pooled[usual] * scale)).sum()
        return bool(statistic > chi2.isf(0.005, max(usual.sum() - 1, 1)))
