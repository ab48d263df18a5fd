"""Where a belief starts: what is usual at a position, and for items that are shown as often."""

from typing import NamedTuple, Self

import numpy as np

from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Array, Ids
from slate_env.response.table import position_logits, position_rates

_PRIOR = 2.0  # responses, and as many others, that pull a group of items towards the usual rate


class Base(NamedTuple):
    """A shop shows its good items most, so a rare item is no better than other rare ones."""

    positions: Array  # (k,) logits
    items: Array  # (n,) additions to them

    @classmethod
    def of(cls, logs: Logs) -> Self:
        """Items are grouped by the number of their impressions, in powers of 4."""
        shown = np.bincount(logs.slates.ravel(), None, logs.n_items)
        groups = np.log2(shown + 1).astype(np.int64) // 2
        own = groups[logs.slates].ravel()
        count, hits = np.bincount(own), np.bincount(own, logs.clicks.ravel())
        expected = np.bincount(own, np.tile(position_rates(logs.clicks), len(logs)))
        lifts = np.log((hits + _PRIOR) / (expected + _PRIOR))
        lifts -= np.log((count - hits + _PRIOR) / (count - expected + _PRIOR))
        return cls(
            position_logits(logs.clicks).astype(np.float32), lifts.astype(np.float32)[groups]
        )

    def __call__(self, slates: Ids) -> Array:
        logits: Array = self.positions + self.items[slates]
        return logits
