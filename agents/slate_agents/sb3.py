"""What the agents on Stable-Baselines3 share."""

from collections.abc import Callable
from typing import Any, TypeVar

from gymnasium.vector import VectorEnv
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.policies import BasePolicy

from slate_agents.generators import fresh_seed, seeded_globals
from slate_agents.online import OnlineAgent
from slate_env.bridges.sb3 import SB3VecEnv

T = TypeVar("T", bound=OffPolicyAlgorithm)


class SB3Agent(OnlineAgent):
    """`setup` builds `policy`, which `train` puts in the algorithm's hands."""

    policy: BasePolicy
    trained = False

    def train(self, build: Callable[[], BaseAlgorithm], steps: int, done_before: int = 0) -> None:
        """For this many interactions. The library draws from the global generators."""
        with seeded_globals(fresh_seed(self.rng)):
            algorithm = build()
            if self.trained:
                algorithm.policy.load_state_dict(self.policy.state_dict())
            self.policy, self.trained = algorithm.policy, True
            algorithm.set_logger(Logger(None, []))
            # The library would finish a rollout past the budget, and learns nothing from a cut one.
            rollout = algorithm.n_envs * getattr(algorithm, "n_steps", 1)

            def report(*_: Any) -> bool:
                self.progress(done_before + algorithm.num_timesteps, done_before + steps)
                return algorithm.num_timesteps < steps or not steps % rollout

            if steps:
                algorithm.learn(steps, report, log_interval=None)  # type: ignore[arg-type]

    def off_policy(self, kind: type[T], envs: VectorEnv[Any, Any, Any], **options: Any) -> T:
        """An algorithm that sends slates to `envs`, and learns in the policy's own action space."""
        bridge, settings = SB3VecEnv(envs), self.settings
        bridge.action_space = self.policy.action_space
        options |= {"learning_rate": settings.learning_rate, "batch_size": settings.batch_size}
        options |= {"gamma": settings.discount, "device": self.device, "learning_starts": 0}
        size = max(self.steps_of(envs), 1) * envs.num_envs
        return kind(type(self.policy), bridge, buffer_size=size, **options)
