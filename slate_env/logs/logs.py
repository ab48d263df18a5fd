"""Logged slates and the responses to them."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from slate_env.core.world import MAX_ITEMS, MAX_USERS
from slate_env.numerics.arrays import Array, Bools, Floats, Ids
from slate_env.numerics.checks import whole_number
from slate_env.numerics.ids import as_ids, as_texts
from slate_env.storage.files import Format, PathLike

# Version 1 had no episodes, and 1 and 2 kept the source's ids in the footer.
_FORMAT = Format("logs", 3, "import-slates, import-sessions or Logs.save")
_COLUMNS = (
    *("slates", "clicks", "rewards", "users", "propensities", "visits"),
    *("observations", "next_observations", "terminated", "truncated"),
)
_CATALOGUE = ("n_items", "n_users", "item_ids", "user_ids")


class Logs:
    """N slates of k items, a row each.

    Attributes:
        slates: (N, k) item numbers.
        clicks: (N, k) booleans.
        rewards: (N,). By default, the number of clicks.
        users: (N,) user numbers. By default, all 0.
        propensities: (N, k), or None. The logging policy's chance of showing that item at that
            position, given the items above it. A row's product is the chance of the whole slate.
        visits: (N,) numbers, or None. Rows with the same one come from one visit, or episode.
        observations: (N, ...), or None where the user's number is all that the policy saw.
        next_observations, terminated, truncated: What followed each slate of an episode, or None.
        item_ids: (n_items,), or None. The source's own id of each item number, as text.
        user_ids: (n_users,), or None. The same for users.
        n_items: The catalogue's size. By default, just enough for the slates.
        n_users: The number of users. By default, just enough for `users`.
    """

    def __init__(
        self,
        slates: ArrayLike,
        clicks: ArrayLike,
        rewards: ArrayLike | None = None,
        users: ArrayLike | None = None,
        *,
        propensities: ArrayLike | None = None,
        visits: ArrayLike | None = None,
        observations: ArrayLike | None = None,
        next_observations: ArrayLike | None = None,
        terminated: ArrayLike | None = None,
        truncated: ArrayLike | None = None,
        item_ids: ArrayLike | None = None,
        user_ids: ArrayLike | None = None,
        n_items: int | None = None,
        n_users: int | None = None,
    ) -> None:
        self.item_ids, self.user_ids = as_texts(item_ids), as_texts(user_ids)
        if n_users is None and self.user_ids is not None:
            n_users = len(self.user_ids)
        if n_items is None and self.item_ids is not None:
            n_items = len(self.item_ids)
        self.slates, self.n_items = _numbered(slates, n_items, MAX_ITEMS, "item")
        if self.slates.ndim != 2 or not self.slates.shape[1]:
            raise ValueError(f"slates must have shape (N, k), got {self.slates.shape}")
        rows = (len(self.slates),)
        users = np.zeros(rows, np.int64) if users is None else users
        self.users, self.n_users = _numbered(users, n_users, MAX_USERS, "user")
        self.clicks = _flags(clicks, "click")
        _require_shape("clicks", self.clicks, self.slates.shape)
        self.rewards: Floats = np.asarray(self.clicks.sum(1) if rewards is None else rewards, float)
        self.propensities = None if propensities is None else np.asarray(propensities, float)
        self.visits = None if visits is None else as_ids(visits, 2**63 - 1, "visit")
        self.observations = None if observations is None else np.asarray(observations)
        self.next_observations = (
            None if next_observations is None else np.asarray(next_observations)
        )
        self.terminated = None if terminated is None else _flags(terminated, "terminated flag")
        self.truncated = None if truncated is None else _flags(truncated, "truncated flag")

        for name in ("users", "rewards", "visits", "terminated", "truncated"):
            _require_shape(name, getattr(self, name), rows)
        _require_shape("propensities", self.propensities, self.slates.shape)
        _require_shape("item_ids", self.item_ids, (self.n_items,))
        _require_shape("user_ids", self.user_ids, (self.n_users,))
        if self.observations is None and self.next_observations is not None:
            raise ValueError("next_observations need observations")
        if self.observations is not None:
            for name in ("observations", "next_observations"):
                _require_shape(name, getattr(self, name), rows + self.observations.shape[1:])
        if not np.isfinite(self.rewards).all():
            raise ValueError(f"rewards must be finite, got {self.rewards.sum()} among them")
        if self.propensities is not None and len(self):
            for extreme in (self.propensities.min(), self.propensities.max()):
                if not 0 < extreme <= 1:
                    raise ValueError(f"propensities must be above 0 and at most 1, got {extreme}")

    @property
    def slate_size(self) -> int:
        return int(self.slates.shape[1])

    def histogram(self) -> Ids:
        """(k + 1,) counts of the slates with 0, 1, … k clicks."""
        return np.bincount(self.clicks.sum(axis=1), minlength=self.slate_size + 1)

    def __len__(self) -> int:
        return len(self.slates)

    def __getitem__(self, rows: slice | Ids | Bools) -> Self:
        """The logs of some rows, over the same items and users."""
        if not isinstance(rows, slice) and np.ndim(rows) != 1:
            raise TypeError(f"select rows by a slice, a mask or an array, got {rows!r}")
        columns: dict[str, Any] = {name: array[rows] for name, array in self._columns().items()}
        return type(self)(**columns, **self._catalogue())

    def over(self, n_items: int, n_users: int) -> Self:
        """The same rows in a catalogue of another size, and so without the source's ids."""
        columns: dict[str, Any] = self._columns()
        return type(self)(**columns, n_items=n_items, n_users=n_users)

    def __repr__(self) -> str:
        return (
            f"Logs({len(self):,} slates of {self.slate_size}, "
            f"n_items={self.n_items}, n_users={self.n_users})"
        )

    def save(self, path: PathLike) -> None:
        """Write a Parquet file, whole or not at all."""
        from slate_env.storage.parquet import write_table

        sizes = {"n_items": self.n_items, "n_users": self.n_users}
        ids = {"item_ids": self.item_ids, "user_ids": self.user_ids}
        texts = {name: array for name, array in ids.items() if array is not None}
        write_table(_FORMAT, path, sizes, self._columns(), texts)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a file that `save` wrote."""
        from slate_env.storage.parquet import read_table

        with _FORMAT.reading(path):
            return cls(**read_table(_FORMAT, path))

    def _columns(self) -> dict[str, Array]:
        return {name: getattr(self, name) for name in _COLUMNS if getattr(self, name) is not None}

    def _catalogue(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _CATALOGUE}


def _numbered(values: ArrayLike, count: int | None, limit: int, what: str) -> tuple[Ids, int]:
    """Checked ids and how many there may be, which by default is just enough."""
    if count is None:
        ids = as_ids(values, limit, f"{what} id")
        return ids, int(ids.max(initial=0)) + 1
    count = whole_number(f"n_{what}s", count, 1, limit)
    return as_ids(values, count, f"{what} id"), count


def _flags(values: ArrayLike, what: str) -> Bools:
    flags = np.asarray(values)
    return flags if flags.dtype == np.bool_ else as_ids(flags, 2, what) > 0


def _require_shape(name: str, array: Array | None, shape: tuple[int, ...]) -> None:
    if array is not None and array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, got {array.shape}")
