"""What agents that learn by acting share."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv

from slate_agents.agent import Agent
from slate_agents.baselines.random import Random
from slate_agents.seeding import fresh_seed
from slate_env.core.observations import Observations, batch_size, take
from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Ids
from slate_env.numerics.checks import whole_number
from slate_env.numerics.counting import renumber
from slate_env.policies.collect import columns_of
from slate_env.policies.policy import PolicyLike
from slate_env.policies.rollout import Transition, rollout
from slate_env.policies.users import Arrivals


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

    def interact(self, envs: VectorEnv[Any, Any, Any], policy: PolicyLike) -> Iterator[Transition]:
        """Spend the budget on a policy's slates. Learn from each transition before the next.

        Each step is then reported as progress.
        """
        steps = self.steps_of(envs)
        users = Arrivals(envs, steps, fresh_seed(copy.deepcopy(self.rng)))
        for step, transition in enumerate(rollout(users, policy), 1):
            yield transition
            self.progress(step * envs.num_envs, steps * envs.num_envs)

    def play_at_random(self, envs: VectorEnv[Any, Any, Any], steps: int) -> Logs:
        """The rows of each step stand together, in the order of the environments."""
        problem, policy = self.problem, Random(self.problem, seed=fresh_seed(self.rng))
        columns = columns_of(list(rollout(Arrivals(envs, steps), policy)))
        del columns["visits"]
        users = columns["observations"] if problem.sees_ids else None
        return Logs(**columns, users=users, n_items=problem.n_items, n_users=problem.n_users)

    def act_in_blocks(
        self, observations: Observations, choose: Callable[[Observations], Ids], rows: int
    ) -> Ids:
        """For a deterministic `choose`, which is then asked once for each different user id."""
        problem, seen, numbers = self.problem, self.problem.observations(observations), None
        if problem.sees_ids:
            seen, numbers = renumber(seen, problem.n_users)
        slates = np.empty((batch_size(seen), problem.slate_size), np.int64)
        for start in range(0, len(slates), rows):
            slates[start : start + rows] = choose(take(seen, slice(start, start + rows)))
        return slates if numbers is None else slates[numbers]
