"""The judge of one-step worlds: an agent's slates, valued by the truth."""

import numpy as np

from slate_agents import Agent
from slate_bench.evaluation import clock
from slate_bench.evaluation.episodes import SessionJudge
from slate_bench.evaluation.evaluator import References, Verdict, ask, distinct, once
from slate_env import OneStepWorld, Optimum, streams
from slate_env.core.candidates import uniform_slates
from slate_env.numerics.arrays import Floats, Ids
from slate_env.response.model import ResponseModel
from slate_env.streams import hashes
from slate_env.worlds.response import ResponseWorld
from slate_env.worlds.session import SessionWorld

_BATCH = 10_000  # observations in one call of `act`
_SEARCHED_USERS = 200  # in a fitted world with more, only the first arrivals' optima are searched


class Judge:
    """Holds the users who arrive to be scored. They are the same for every agent of a seed."""

    def __init__(
        self, world: OneStepWorld, seed: int, n_slates: int, key: str | None = None
    ) -> None:
        self.world, self._world_key = world, key
        self._streams = streams.for_purpose(seed, "scoring", n_slates)
        self.users: Ids = world.start(self._streams)

    def verdict(self, agent: Agent, n_slates: int | None = None) -> Verdict:
        users = self.users[:n_slates]
        start = clock.now()
        batches = np.split(users, range(_BATCH, len(users), _BATCH))
        slates = np.concatenate([ask(agent, self.world, batch) for batch in batches])
        seconds = clock.now() - start
        values = self.world.expected_reward(slates, users)
        count = distinct(hashed := hashes(slates))
        model_score = None
        if isinstance(model := getattr(agent, "response_model", None), ResponseModel):
            # The model is slow, so it answers once for each different pair of slate and user.
            _, rows, counts = np.unique(hashed + users.view(np.uint64), True, return_counts=True)
            by_model = ResponseWorld(model).expected_reward(slates[rows], users[rows])
            model_score = float(np.average(by_model, weights=counts))
        return Verdict(float(values.mean()), model_score, count, seconds / len(users), values)

    def best(self) -> Optimum:
        return once(self._world_key, self.world.optimum)

    @property
    def _samples_users(self) -> bool:
        return isinstance(self.world, ResponseWorld) and self.world.n_users > _SEARCHED_USERS

    def references(self, verdict: Verdict | None = None) -> References:
        """With too many users to search for, the optimum is the score plus a sample's regret.

        Users differ far more in their optima than in that regret.
        """
        world, users = self.world, self.users
        sizes = world.n_items, world.slate_size
        slates, _ = uniform_slates(self._streams.copy(), users, *sizes, world.candidates)
        uniform = float(world.expected_reward(slates, users).mean())
        if verdict and isinstance(world, ResponseWorld) and self._samples_users:
            sample = world.optimum_for(users[:_SEARCHED_USERS]).rewards
            regret = float((sample - verdict.values[: len(sample)]).mean())
            return References(uniform, verdict.score + regret, False)
        best = self.best()
        return References(uniform, float(best.rewards[users].mean()), best.exact)

    def best_rewards(self, users: Ids, optimum: float) -> Floats:
        """Each user's optimum. Where that is too costly to find, their mean stands for each."""
        return np.full(len(users), optimum) if self._samples_users else self.best().rewards[users]


def judge_of(
    world: OneStepWorld | SessionWorld, seed: int, n_slates: int, key: str | None = None
) -> Judge | SessionJudge:
    if isinstance(world, SessionWorld):
        return SessionJudge(world, seed, n_slates, key)
    return Judge(world, seed, n_slates, key)
