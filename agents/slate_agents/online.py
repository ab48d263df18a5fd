"""What agents that learn by acting share."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv

from slate_agents.agent import Agent
from slate_env.checks import whole_number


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
