"""The judge: an agent's slates, valued by the true world."""

import time
from typing import NamedTuple

import numpy as np

from slate_agents import Agent
from slate_bench.errors import AgentError
from slate_env import OneStepWorld, Optimum, streams
from slate_env.arrays import Floats, Ids
from slate_env.candidates import uniform_slates
from slate_env.ids import as_slates
from slate_env.response.model import ResponseModel
from slate_env.worlds.response import ResponseWorld

_BATCH = 10_000  # observations in one call of `act`
_SEARCHED_USERS = 200  # in a fitted world with more, only the first arrivals' optima are searched
_OPTIMA: dict[str, Optimum] = {}


class Verdict(NamedTuple):
    score: float
    model_score: float | None  # by the response model that the paper's agents fit
    distinct_slates: int
    seconds_per_slate: float
    values: Floats  # of each slate


class Judge:
    """Holds the users who arrive to be scored. They are the same for every agent of a seed."""

    def __init__(
        self, world: OneStepWorld, seed: int, n_slates: int, key: str | None = None
    ) -> None:
        self.world, self._world_key = world, key
        self._streams = streams.for_purpose(seed, "scoring", n_slates)
        self.users: Ids = world.start(self._streams)
        # A 64-bit hash of each slate sorts far faster than the slates do.
        self._multipliers = streams.from_seed(1, world.slate_size) | np.uint64(1)

    def verdict(self, agent: Agent, n_slates: int | None = None) -> Verdict:
        users = self.users[:n_slates]
        start = time.perf_counter()
        batches = np.split(users, range(_BATCH, len(users), _BATCH))
        slates = np.concatenate([self._ask(agent, batch) for batch in batches])
        seconds = time.perf_counter() - start
        values = self.world.expected_reward(slates, users)
        hashes = slates.view(np.uint64) @ self._multipliers
        distinct = 1 + int(np.count_nonzero(np.diff(np.sort(hashes))))
        model_score = None
        if isinstance(model := getattr(agent, "response_model", None), ResponseModel):
            # The model is slow, so it answers once for each different pair of slate and user.
            _, rows, counts = np.unique(hashes + users.view(np.uint64), True, return_counts=True)
            by_model = ResponseWorld(model).expected_reward(slates[rows], users[rows])
            model_score = float(np.average(by_model, weights=counts))
        return Verdict(float(values.mean()), model_score, distinct, seconds / len(users), values)

    def best(self) -> Optimum:
        """Searched once in a process for each key."""
        if self._world_key is None:
            return self.world.optimum()
        if self._world_key not in _OPTIMA:
            _OPTIMA[self._world_key] = self.world.optimum()
        return _OPTIMA[self._world_key]

    @property
    def _samples_users(self) -> bool:
        return isinstance(self.world, ResponseWorld) and self.world.n_users > _SEARCHED_USERS

    def optimum(self, verdict: Verdict) -> tuple[float, bool]:
        """The best score there is, and whether that is certain.

        With too many users to search for, it is the agent's score plus its regret on a sample.
        Users differ far more in their optima than in that regret.
        """
        if isinstance(self.world, ResponseWorld) and self._samples_users:
            sample = self.world.optimum_for(self.users[:_SEARCHED_USERS]).rewards
            return verdict.score + float((sample - verdict.values[: len(sample)]).mean()), False
        return self.whole_optimum()

    def whole_optimum(self) -> tuple[float, bool]:
        best = self.best()
        return float(best.rewards[self.users].mean()), best.exact

    def best_rewards(self, users: Ids, optimum: float) -> Floats:
        """Each user's optimum. Where that is too costly to find, their mean stands for each."""
        return np.full(len(users), optimum) if self._samples_users else self.best().rewards[users]

    def uniform_score(self) -> float:
        world, own = self.world, self._streams.copy()
        slates, _ = uniform_slates(
            own, self.users, world.n_items, world.slate_size, world.candidates
        )
        return float(world.expected_reward(slates, self.users).mean())

    def _ask(self, agent: Agent, users: Ids) -> Ids:
        agent.reset(np.ones(len(users), np.bool_))
        answer = agent.act(users.copy())
        try:
            shape = len(users), self.world.slate_size
            return as_slates(answer, self.world.n_items, shape).copy()  # it may reuse its array
        except (ValueError, TypeError, RuntimeError) as error:
            raise AgentError(f"act returned an invalid slate: {error}") from None
