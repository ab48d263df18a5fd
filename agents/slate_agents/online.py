"""What agents that learn by acting share."""

from collections.abc import Iterator
from dataclasses import dataclass

from slate_agents.agent import Agent
from slate_env.checks import whole_number


@dataclass(frozen=True)
class OnlineSettings:
    num_envs: int = 16  # users who are served at once, before any of their answers is known

    def __post_init__(self) -> None:
        whole_number("num_envs", self.num_envs, 1, 65_536)


class OnlineAgent(Agent):
    settings: OnlineSettings

    @property
    def num_envs(self) -> int:  # type: ignore[override]
        return self.settings.num_envs

    def steps_of(self, num_envs: int) -> int:
        """How many steps of that many environments the budget holds."""
        if self.problem.budget is None:
            raise ValueError("learn needs a budget: Problem.from_world(world, budget=…)")
        return self.problem.budget // num_envs

    def rounds(self, num_envs: int) -> Iterator[int]:
        """Counts those steps from 1, and reports each as progress."""
        steps = self.steps_of(num_envs)
        for step in range(1, steps + 1):
            yield step
            self.progress(step * num_envs, steps * num_envs)
