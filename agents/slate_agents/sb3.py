"""What the agents on Stable-Baselines3 share."""

from collections.abc import Callable
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.policies import BasePolicy

from slate_agents.generators import seeded_globals
from slate_agents.online import OnlineAgent


class SB3Agent(OnlineAgent):
    """`setup` builds `policy`, which `train` puts in the algorithm's hands."""

    policy: BasePolicy

    def train(self, build: Callable[[], BaseAlgorithm], steps: int, done_before: int = 0) -> None:
        """For this many interactions. The library draws from the global generators."""
        with seeded_globals(self.fresh_seed()):
            algorithm = build()
            self.policy = algorithm.policy
            algorithm.set_logger(Logger(None, []))

            def report(*_: Any) -> bool:
                self.progress(done_before + algorithm.num_timesteps, done_before + steps)
                return algorithm.num_timesteps < steps

            if steps:
                algorithm.learn(steps, report, log_interval=None)  # type: ignore[arg-type]

    def fresh_seed(self) -> int:
        return int(self.rng.integers(2**32))
