"""What agents that learn by acting share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from numpy.typing import ArrayLike

from slate_agents.agent import Agent
from slate_agents.baselines.random import Random
from slate_agents.seeding import fresh_seed
from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Array, Ids
from slate_env.numerics.checks import whole_number
from slate_env.numerics.counting import renumber


@dataclass(frozen=True)
class OnlineSettings:
    num_envs: int = 16  # users who are served at once, before any of their answers is known

    def __post_init__(self) -> None:
        whole_number("num_envs", self.num_envs, 1, 65_536)


class OnlineAgent(Agent):
    """A second `learn` goes on from what the first one learned."""

    def steps_of(self, envs: VectorEnv[Any, Any, Any]) -> int:
        """How many steps of these environments the budget holds."""
        if self.problem.budget is None:
            raise ValueError("learn needs a budget: Problem.from_world(world, budget=…)")
        native = not isinstance(envs.unwrapped, SyncVectorEnv | AsyncVectorEnv)
        if not native or envs.metadata.get("autoreset_mode") is not AutoresetMode.SAME_STEP:
            raise ValueError(
                "learn needs what gym.make_vec gives by default: a native batch with SAME_STEP"
            )
        return self.problem.budget // envs.num_envs

    def rounds(self, envs: VectorEnv[Any, Any, Any]) -> Iterator[int]:
        """Counts those steps from 1, and reports each as progress."""
        steps = self.steps_of(envs)
        for step in range(1, steps + 1):
            yield step
            self.progress(step * envs.num_envs, steps * envs.num_envs)

    def play_at_random(self, envs: VectorEnv[Any, Any, Any], steps: int) -> Logs:
        """The rows of each step stand together, in the order of the environments."""
        policy, rows = Random(self.problem, seed=fresh_seed(self.rng)), []
        seen, _ = envs.reset()
        for _ in range(steps):
            following, rewards, terminated, _, info = envs.step(slates := policy.act(seen))
            rows.append(
                (slates, info["clicks"], rewards, seen, outcomes(following, info), terminated)
            )
            seen = following
        slates, clicks, rewards, seen, after, ends = map(np.concatenate, zip(*rows, strict=True))
        users, sizes = None if self.problem.has_sessions else seen, self.problem
        return Logs(
            slates,
            clicks,
            rewards,
            users,
            observations=seen,
            next_observations=after,
            terminated=ends,
            n_items=sizes.n_items,
            n_users=sizes.n_users,
        )

    def act_in_blocks(
        self, observations: ArrayLike, choose: Callable[[Array], Ids], rows: int
    ) -> Ids:
        """For a `choose` with no chance in it, which is then asked once for each user."""
        problem, seen, numbers = self.problem, self.problem.observations(observations), None
        if not problem.has_sessions:
            seen, numbers = renumber(seen, problem.n_users)
        slates = np.empty((len(seen), problem.slate_size), np.int64)
        for start in range(0, len(seen), rows):
            slates[start : start + rows] = choose(seen[start : start + rows])
        return slates if numbers is None else slates[numbers]


def outcomes(observations: Array, info: dict[str, Any]) -> Array:
    """What each slate led to. Where an episode ended, the step's observation is of a new one."""
    if "final_obs" not in info:
        return observations
    found: Array = np.where(info["_final_obs"], info["final_obs"].T, observations.T).T
    return found
