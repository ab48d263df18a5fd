"""The evaluator of worlds in which a slate is a whole episode."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from slate_agents import Agent
from slate_agents.baselines.oracle import Oracle
from slate_bench.evaluation.evaluator import Evaluator, Metrics, References, Timed, count_distinct
from slate_env import OneStepWorld, Optimum, World, streams
from slate_env.core.observations import items_at
from slate_env.numerics.arrays import Array, Floats, Ids
from slate_env.policies.policy import PolicyLike
from slate_env.policies.rollout import Transition
from slate_env.response.model import ResponseModel
from slate_env.worlds.response import ResponseWorld

_BATCH = 10_000  # observations in one call of `act`
_SEARCHED_USERS = 200  # in a fitted world with more, only the first arrivals' optima are searched


class OneStepEvaluator(Evaluator):
    """The score is the mean expected reward of the agent's slates."""

    def __init__(self, world: World, seed: int, n_slates: int, key: str | None = None) -> None:
        super().__init__(world, key)
        self._streams = streams.for_purpose(seed, "scoring", n_slates)

    @functools.cached_property
    def users(self) -> Ids:
        """Those who arrive to be scored, in a world that knows them by id."""
        return self.world.start(self._streams.copy())

    def evaluate(self, agent: Agent, n_slates: int | None = None) -> Metrics:
        timed = Timed(agent)
        steps = [
            (items_at(step.actions, step.observations), step.feedback.rewards)
            for step in self._in_batches(timed, n_slates)
        ]
        slates, values = map(np.concatenate, zip(*steps, strict=True))
        hashed, model_score = streams.hashes(slates), None
        model = getattr(agent, "response_model", None)
        if isinstance(model, ResponseModel) and isinstance(self.world, OneStepWorld):
            # The model is slow, so it answers once for each different pair of slate and user.
            users = self.users[:n_slates]
            _, rows, counts = np.unique(hashed + users.view(np.uint64), True, return_counts=True)
            by_model = ResponseWorld(model).expected_reward(slates[rows], users[rows])
            model_score = float(np.average(by_model, weights=counts))
        score, count = float(values.mean()), count_distinct(hashed)
        return Metrics(score, model_score, count, timed.seconds_per_slate, values)

    def references(self, metrics: Metrics | None = None) -> References:
        """With too many users to search for, the optimum is the score plus a sample's regret.

        Users differ far more in their optima than in that regret.
        """
        world: Any = self.world
        uniform = self._mean_reward(self._uniform)
        if not world.has_oracle():
            return References(uniform)
        if not isinstance(world, OneStepWorld):
            return References(uniform, self._once(lambda: self._mean_reward(world.best_slates)))
        if metrics and isinstance(world, ResponseWorld) and self._samples_users:
            sample = world.optimum_for(self.users[:_SEARCHED_USERS]).rewards
            regret = float((sample - metrics.values[: len(sample)]).mean())
            return References(uniform, metrics.score + regret)
        return References(
            uniform, float(self._optimum.rewards[self.users].mean()), self._optimum.exact
        )

    def reveal(self, oracle: Oracle) -> None:
        by_id = isinstance(self.world, OneStepWorld) and self.world.has_oracle()
        oracle.see(self.world, self._optimum if by_id else None)

    def best_rewards(self, states: Array, optimum: float) -> Floats:
        """Each of these users' optimum. Where that is too costly, their mean stands for each."""
        world: Any = self.world
        if self._samples_users or not len(states):
            return np.full(len(states), optimum)
        if isinstance(world, OneStepWorld):
            return self._optimum.rewards[states]
        batches = map(world.observe, np.split(states, range(_BATCH, len(states), _BATCH)))
        return np.concatenate([world.expected_reward(world.best_slates(b), b) for b in batches])

    @functools.cached_property
    def _optimum(self) -> Optimum:
        assert isinstance(self.world, OneStepWorld)
        return self._once(self.world.optimum)

    @property
    def _samples_users(self) -> bool:
        return isinstance(self.world, ResponseWorld) and self.world.n_users > _SEARCHED_USERS

    def _in_batches(self, policy: PolicyLike, n_slates: int | None = None) -> Iterator[Transition]:
        chosen = self._streams[:n_slates]
        for start in range(0, len(chosen), _BATCH):
            yield from self._play(policy, chosen[start : start + _BATCH], oracle=False)

    def _mean_reward(self, policy: PolicyLike) -> float:
        return float(np.concatenate([t.feedback.rewards for t in self._in_batches(policy)]).mean())
