"""The environments that an online agent gets. They count its budget, and hide the world."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import ArrayLike

from slate_agents import Agent, Problem
from slate_bench.errors import AgentError
from slate_env import World, streams
from slate_env.core.observations import Observations, copied
from slate_env.envs.vector import SlateVectorEnv
from slate_env.numerics.arrays import Array, Floats
from slate_env.numerics.checks import whole_number

_BLOCK = 4096  # interactions that the world values at a time
_POINTS = 20  # on the regret curve evenly, and as many evenly in the logarithm


class BudgetSpent(BaseException):
    """Ends `learn`. It is no `Exception`, so that an agent's own handlers let it pass."""


class MeteredEnvs(VectorEnv[Any, Any, Any]):
    """`remaining` is the number of interactions left. A step that needs more ends `learn`.

    The harness chooses who arrives, so `reset` takes no seed.
    """

    def __init__(
        self,
        like: SlateVectorEnv,
        problem: Problem,
        reset: Callable[[Any], Array],
        play: Callable[[Any], Any],
    ) -> None:
        self.problem, self.remaining = problem, problem.budget or 0
        self.num_envs, self.metadata = like.num_envs, like.metadata
        self.single_action_space, self.action_space = like.single_action_space, like.action_space
        self.single_observation_space = like.single_observation_space
        self.observation_space = like.observation_space
        self._reset, self._play = reset, play

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        return self._reset(options), {}

    def step(self, actions: ArrayLike) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        users, rewards, terminated, truncated, info = self._play(actions)
        self.remaining -= self.num_envs
        return users, rewards, terminated, truncated, info


class Meter:
    """Plays an agent's slates, and keeps their true values where the agent cannot see them."""

    def __init__(self, world: World, problem: Problem, seed: int) -> None:
        self._world, self._problem, self._budget = world, problem, problem.budget or 0
        self._seed = int(streams.for_purpose(seed, "arrivals")[0]) >> 2
        self._values: list[Floats] = [np.empty(0)]
        self._served: list[Array] = []
        self._pending: list[tuple[Array, Array]] = []
        self.spent = 0

    def run(self, agent: Agent) -> None:
        """Let it learn, until it returns or its budget is spent."""
        with suppress(BudgetSpent):
            agent.learn(self.envs(agent.num_envs))

    def envs(self, num_envs: int) -> MeteredEnvs:
        try:
            whole_number("num_envs", num_envs, 1, self._budget)
        except ValueError as error:
            raise AgentError(str(error)) from None
        self._envs = SlateVectorEnv(lambda: self._world, num_envs)
        self._envs.reset(seed=self._seed)
        for number, space in enumerate((self._envs.action_space, self._envs.single_action_space)):
            space.seed(int(streams.for_purpose(self._seed, "samples", 2)[number]))
        return MeteredEnvs(self._envs, self._problem, self._reset, self._play)

    def served(self) -> Array:
        """The states of the users who were served, in order."""
        self._settle()
        return np.concatenate(self._served) if self._served else np.empty(0)

    def mean_reward(self, final_score: float) -> float:
        """Over the whole budget, of which the final policy plays what is left."""
        self._settle()
        rest = (self._budget - self.spent) * final_score
        return float((np.concatenate(self._values).sum() + rest) / self._budget)

    def regret_curve(self, best_rewards: Floats, final_regret: float) -> dict[str, list[float]]:
        """Cumulative regret, given the optimum for each of `served`, and the final policy's."""
        self._settle()
        rest = np.full(self._budget - self.spent, final_regret)
        totals = np.append(best_rewards - np.concatenate(self._values), rest).cumsum()
        evenly = (
            np.linspace(0, self._budget, _POINTS + 1)[1:],
            np.geomspace(1, self._budget, _POINTS),
        )
        marks = np.unique(np.concatenate(evenly).round().clip(1).astype(np.int64))
        return {
            "interactions": marks.astype(float).tolist(),
            "regret": totals[marks - 1].round(4).tolist(),
        }

    def _reset(self, options: Any) -> Observations:
        """New sessions. Where regret counts, the waiting users stay, so none can be sent away."""
        if not self._world.one_step:
            self._envs.reset(options=options)
        return copied(self._world.observe(self._envs.states))

    def _play(self, actions: ArrayLike) -> Any:
        if self.spent + self._envs.num_envs > self._budget:
            raise BudgetSpent
        states = self._envs.states.copy()
        step = self._envs.step(actions)
        if self._world.one_step and not hasattr(self._world, "expected_reward"):
            self._values.append(step[1].copy())
        elif self._world.one_step:
            self._pending.append((np.array(actions, np.int64), states))
        self.spent += self._envs.num_envs
        if len(self._pending) * self._envs.num_envs >= _BLOCK:
            self._settle()
        return step

    def _settle(self) -> None:
        if self._pending:
            world: Any = self._world
            actions, states = map(np.concatenate, zip(*self._pending, strict=True))
            self._values.append(world.expected_reward(actions, world.full_view(states)))
            self._served.append(states)
            self._pending = []
