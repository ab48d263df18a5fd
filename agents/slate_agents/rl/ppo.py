"""Proximal policy optimisation, with a softmax over the catalogue for each position."""

from dataclasses import dataclass
from typing import Any

import stable_baselines3
from gymnasium import spaces
from gymnasium.vector import VectorEnv
from stable_baselines3.common.policies import ActorCriticPolicy, MultiInputActorCriticPolicy

from slate_agents.online import OnlineSettings
from slate_agents.problem import refuse_above
from slate_agents.rl.inputs import parts_of, require_plain_observations
from slate_agents.rl.sb3 import SB3Agent
from slate_agents.seeding import fresh_seed, seeded_globals
from slate_agents.settings import tunable
from slate_env.bridges.sb3 import SB3VecEnv
from slate_env.core.observations import Observations
from slate_env.numerics.arrays import Ids
from slate_env.numerics.checks import real_number, whole_number

_MOST_OUTPUTS = 500_000  # n_items × slate_size
_BLOCK = 2**22  # outputs at a time


class PPO(SB3Agent):
    """Stable-Baselines3's PPO, with its multi-input policy for a `Dict` observation."""

    @dataclass(frozen=True)
    class Settings(OnlineSettings):
        num_envs: int = 64
        rollout_steps: int = tunable(3, 2, 32, log=True)  # of each environment, for one update
        epochs: int = tunable(4, 1, 6)
        learning_rate: float = tunable(0.0047, 3e-4, 3e-2, log=True)
        clip_range: float = tunable(0.28, 0.05, 0.8, log=True)
        entropy: float = tunable(0.00046, 0.0, 0.02)  # the entropy bonus's coefficient
        discount: float = 0.0

        def __post_init__(self) -> None:
            super().__post_init__()
            whole_number("rollout_steps", self.rollout_steps, 2, 65_536)
            whole_number("epochs", self.epochs, 1)
            for name in ("learning_rate", "clip_range", "entropy", "discount"):
                real_number(name, getattr(self, name), 0, 1)

    @dataclass(frozen=True)
    class SessionSettings(Settings):
        num_envs: int = 32
        rollout_steps: int = tunable(64, 4, 64, log=True)
        epochs: int = tunable(3, 1, 6)
        learning_rate: float = tunable(0.0095, 3e-4, 3e-2, log=True)
        clip_range: float = tunable(0.38, 0.05, 0.8, log=True)
        entropy: float = tunable(0.014, 0.0, 0.02)
        discount: float = tunable(0.976, 0.8, 1.0)

    settings: Settings
    policy: ActorCriticPolicy

    def setup(self) -> None:
        problem = self.problem
        require_plain_observations(problem, "ppo", dicts=True)
        what = "ppo has an output for each item at each position"
        refuse_above(_MOST_OUTPUTS, problem.n_items * problem.slate_size, what, "Use wolpertinger")
        space = problem.observation_space
        kind: type[ActorCriticPolicy] = ActorCriticPolicy
        if isinstance(space, spaces.Dict):
            space, kind = spaces.Dict(parts_of(space)), MultiInputActorCriticPolicy
        with seeded_globals(fresh_seed(self.rng)):
            policy = kind(space, problem.action_space, lambda _: 0.0)
        self.policy = policy.to(self.device)

    def learn(self, envs: VectorEnv[Any, Any, Any]) -> None:
        settings, budget = self.settings, self.steps_of(envs) * envs.num_envs
        rollout = settings.rollout_steps * envs.num_envs

        def build() -> stable_baselines3.PPO:
            bridge = SB3VecEnv(envs)
            bridge.observation_space = self.policy.observation_space  # with its parts' order
            return stable_baselines3.PPO(
                type(self.policy),
                bridge,
                learning_rate=settings.learning_rate,
                n_steps=settings.rollout_steps,
                batch_size=rollout,
                n_epochs=settings.epochs,
                gamma=settings.discount,
                clip_range=settings.clip_range,
                ent_coef=settings.entropy,
                device=self.device,
            )

        def report(*_: Any) -> bool:
            self.progress(algorithm.num_timesteps, budget)
            # Stop in a rollout that would pass the budget. One that ends on it gets its update.
            return algorithm.num_timesteps < budget or not budget % rollout

        with self.training(build) as algorithm:
            if budget:
                algorithm.learn(budget, report, log_interval=None)  # type: ignore[arg-type]

    def act(self, observations: Observations) -> Ids:
        problem, inputs = self.problem, self.policy.features_dim
        rows = _BLOCK // (problem.n_items * problem.slate_size + inputs) + 1
        return self.act_in_blocks(
            observations, lambda batch: self.policy.predict(batch, deterministic=True)[0], rows
        )
