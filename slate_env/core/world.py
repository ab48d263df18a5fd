"""What a world must offer to the environments, the logs and the benchmark."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from slate_env import streams as random
from slate_env.core.candidates import Candidates
from slate_env.core.observations import Observations, n_places
from slate_env.numerics.arrays import Array, Bools, Floats, Ids
from slate_env.numerics.checks import one_of, whole_number
from slate_env.numerics.ids import as_ids
from slate_env.streams import Streams

MAX_ITEMS = 10_000_000
MAX_SLATE_SIZE = 256
MAX_USERS = 10_000_000
MAX_BATCH_NUMBERS = 100_000_000  # users at once × `row_size`

Repeats: TypeAlias = Literal["allow", "ignore"]
# Clicks (B, k), rewards (B,), next states, terminated, truncated. One bool stands for all rows.
# A dict of further (B, k) feedback may follow.
Step: TypeAlias = tuple[
    Bools, Floats, Array, Bools | bool, Bools | bool, *tuple[dict[str, Array], ...]
]


@dataclass(frozen=True)
class Optimum:
    """The best slate found for each user."""

    slates: Ids  # (n_users, k)
    rewards: Floats  # (n_users,)
    exact: bool  # True when no better slate can exist


def checked_sizes(
    n_items: int, slate_size: int, n_users: int, repeats: Repeats
) -> tuple[int, int, int, Repeats]:
    return (
        whole_number("n_items", n_items, 1, MAX_ITEMS),
        whole_number("slate_size", slate_size, 1, MAX_SLATE_SIZE),
        whole_number("n_users", n_users, 1, MAX_USERS),
        one_of("repeats", repeats, ("allow", "ignore")),
    )


class World(ABC):
    """Users who answer slates, in batches. A world is fixed by its arguments and holds no state.

    A batch of states is any array with one row per user. All randomness comes from `streams`, which
    has one stream per row.

    Two methods are optional. With `expected_reward(actions, states)`, the benchmark scores agents
    with less noise. With `best_slates(states)`, the world has an oracle.
    """

    one_step: ClassVar[bool] = False  # whether a slate is a whole episode, and changes no user
    signals: tuple[str, ...] = ()  # the names of the further feedback that `_step` gives
    max_steps: int = 1  # in an episode; the world itself truncates there
    item_ids: Array | None = None  # a fitted world's own id for each item number
    user_ids: Array | None = None  # the same for users
    candidates: Candidates | None = None  # each user's items, where others get no response
    item_features: Array | None = None  # (n, d), where agents may know them
    prices: Floats | None = None  # (n,), where a response pays the item's price

    def __init__(
        self, n_items: int, slate_size: int, n_users: int = 1, repeats: Repeats = "allow"
    ) -> None:
        checked = checked_sizes(n_items, slate_size, n_users, repeats)
        self.n_items, self.slate_size, self.n_users, self.repeats = checked

    @classmethod
    def has_oracle(cls) -> bool:
        """Whether it can name the best slate, or in a session the best for one step."""
        return hasattr(cls, "best_slates")

    @property
    def n_places(self) -> int:
        """What a position chooses from: the items, or each observation's "candidates"."""
        return n_places(self.observation_space(), self.n_items)

    def action_space(self) -> "spaces.MultiDiscrete[np.int64]":
        return spaces.MultiDiscrete([self.n_places] * self.slate_size)

    @abstractmethod
    def observation_space(self) -> spaces.Space[Any]:
        """The space of one user's observation."""

    @abstractmethod
    def start(self, streams: Streams) -> Array:
        """The states of newly arrived users."""

    @abstractmethod
    def observe(self, states: Array) -> Observations:
        """What an agent sees of each state: an array or a dict of them, which may be views."""

    def full_view(self, states: Array) -> Observations:
        """What `expected_reward` and `best_slates` take: requests, or in a session the states."""
        return self.observe(states) if self.one_step else states

    def row_size(self) -> int:
        """The numbers in one user's slate, and in their state where that is more than an id."""
        states = self.start(random.from_seed(0))
        fields = [states[name] for name in states.dtype.names or ()] or [states] * (states.ndim > 1)
        return self.slate_size + sum(field.size for field in fields)

    def reward_range(self) -> tuple[float, float]:
        """The least and the most that one slate can pay. Reports keep their intervals within it."""
        return -math.inf, math.inf

    def gauges(self, state: Array) -> dict[str, Floats]:
        """What a rendering shows of one state: named rows of levels from 0 to 1."""
        return {}

    @abstractmethod
    def _step(self, states: Array, slates: Ids, streams: Streams) -> Step:
        """Show each user a checked action. `states` must stay as it is."""


class OneStepWorld(World):
    """A world whose state is the user's id, and whose episode is one slate.

    A subclass writes `_click_probs`. By default, positions are then clicked independently and each
    click pays 1.
    """

    one_step = True

    @classmethod
    def has_oracle(cls) -> bool:
        return cls.optimum is not OneStepWorld.optimum

    @abstractmethod
    def _click_probs(self, slates: Ids, users: Ids) -> Floats:
        """(B, k) probabilities for checked (B, k) slates and (B,) users, honouring `repeats`."""

    def click_probs(self, slates: ArrayLike, users: ArrayLike | None = None) -> Floats:
        """The (B, k) click probabilities of (B, k) slates. `users` is (B,), or one id for all."""
        slates = as_ids(slates, self.n_items, "item id")
        if slates.ndim != 2 or slates.shape[1] != self.slate_size:
            shape, hint = f"(B, {self.slate_size})", ": pass one as [slate]" * (slates.ndim == 1)
            raise ValueError(f"slates must have shape {shape}, got {slates.shape}{hint}")
        if users is None and self.n_users > 1:
            raise ValueError(f"this world has {self.n_users:,} users: pass users=, one per slate")
        users = as_ids(0 if users is None else users, self.n_users, "user id")
        if users.shape not in ((), (len(slates),)):
            raise ValueError(f"users must have shape ({len(slates)},), got {users.shape}")
        return self._click_probs(slates, np.full(len(slates), users))

    def expected_reward(self, slates: ArrayLike, users: ArrayLike | None = None) -> Floats:
        """The (B,) mean rewards of (B, k) slates."""
        rewards: Floats = self.click_probs(slates, users).sum(axis=1)
        return rewards

    def reward_range(self) -> tuple[float, float]:
        counts_clicks = type(self).expected_reward is OneStepWorld.expected_reward
        return (0, self.slate_size) if counts_clicks else super().reward_range()

    def optimum(self) -> Optimum:
        """The best slate for each user."""
        raise NotImplementedError(f"{type(self).__name__} does not know its optimum")

    def _all_users(self) -> Ids:
        """For `optimum`, which gives each of them a slate."""
        most = MAX_BATCH_NUMBERS // self.slate_size
        return np.arange(whole_number("for optimum(), n_users", self.n_users, 1, most))

    def observation_space(self) -> spaces.Space[Any]:
        return spaces.Discrete(self.n_users)

    def start(self, streams: Streams) -> Array:
        if self.n_users == 1:
            return np.zeros(len(streams), np.int64)
        return random.integers(streams, self.n_users, 1).ravel()

    def observe(self, states: Array) -> Array:
        return states

    def _step(self, states: Array, slates: Ids, streams: Streams) -> Step:
        clicks = random.uniforms(streams, self.slate_size) < self._click_probs(slates, states)
        return clicks, clicks.sum(axis=1, dtype=np.float64), states, True, False
