"""The positions at which logs can say what an item would do."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Bools, Ids
from slate_env.numerics.counting import renumber

_BY_CHANCE = (
    0.002  # the probability of so narrow a range under even placing, below which it is meant
)


@dataclass(frozen=True)
class Support:
    """An item that the logging policy kept to a range of positions is known only within it."""

    keys: Ids  # of such items, or pairs of user and item, in rising order
    first: Ids
    last: Ids
    stride: int  # of users in the keys; 0 where all users share the ranges
    share: float  # of the impressions are of such items

    @classmethod
    def of(cls, logs: Logs, by_user: bool) -> Self:
        k, stride = logs.slate_size, logs.n_items * by_user
        keys, slots = renumber(
            logs.users[:, None] * stride + logs.slates,
            logs.n_users * logs.n_items if by_user else logs.n_items,
        )
        first, last, slots = (
            np.empty(len(keys), int),
            np.empty(len(keys), int),
            slots.reshape(-1, k),
        )
        for position in range(k):
            last[slots[:, position]], first[slots[:, k - 1 - position]] = position, k - 1 - position
        counts, spans = np.bincount(slots.ravel()), last - first + 1
        kept = (spans < k) & ((k - spans + 1) * (spans / k) ** counts < _BY_CHANCE)
        return cls(keys[kept], first[kept], last[kept], stride, counts[kept].sum() / slots.size)

    def allows(self, slates: Ids, user: int | Ids) -> Bools:
        """(B, k): whether each item of these slates stands within its range. Users are (B, 1)."""
        if not len(self.keys):
            return np.ones(slates.shape, np.bool_)
        keys, positions = user * self.stride + slates, np.arange(slates.shape[1])
        at = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        within: Bools = (self.first[at] <= positions) & (positions <= self.last[at])
        within |= self.keys[at] != keys
        return within
