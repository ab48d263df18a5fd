"""The judge: an agent's slates, valued by the true world."""

import time
from typing import NamedTuple

import numpy as np

from slate_agents import Agent
from slate_agents.baselines import Oracle
from slate_bench.errors import AgentError
from slate_env import OneStepWorld, Optimum, World, streams
from slate_env.arrays import Array, Floats, Ids
from slate_env.candidates import uniform_slates
from slate_env.episodes import Turn, play, uniformly
from slate_env.ids import as_slates
from slate_env.response.model import ResponseModel
from slate_env.worlds.response import ResponseWorld
from slate_env.worlds.session import SessionWorld

_BATCH = 10_000  # observations in one call of `act`
_SEARCHED_USERS = 200  # in a fitted world with more, only the first arrivals' optima are searched
_EPISODE = 50  # slates that one scored episode stands for
_FEWEST_EPISODES = 100  # at a point of a learning curve
_OPTIMA: dict[str, Optimum] = {}
_SESSIONS: "dict[str, References]" = {}


class Verdict(NamedTuple):
    score: float
    model_score: float | None  # by the response model that the paper's agents fit
    distinct_slates: int
    seconds_per_slate: float
    values: Floats  # of each slate, in a one-step world


class References(NamedTuple):
    """What a score stands between."""

    uniform: float
    optimum: float | None
    optimum_exact: bool
    myopic: float | None = None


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
        start = time.perf_counter()
        batches = np.split(users, range(_BATCH, len(users), _BATCH))
        slates = np.concatenate([_ask(agent, self.world, batch) for batch in batches])
        seconds = time.perf_counter() - start
        values = self.world.expected_reward(slates, users)
        distinct = _distinct(hashes := _hashes(slates))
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


class SessionJudge:
    """Plays whole episodes, with the same users and the same luck for every agent of a seed."""

    def __init__(
        self, world: SessionWorld, seed: int, n_slates: int, key: str | None = None
    ) -> None:
        self.world, self._world_key = world, key and f"{key} {n_slates}"
        self._streams = streams.for_purpose(seed, "scoring", max(n_slates // _EPISODE, 1))

    def verdict(self, agent: Agent, n_slates: int | None = None) -> Verdict:
        """An agent may remember its rows, so it is asked for those that have ended too."""
        world, seconds, asked = self.world, 0.0, 0
        own = self._streams[: n_slates and max(n_slates // _EPISODE, _FEWEST_EPISODES)]

        def choose(states: Array, rows: Ids) -> tuple[Ids, None]:
            nonlocal seconds, asked
            start = time.perf_counter()
            slates = _ask(
                agent,
                world,
                states if type(agent) is Oracle else world.observe(states),
                new=not asked,
            )
            seconds, asked = seconds + time.perf_counter() - start, asked + len(states)
            return slates[rows], None

        turns = list(play(world, own.copy(), choose))
        slates, score = np.concatenate([turn.slates for turn in turns]), self._return(turns)
        return Verdict(score, None, _distinct(_hashes(slates)), seconds / asked, np.empty(0))

    def references(self, verdict: Verdict | None = None) -> References:
        """Played once in a process for each key."""
        if self._world_key is None:
            return self._references()
        if self._world_key not in _SESSIONS:
            _SESSIONS[self._world_key] = self._references()
        return _SESSIONS[self._world_key]

    def _references(self) -> References:
        world, own = self.world, self._streams.copy()
        uniform = self._return(list(play(world, own, uniformly(world, own))))
        myopic = play(
            world, self._streams.copy(), lambda s, rows: (world.best_slates(s[rows]), None)
        )
        return References(uniform, None, False, self._return(list(myopic)))

    def _return(self, turns: list[Turn]) -> float:
        """Expected clicks stand for the clicks, which gives the same mean with less noise."""
        total = sum(self.world.expected_reward(turn.slates, turn.states).sum() for turn in turns)
        return float(total / len(turns[0].rows))


def judge_of(
    world: OneStepWorld | SessionWorld, seed: int, n_slates: int, key: str | None = None
) -> Judge | SessionJudge:
    if isinstance(world, SessionWorld):
        return SessionJudge(world, seed, n_slates, key)
    return Judge(world, seed, n_slates, key)


def _ask(agent: Agent, world: World, observations: Array, new: bool = True) -> Ids:
    agent.reset(np.full(len(observations), new))
    answer = agent.act(observations.copy())
    try:
        shape = len(observations), world.slate_size
        return as_slates(answer, world.n_items, shape).copy()  # it may reuse its array
    except (ValueError, TypeError, RuntimeError) as error:
        raise AgentError(f"act returned an invalid slate: {error}") from None


def _hashes(slates: Ids) -> Array:
    """They sort far faster than the slates do."""
    return slates.view(np.uint64) @ (streams.from_seed(1, slates.shape[1]) | np.uint64(1))


def _distinct(hashes: Array) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(hashes))))
