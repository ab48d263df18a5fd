"""Each user's own short list of items, where other items get no response."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from slate_env.numerics.arrays import Bools, Floats, Ids
from slate_env.numerics.compiled import kernel
from slate_env.numerics.counting import renumber
from slate_env.numerics.ids import as_ids


@dataclass(frozen=True, eq=False)
class Candidates:
    """`candidates[user]` is a sorted array of one item or more."""

    starts: Ids  # (n_users + 1,) where each user's items begin
    items: Ids

    @classmethod
    def shown(cls, slates: Ids, users: Ids, n_items: int, n_users: int) -> Self:
        """The items that each user was shown. A user with no slates gets those of the first."""
        unseen = np.flatnonzero(np.bincount(users, minlength=n_users) == 0)
        pairs = users[:, None] * n_items + slates, unseen[:, None] * n_items + slates[0]
        owners, items = np.divmod(renumber(np.concatenate(pairs), n_users * n_items)[0], n_items)
        return cls(np.searchsorted(owners, np.arange(n_users + 1)), items)

    def checked(self, n_items: int, n_users: int) -> Self:
        starts = as_ids(self.starts, len(self.items) + 1, "start of a candidate set")
        items = as_ids(self.items, n_items, "candidate item id")
        if starts.shape != (n_users + 1,) or items.ndim != 1 or (np.diff(starts) < 1).any():
            raise ValueError(f"each of the {n_users:,} users needs one candidate or more")
        if not np.isin(np.flatnonzero(np.diff(items) < 1) + 1, starts).all():
            raise ValueError("each user's candidates must be different, and in rising order")
        return type(self)(starts, items)

    def __getitem__(self, user: int | np.integer) -> Ids:
        return self.items[self.starts[user] : self.starts[user + 1]]

    def allow(self, slates: Ids, users: Ids) -> Bools:
        """(B, m): whether each of the items in row b is a candidate for user b."""
        return _allow(self.starts, self.items, slates, as_ids(users, len(self.starts) - 1, "user"))

    def pick(self, uniforms: Floats, users: Ids) -> tuple[Ids, Floats]:
        """A candidate for each of (B, k) uniform draws, and the (B, 1) probability of each."""
        starts = self.starts[users, None]
        sizes = self.starts[users + 1, None] - starts
        return self.items[starts + (uniforms * sizes).astype(np.int64)], 1 / sizes


@kernel
def _allow(starts: Ids, items: Ids, slates: Ids, users: Ids) -> Bools:
    allowed = np.empty(slates.shape, np.bool_)
    for row in range(min(len(slates), len(users))):
        own = items[starts[users[row]] : starts[users[row] + 1]]
        for column in range(slates.shape[1]):
            place = min(int(np.searchsorted(own, slates[row, column])), len(own) - 1)
            allowed[row, column] = own[place] == slates[row, column]
    return allowed
