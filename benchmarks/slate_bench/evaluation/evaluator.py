"""What every evaluator measures, and how it asks an agent."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from slate_agents import Agent
from slate_agents.baselines.oracle import Oracle
from slate_bench.errors import AgentError
from slate_bench.evaluation import clock
from slate_bench.results.record import Scores
from slate_env import Policy, World
from slate_env.core.observations import Observations, batch_size
from slate_env.numerics.arrays import Array, Bools, Floats
from slate_env.policies.policy import PolicyLike
from slate_env.policies.rollout import InvalidActionError, Transition, rollout
from slate_env.policies.uniform import Uniform
from slate_env.policies.users import Episodes
from slate_env.streams import Streams

T = TypeVar("T")
_FOUND: dict[str, Any] = {}


class Metrics(NamedTuple):
    score: float
    model_score: float | None  # by the response model that the paper's agents fit
    distinct_slates: int
    seconds_per_slate: float
    values: Floats  # of each slate, in a one-step world


class References(NamedTuple):
    """What a score stands between."""

    uniform: float
    optimum: float | None = None
    optimum_exact: bool = False
    myopic: float | None = None


class Evaluator(ABC):
    """Every agent of a seed meets the same users, with the same random numbers.

    Searches of worlds with the same `key` are done once in a process.
    """

    def __init__(self, world: World, key: str | None = None) -> None:
        self.world, self._key = world, key
        self._uniform = Uniform(world.n_items, world.slate_size, world.candidates)

    @abstractmethod
    def evaluate(self, agent: Agent, n_slates: int | None = None) -> Metrics:
        """On all of its users, or for a learning curve on about this many slates."""

    @abstractmethod
    def references(self, metrics: Metrics | None = None) -> References: ...

    def scores(self, agent: Agent) -> Scores:
        metrics = self.evaluate(agent)
        low, high = (bound * self.world.max_steps for bound in self.world.reward_range())
        return Scores(
            score=metrics.score,
            **self.references(metrics)._asdict(),
            distinct_slates=metrics.distinct_slates,
            seconds_per_slate=float(f"{metrics.seconds_per_slate:.3g}"),
            model_score=metrics.model_score,
            # An episode may also end after one slate.
            bounds=(
                _known(min(low, low / self.world.max_steps)),
                _known(max(high, high / self.world.max_steps)),
            ),
        )

    def reveal(self, oracle: Oracle) -> None:
        oracle.see(self.world)

    def _play(self, policy: PolicyLike, streams: Streams, oracle: bool) -> Iterator[Transition]:
        """With expected rewards in place of drawn ones, where the world knows them."""
        users = Episodes(self.world, streams.copy(), expected=True, reveal_states=oracle)
        try:
            yield from rollout(users, policy)
        except InvalidActionError as error:
            raise AgentError(f"act returned an invalid slate: {error}") from None

    def _once(self, search: Callable[[], T]) -> T:
        if self._key is None:
            return search()
        if self._key not in _FOUND:
            _FOUND[self._key] = search()
        found: T = _FOUND[self._key]
        return found


class Timed(Policy):
    """An agent, with the time that it takes to act."""

    def __init__(self, agent: Agent) -> None:
        self._agent, self._seconds, self._slates = agent, 0.0, 0
        self.is_oracle = type(agent) is Oracle

    def reset(self, mask: Bools) -> None:
        self._agent.reset(mask)

    def act(self, observations: Observations) -> Any:
        start = clock.now()
        actions = self._agent.act(observations)
        self._seconds += clock.now() - start
        self._slates += batch_size(observations)
        return actions

    @property
    def seconds_per_slate(self) -> float:
        return self._seconds / self._slates


def count_distinct(hashes: Array) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(hashes))))


def _known(bound: float) -> float | None:
    return bound if math.isfinite(bound) else None
