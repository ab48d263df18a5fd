"""All that an agent is told about its task."""

import functools
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from slate_env.core.candidates import Candidates
from slate_env.core.world import OneStepWorld, Repeats, World, checked_sizes
from slate_env.logs.limits import repeats_of
from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Array, Floats, Ids
from slate_env.numerics.checks import amounts
from slate_env.numerics.ids import as_ids


class TooLargeError(ValueError):
    """An agent's refusal of a problem. The harness shows it without a traceback."""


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
        return cls(*sizes, world.repeats, budget, *public, space)

    @classmethod
    def from_logs(cls, logs: Logs, repeats: Repeats | None = None) -> Self:
        """By default, `repeats` is "ignore" unless repeats are usual in the logs and shown to pay.

        For logs of episodes, the observations' space is one that holds those logged.
        """
        space: spaces.Space[Any] | None = None
        if logs.observations is not None and logs.next_observations is not None:
            seen = np.concatenate([logs.observations, logs.next_observations])
            space = spaces.Box(-np.inf, np.inf, seen.shape[1:])
            if seen.dtype.kind == "i":
                space = spaces.MultiDiscrete(seen.max(axis=0, initial=1) + 1)
        sizes = logs.n_items, logs.slate_size, logs.n_users
        return cls(*sizes, repeats or repeats_of(logs), len(logs), session_space=space)

    @functools.cached_property
    def action_space(self) -> "spaces.MultiDiscrete[np.int64]":
        return spaces.MultiDiscrete([self.n_items] * self.slate_size)

    @functools.cached_property
    def observation_space(self) -> spaces.Space[Any]:
        return spaces.Discrete(self.n_users) if self.session_space is None else self.session_space

    @property
    def has_sessions(self) -> bool:
        return self.session_space is not None

    def observations(self, observations: ArrayLike) -> Array:
        """A checked batch of them."""
        if not self.has_sessions:
            return self.users(observations)
        space = self.observation_space
        batch = np.asarray(observations, space.dtype)
        if batch.shape[1:] != space.shape or not np.isfinite(batch).all():
            raise ValueError(
                f"act takes a batch of finite observations of shape {space.shape}, "
                f"got shape {batch.shape}"
            )
        if isinstance(space, spaces.MultiDiscrete) and ((batch < 0) | (batch >= space.nvec)).any():
            raise ValueError(f"an observation is outside {space}")
        return batch

    def users(self, observations: ArrayLike) -> Ids:
        """A batch of observations as checked (B,) user ids."""
        if self.has_sessions:
            raise ValueError("this agent tells users by their ids, which a session does not show")
        users = as_ids(observations, self.n_users, "user id")
        if users.ndim != 1:
            raise ValueError(f"act takes a batch of user ids, of shape (B,), got {users.shape}")
        return users

    def conform(self, logs: Logs) -> Logs:
        """The same logs over this problem's items and users, or a ValueError if they do not fit."""
        if not len(logs) or logs.slate_size != self.slate_size:
            raise ValueError(f"expected one or more slates of {self.slate_size}, got {logs}")
        if (logs.n_items, logs.n_users) == (self.n_items, self.n_users):
            return logs
        return logs.over(self.n_items, self.n_users)
