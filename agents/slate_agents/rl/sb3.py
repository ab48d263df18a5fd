"""What the agents on Stable-Baselines3 share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
from gymnasium.vector import VectorEnv
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.policies import BasePolicy

from slate_agents.online import OnlineAgent
from slate_agents.seeding import fresh_seed, seeded_globals
from slate_env.bridges.sb3 import SB3VecEnv
from slate_env.numerics.arrays import Array, Ids
from slate_env.policies.rollout import rollout
from slate_env.policies.users import Arrivals

T = TypeVar("T", bound=BaseAlgorithm)


class SB3Agent(OnlineAgent):
    """`setup` builds an untrained `policy`, and `training` replaces it with the algorithm's."""

    policy: BasePolicy
    trained = False

    @contextmanager
    def training(self, build: Callable[[], T]) -> Iterator[T]:
        """A new algorithm with the weights learned so far, under seeded global generators."""
        with seeded_globals(fresh_seed(self.rng)):
            algorithm = build()
            if self.trained:
                algorithm.policy.load_state_dict(self.policy.state_dict())
            self.policy, self.trained = algorithm.policy, True
            algorithm.set_logger(Logger(None, []))
            yield algorithm


class OffPolicyAgent(SB3Agent):
    """An actor-critic with continuous actions, which a subclass maps to slates."""

    def explore(self, observations: Array, remaining: float) -> tuple[Ids, Array]:
        """The behaviour policy: (B, k) slates, and the continuous actions to store for them.

        `remaining` is the share of training that is left.
        """
        raise NotImplementedError

    def build(
        self, kind: type[OffPolicyAlgorithm], envs: VectorEnv[Any, Any, Any], **options: Any
    ) -> OffPolicyAlgorithm:
        bridge, settings = SB3VecEnv(envs), self.settings
        bridge.action_space = self.policy.action_space
        options |= {"learning_rate": settings.learning_rate, "gamma": settings.discount}
        size = max(self.steps_of(envs), 1) * envs.num_envs
        return kind(type(self.policy), bridge, buffer_size=size, device=self.device, **options)

    def train(
        self, algorithm: OffPolicyAlgorithm, envs: VectorEnv[Any, Any, Any], first_step: int
    ) -> None:
        """Act from this step to the end of the budget, with one update after each step.

        Stable-Baselines3's own loop cannot store an action other than the one that it sent.
        Unlike `interact`, this starts after a warm-up, and reports each step before its update.
        """
        num_envs, last_step = envs.num_envs, self.steps_of(envs)
        if (steps := last_step - first_step) <= 0:
            return
        step, actions = 0, np.empty(0)

        def behaviour(observations: Array) -> Ids:
            nonlocal actions
            self.policy.set_training_mode(False)
            slates, actions = self.explore(observations, 1 - step / steps)
            return slates

        for _, observations, _, _, feedback in rollout(Arrivals(envs, steps), behaviour):
            step += 1
            self.progress((first_step + step) * num_envs, last_step * num_envs)
            next_observations, rewards = feedback.next_observations, feedback.rewards
            add_transitions(
                algorithm, observations, next_observations, actions, rewards, feedback.terminated
            )
            algorithm.train(gradient_steps=1, batch_size=self.settings.batch_size)


def add_transitions(
    algorithm: OffPolicyAlgorithm,
    observations: Array,
    next_observations: Array,
    actions: Array,
    rewards: Array,
    terminated: Array,
) -> None:
    """Add one step of all environments to the replay buffer."""
    assert algorithm.replay_buffer
    infos: list[dict[str, Any]] = [{}] * len(observations)
    algorithm.replay_buffer.add(
        observations, next_observations, actions, rewards, terminated, infos
    )
