"""The prior mean of a click's logit, by position and by the item's popularity."""

from typing import NamedTuple, Self

import numpy as np

from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Array, Ids
from slate_env.response.table import position_logits, position_rates

_PSEUDO_COUNT = 2.0  # clicks, and as many non-clicks, that shrink a group's lift towards 0


class PriorMean(NamedTuple):
    """Empirical Bayes: an item starts at the click rate of items that were shown about as often.

    A logging policy shows good items most, so the overall rate would flatter rare ones.
    """

    positions: Array  # (k,) logits
    items: Array  # (n,) additions to them

    @classmethod
    def of(cls, logs: Logs) -> Self:
        """Estimate it from logs, grouping items by their impressions in powers of 4."""
        shown = np.bincount(logs.slates.ravel(), None, logs.n_items)
        groups = np.log2(shown + 1).astype(np.int64) // 2
        own = groups[logs.slates].ravel()
        count, hits = np.bincount(own), np.bincount(own, logs.clicks.ravel())
        expected = np.bincount(own, np.tile(position_rates(logs.clicks), len(logs)))
        lifts = np.log((hits + _PSEUDO_COUNT) / (expected + _PSEUDO_COUNT))
        lifts -= np.log((count - hits + _PSEUDO_COUNT) / (count - expected + _PSEUDO_COUNT))
        return cls(
            position_logits(logs.clicks).astype(np.float32), lifts.astype(np.float32)[groups]
        )

    def __call__(self, slates: Ids) -> Array:
        """The (B, k) prior logits of (B, k) slates."""
        logits: Array = self.positions + self.items[slates]
        return logits
