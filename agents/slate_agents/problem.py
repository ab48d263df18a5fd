"""All that an agent is told about its task."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from slate_env.core.candidates import Candidates
from slate_env.core.observations import Observations, joined, n_places, space_of
from slate_env.core.world import OneStepWorld, Repeats, World, checked_sizes
from slate_env.logs.limits import refuse_partial_or_requests, repeats_of
from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Array, Floats, Ids
from slate_env.numerics.checks import amounts
from slate_env.numerics.ids import as_ids


class UnsuitableError(ValueError):
    """An agent's refusal of a problem. The harness shows it without a traceback."""


class TooLargeError(UnsuitableError):
    """A refusal because of a size."""


def refuse_above(limit: int, size: int, what: str, advice: str) -> None:
    if size > limit:
        raise TooLargeError(f"{what}: {size:,} here, and its limit is {limit:,}. {advice}")


@dataclass(frozen=True, eq=False)
class Problem:
    """The public facts of a task. They hold neither the world nor its seed."""

    n_items: int
    slate_size: int
    n_users: int = 1
    repeats: Repeats = "allow"  # with "ignore", only an item's first place can get a response
    budget: int | None = None  # logged slates, or interactions
    item_features: Array | None = None  # (n, d)
    prices: Floats | None = None  # (n,)
    candidates: Candidates | None = None  # candidates[user]: the items that can get a response
    session_space: spaces.Space[Any] | None = None  # of observations, in a session
    request_space: spaces.Space[Any] | None = None  # of observations, where each is a new request

    def __post_init__(self) -> None:
        checked_sizes(self.n_items, self.slate_size, self.n_users, self.repeats)
        if self.candidates is not None:
            self.candidates.checked(self.n_items, self.n_users)
        if self.prices is not None:
            if (prices := amounts("price", self.prices, 1)).shape != (self.n_items,):
                raise ValueError(f"prices needs one for each item, got shape {prices.shape}")
            vars(self)["prices"] = prices
        if self.item_features is not None:
            vars(self)["item_features"] = features = np.asarray(self.item_features)
            if features.ndim != 2 or len(features) != self.n_items or not features.size:
                raise ValueError(f"item_features needs a row for each item, got {features.shape}")
            if not np.isfinite(features).all():
                raise ValueError("item_features must be finite, got a NaN or an infinity")

    @classmethod
    def from_world(cls, world: World, budget: int | None = None) -> Self:
        sizes = world.n_items, world.slate_size, world.n_users
        public = world.item_features, world.prices, world.candidates
        space = None if isinstance(world, OneStepWorld) else world.observation_space()
        observed = (None, space) if world.one_step else (space, None)
        return cls(*sizes, world.repeats, budget, *public, *observed)

    @classmethod
    def from_logs(cls, logs: Logs, repeats: Repeats | None = None) -> Self:
        """By default, `repeats` is "ignore" unless repeats are usual in the logs and shown to pay.

        For logs of episodes or of requests, the observations' space holds those logged.
        """
        session_space = request_space = None
        if logs.next_observations is not None:
            seen = joined([logs.observations, logs.next_observations])
            session_space = space_of(seen, logs.n_items)
        elif isinstance(logs.observations, dict):
            request_space = space_of(logs.observations, logs.n_items)
        return cls(
            *(logs.n_items, logs.slate_size, logs.n_users, repeats or repeats_of(logs), len(logs)),
            item_features=logs.item_features,
            session_space=session_space,
            request_space=request_space,
        )

    @functools.cached_property
    def n_places(self) -> int:
        """What a position chooses from: the items, or each observation's "candidates"."""
        return n_places(self.observation_space, self.n_items)

    @functools.cached_property
    def action_space(self) -> "spaces.MultiDiscrete[np.int64]":
        return spaces.MultiDiscrete([self.n_places] * self.slate_size)

    @functools.cached_property
    def observation_space(self) -> spaces.Space[Any]:
        given = self.request_space if self.session_space is None else self.session_space
        return spaces.Discrete(self.n_users) if given is None else given

    @property
    def has_sessions(self) -> bool:
        return self.session_space is not None

    @property
    def sees_ids(self) -> bool:
        """Whether an observation is a user's id, and nothing else."""
        return self.session_space is None and self.request_space is None

    def observations(self, observations: Any) -> Observations:
        """A checked batch of them."""
        if self.sees_ids:
            return self.users(observations)
        if not isinstance(space := self.observation_space, spaces.Dict):
            return _checked(observations, space, "observations")
        if not isinstance(observations, Mapping) or space.keys() - observations.keys():
            raise ValueError(f"act takes a dict of {', '.join(space.keys())}")
        batch = {name: _checked(observations[name], own, name) for name, own in space.items()}
        if len(lengths := {len(part) for part in batch.values()}) > 1:
            raise ValueError(f"each part needs a row for each request, got {sorted(lengths)} rows")
        return batch

    def users(self, observations: ArrayLike) -> Ids:
        """A batch of observations as checked (B,) user ids."""
        self.require_ids()
        users = as_ids(observations, self.n_users, "user id")
        if users.ndim != 1:
            raise ValueError(f"act takes a batch of user ids, of shape (B,), got {users.shape}")
        return users

    def require_ids(self) -> None:
        if not self.sees_ids:
            what = "a session" if self.has_sessions else "a request"
            raise UnsuitableError(
                f"this agent tells users by their ids, which {what} does not show"
            )

    def conform(self, logs: Logs, *, requests: bool = False) -> Logs:
        """The same logs over this problem's items and users, or a ValueError if they do not fit.

        Only an agent that says `requests` gets logs with candidates, or with unshown positions.
        """
        if not requests:
            try:
                refuse_partial_or_requests(logs)
            except ValueError as error:
                raise UnsuitableError(str(error)) from None
        if not len(logs) or logs.slate_size != self.slate_size:
            raise ValueError(f"expected one or more slates of {self.slate_size}, got {logs}")
        if (logs.n_items, logs.n_users) == (self.n_items, self.n_users):
            return logs
        return logs.over(self.n_items, self.n_users)


def _checked(values: ArrayLike, space: spaces.Space[Any], name: str) -> Array:
    batch = np.asarray(values, space.dtype)
    if batch.shape[1:] != space.shape or not batch.ndim or not np.isfinite(batch).all():
        raise ValueError(
            f"act takes a batch of finite {name} of shape {space.shape}, got shape {batch.shape}"
        )
    low, high = -np.inf, np.inf
    if isinstance(space, spaces.MultiDiscrete):
        low, high = space.start, space.start + space.nvec - 1  # type: ignore[assignment]
    elif isinstance(space, spaces.Discrete):
        low, high = space.start, space.start + space.n - 1
    elif name == "candidates" and isinstance(space, spaces.Box):
        low, high = space.low, space.high  # type: ignore[assignment]
    if ((batch < low) | (batch > high)).any():
        raise ValueError(f"an observation is outside {space}")
    return batch
