"""Logged slates and the feedback on them."""

from collections.abc import Mapping
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from slate_env.core.observations import NO_ITEM, Observations, candidates_of, each, take
from slate_env.core.world import MAX_ITEMS, MAX_USERS
from slate_env.logs import columns as check
from slate_env.numerics.arrays import Array, Bools, Floats, Ids
from slate_env.numerics.ids import as_ids, as_texts, ids_or_numbers, places_among
from slate_env.storage.files import Format, PathLike

# Version 1 had no episodes. 2 had no requests, and kept the source's ids in the footer.
_FORMAT = Format("logs", 3, "import-slates, import-sessions or Logs.save")
_COLUMNS = (
    *("slates", "clicks", "rewards", "users", "shown", "signals", "propensities", "visits"),
    *("times", "observations", "next_observations", "terminated", "truncated"),
)
_TABLES = ("item_ids", "user_ids", "item_features")  # with a row for each item or user


class Numbering(Protocol):
    """What a model, a world and logs all say of their items and users."""

    @property
    def n_items(self) -> int: ...
    @property
    def n_users(self) -> int: ...
    @property
    def item_ids(self) -> Array | None: ...
    @property
    def user_ids(self) -> Array | None: ...


class Logs:
    """N slates of up to k items, a row each.

    Attributes:
        slates: (N, k) item numbers.
        clicks: (N, k) booleans.
        rewards: (N,). By default, the number of clicks.
        users: (N,) user numbers. By default, all 0.
        shown: (N, k) booleans, by default all true. Where a position was empty or not logged, the
            given item and propensity are ignored, and stored as 0 and 1.
        signals: A dict of further (N, k) feedback, such as purchases. By default, empty.
        actions: (N, k) places in the observations' "candidates", or with none the item numbers.
        propensities: (N, k), or None. The logging policy's probability of showing that item at
            that position, given the items above it. A row's product is that of the whole slate.
        visits: (N,) numbers, or None. Rows with the same one come from one visit, or episode.
        times: (N,) numbers, or None. Dates are stored as seconds since 1970.
        observations: (N, ...) or a dict of such arrays. None where the policy saw only `users`.
        next_observations, terminated, truncated: What followed each slate of an episode, or None.
        item_features: (n_items, d), or None.
        item_ids: (n_items,), or None. The source's own id of each item number, as text.
        user_ids: (n_users,), or None. The same for users.
        n_items: The catalogue's size. By default, just enough for the slates and candidates.
        n_users: The number of users. By default, just enough for `users`.
    """

    def __init__(
        self,
        slates: ArrayLike,
        clicks: ArrayLike,
        rewards: ArrayLike | None = None,
        users: ArrayLike | None = None,
        *,
        shown: ArrayLike | None = None,
        signals: Mapping[str, ArrayLike] | None = None,
        propensities: ArrayLike | None = None,
        visits: ArrayLike | None = None,
        times: ArrayLike | None = None,
        observations: Observations | None = None,
        next_observations: Observations | None = None,
        terminated: ArrayLike | None = None,
        truncated: ArrayLike | None = None,
        item_features: ArrayLike | None = None,
        item_ids: ArrayLike | None = None,
        user_ids: ArrayLike | None = None,
        n_items: int | None = None,
        n_users: int | None = None,
    ) -> None:
        self.item_ids, self.user_ids = as_texts(item_ids), as_texts(user_ids)
        self.item_features = (
            None if item_features is None else check.finite("item_features", item_features)
        )
        if n_users is None and self.user_ids is not None:
            n_users = len(self.user_ids)
        for table in (self.item_ids, self.item_features):
            n_items = len(table) if n_items is None and table is not None else n_items

        mask = None if shown is None else check.flags(shown, "shown flag")
        if mask is not None:
            check.require_shape("shown", mask, np.shape(slates))
            slates = np.where(mask, slates, 0)
        self.slates, self.n_items = check.numbered(slates, n_items, MAX_ITEMS, "item")
        if self.slates.ndim != 2 or not self.slates.shape[1]:
            raise ValueError(f"slates must have shape (N, k), got {self.slates.shape}")
        self.shown: Bools = np.broadcast_to(True, self.slates.shape) if mask is None else mask
        self.all_shown = mask is None or bool(mask.all())
        self.clicks = check.flags(clicks, "click")
        check.require_shape("clicks", self.clicks, self.slates.shape)

        users = np.zeros(len(self), np.int64) if users is None else users
        self.users, self.n_users = check.numbered(users, n_users, MAX_USERS, "user")
        self.rewards: Floats = np.asarray(self.clicks.sum(1) if rewards is None else rewards, float)
        self.signals = {name: check.finite(name, x) for name, x in (signals or {}).items()}
        self.propensities = None if propensities is None else np.asarray(propensities, float)
        self.visits = None if visits is None else as_ids(visits, 2**63 - 1, "visit")
        self.times = None if times is None else check.seconds(times)
        self.observations = check.as_observations(observations)
        self.next_observations = check.as_observations(next_observations)
        self.terminated = None if terminated is None else check.flags(terminated, "terminated flag")
        self.truncated = None if truncated is None else check.flags(truncated, "truncated flag")

        self.actions = self.slates
        if (offered := candidates_of(self.observations)) is not None:
            offered = check.checked_candidates(offered, len(self), n_items or MAX_ITEMS)
            self.observations["candidates"] = offered
            self.n_items = max(self.n_items, int(offered.max(initial=0)) + 1)
            self.actions = check.places_of(self.slates, self.shown, offered)
        self._check_shapes()
        self._check_values()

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
        columns = {name: take(column, rows) for name, column in self._named(_COLUMNS).items()}
        return type(self)(**columns, **self._named((*_TABLES, "n_items", "n_users")))

    def over(self, n_items: int, n_users: int) -> Self:
        """The same rows in a catalogue of another size, without the source's ids and features."""
        return type(self)(**self._named(_COLUMNS), n_items=n_items, n_users=n_users)

    def changed(self, **arguments: Any) -> Self:
        """The same rows, with these arguments of `Logs` in place of their own."""
        return type(self)(**self._named((*_COLUMNS, *_TABLES, "n_items", "n_users")) | arguments)

    def align(self, other: Numbering) -> Self:
        """The same rows, with items and users numbered as a model, a world or other logs do.

        They are matched by the source's ids, or where there are none by number. A logged item or
        user that `other` lacks raises a ValueError. Item features stay if they cover its items.
        """
        ours = {"item": (self.item_ids, self.n_items), "user": (self.user_ids, self.n_users)}
        theirs = {"item": (other.item_ids, other.n_items), "user": (other.user_ids, other.n_users)}
        ids = {what: ids_or_numbers(*own) for what, own in ours.items()}
        new = {what: places_among(ids[what], ids_or_numbers(*theirs[what])) for what in ids}

        def renumbered(numbers: Ids, what: str = "item") -> Ids:
            found = np.where(numbers == NO_ITEM, NO_ITEM, new[what][numbers])
            if (lacking := numbers[(found < 0) & (numbers != NO_ITEM)]).size:
                raise ValueError(
                    f"the logs have the {what} {ids[what][lacking[0]]!r}, which the "
                    f"{type(other).__name__} lacks"
                )
            return found

        columns = self._named(_COLUMNS)
        columns["slates"] = renumbered(np.where(self.shown, self.slates, NO_ITEM))
        columns["users"] = renumbered(self.users, "user")
        for name in ("observations", "next_observations"):
            if (offered := candidates_of(columns.get(name))) is not None:
                columns[name] = columns[name] | {"candidates": renumbered(offered)}
        if self.item_features is not None:
            rows = places_among(ids_or_numbers(*theirs["item"]), ids["item"])
            columns["item_features"] = self.item_features[rows] if rows.min() >= 0 else None
        names = ("item_ids", "user_ids", "n_items", "n_users")
        return type(self)(**columns, **{name: getattr(other, name) for name in names})

    def __repr__(self) -> str:
        return (
            f"Logs({len(self):,} slates of {'' if self.all_shown else 'up to '}{self.slate_size}, "
            f"n_items={self.n_items}, n_users={self.n_users})"
        )

    def save(self, path: PathLike) -> None:
        """Write a Parquet file, whole or not at all."""
        from slate_env.storage.parquet import write_table

        columns: dict[str, Array] = {}
        for name, column in self._named(_COLUMNS).items():
            is_dict = isinstance(column, dict)
            columns |= {f"{name}.{k}": a for k, a in column.items()} if is_dict else {name: column}
        sizes = self._named(("n_items", "n_users"))
        write_table(_FORMAT, path, sizes, columns, self._named(_TABLES))

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a file that `save` wrote."""
        from slate_env.storage.parquet import read_table

        with _FORMAT.reading(path):
            arguments: dict[str, Any] = {}
            for column, values in read_table(_FORMAT, path).items():
                name, dot, key = column.partition(".")
                arguments[name] = arguments.get(name, {}) | {key: values} if dot else values
            return cls(**arguments)

    def _named(self, names: tuple[str, ...]) -> dict[str, Any]:
        """Those of these attributes that do not have their defaults."""
        values = {name: getattr(self, name) for name in names}
        if self.all_shown:
            values.pop("shown", None)
        return {name: value for name, value in values.items() if value is not None}

    def _check_shapes(self) -> None:
        rows = (len(self),)
        for name in ("users", "rewards", "visits", "times", "terminated", "truncated"):
            check.require_shape(name, getattr(self, name), rows)
        for name, array in {"propensities": self.propensities, **self.signals}.items():
            check.require_shape(name, array, self.slates.shape)
        check.require_shape("item_ids", self.item_ids, (self.n_items,))
        check.require_shape("user_ids", self.user_ids, (self.n_users,))
        if (features := self.item_features) is not None:
            check.require_shape("item_features", features, (self.n_items, *features.shape[-1:]))
        if self.observations is None:
            if self.next_observations is not None:
                raise ValueError("next_observations need observations")
            return
        each(
            lambda a: check.require_shape("observations", a, rows + a.shape[1:]), self.observations
        )
        shapes = [each(np.shape, batch) for batch in (self.observations, self.next_observations)]
        if self.next_observations is not None and shapes[0] != shapes[1]:
            raise ValueError("next_observations must have shape {}, got {}".format(*shapes))

    def _check_values(self) -> None:
        check.finite("rewards", self.rewards)
        if not self.all_shown:
            if (unseen := np.argwhere(self.clicks & ~self.shown)).size:
                raise ValueError(
                    "slate {} has a click at {}, which was not shown".format(*unseen[0])
                )
            if self.propensities is not None:
                self.propensities = np.where(self.shown, self.propensities, 1.0)
        if self.propensities is not None and len(self):
            # A uniform policy's are one number, broadcast.
            stored = (
                self.propensities[:1] if not self.propensities.strides[0] else self.propensities
            )
            for extreme in (stored.min(), stored.max()):
                if not 0 < extreme <= 1:
                    raise ValueError(f"propensities must be above 0 and at most 1, got {extreme}")
