"""After Sunehag et al. (2015): TD3 proposes a vector, or proto-action, for each position.

Its critic then picks among the items that are nearest to each.
"""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from gymnasium.vector import VectorEnv
from numpy.typing import ArrayLike
from stable_baselines3 import TD3
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.td3.policies import TD3Policy
from torch import Tensor
from torch.nn.functional import normalize

from slate_agents.nn.embeddings import borrow_model
from slate_agents.online import OnlineSettings
from slate_agents.rl.inputs import require_plain_observations
from slate_agents.rl.sb3 import OffPolicyAgent, add_transitions
from slate_agents.seeding import fresh_seed, seeded_globals
from slate_agents.settings import tunable
from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Array, Ids
from slate_env.numerics.checks import real_number, whole_number
from slate_env.response.paper import ITEM_DIMENSIONS
from slate_env.search.retrieval import Retrieval, directions

_TAU = 0.04  # of the soft target update. It is far above the usual, as updates are few
_BLOCK = 512  # users at a time


class Wolpertinger(OffPolicyAgent):
    """Without item features, it fits embeddings to random slates, for a tenth of the budget."""

    @dataclass(frozen=True)
    class Settings(OnlineSettings):
        num_envs: int = 32  # also the number of interactions for each update
        hidden: int = tunable(192, 32, 192, log=True)
        learning_rate: float = tunable(0.0039, 1e-4, 1e-2, log=True)
        noise: float = tunable(0.22, 0.02, 1.0, log=True)  # on proto-actions; falls to 0
        neighbours: int = tunable(9, 1, 20, log=True)  # that the critic chooses among
        batch_size: int = 128
        discount: float = 0.0
        embedding_steps: int = 1500

        def __post_init__(self) -> None:
            super().__post_init__()
            for name in ("hidden", "neighbours", "batch_size", "embedding_steps"):
                whole_number(name, getattr(self, name), 1, 65_536)
            for name in ("learning_rate", "noise", "discount"):
                real_number(name, getattr(self, name), 0, 1)

    @dataclass(frozen=True)
    class SessionSettings(Settings):
        hidden: int = tunable(90, 32, 192, log=True)
        learning_rate: float = tunable(0.007, 1e-4, 1e-2, log=True)
        noise: float = tunable(1.0, 0.02, 1.0, log=True)
        neighbours: int = tunable(8, 1, 12, log=True)
        discount: float = tunable(0.987, 0.8, 1.0)

    settings: Settings
    policy: TD3Policy
    items: Array  # (n, d) unit vectors
    transient = ("retrieval",)

    def setup(self) -> None:
        require_plain_observations(self.problem, "wolpertinger")
        features, k = self.problem.item_features, self.problem.slate_size
        self.width = ITEM_DIMENSIONS if features is None else int(features.shape[1])
        box = spaces.Box(-1, 1, (k * self.width,), np.float32)
        with seeded_globals(fresh_seed(self.rng)):
            policy = _Policy(self.problem.observation_space, box, lambda _: 0.0, **self._networks())
        self.policy = policy.to(self.device)

    @functools.cached_property
    def retrieval(self) -> Retrieval:
        return Retrieval(self.items)

    def learn(self, envs: VectorEnv[Any, Any, Any]) -> None:
        settings, features = self.settings, self.problem.item_features
        steps = self.steps_of(envs)
        warm_up = max(steps // (10 if features is None and not self.trained else 100), 1)
        logs = self.play_at_random(envs, warm_up)
        if not self.trained:
            if features is None:
                features = borrow_model(self, logs, settings.embedding_steps).weights["items"]
            self.items = directions(features.astype(np.float32))
        options = {"tau": _TAU, "policy_kwargs": self._networks()}
        with self.training(lambda: self.build(TD3, envs, **options)) as algorithm:
            self._add_logs(algorithm, logs)
            self.train(algorithm, envs, warm_up)

    def explore(self, observations: Array, remaining: float) -> tuple[Ids, Array]:
        """The critic learns from the vectors of the items that were shown."""
        slates = self.choose(observations, self.settings.noise * remaining)
        return slates, self.items[slates]

    def act(self, observations: ArrayLike) -> Ids:
        if not hasattr(self, "items"):
            raise RuntimeError("call learn(envs) before act")
        return self.act_in_blocks(observations, lambda batch: self.choose(batch, 0), _BLOCK)

    @torch.no_grad()
    def choose(self, observations: Array, noise: float) -> Ids:
        """(B, k) slates. Each position in turn takes the neighbour with the highest Q-value."""
        k, width, critic = self.problem.slate_size, self.width, self.policy.critic
        inputs = torch.tensor(observations, device=self.device)
        vectors = directions(self.policy.actor(inputs).numpy(force=True).reshape(-1, k, width))
        if noise:
            vectors += noise * self.rng.standard_normal(vectors.shape, np.float32)
        near = self.retrieval.near(
            vectors, self.settings.neighbours, self.problem.candidates, observations
        )
        slates, count = near[:, :, 0].copy(), near.shape[2]
        # The critic's first layer is linear, so only the position that changes goes through it.
        first, *rest = critic.q_networks[0].children()
        features = critic.extract_features(inputs, critic.features_extractor)
        weights = first.get_parameter("weight")
        from_user, from_slate = torch.split(weights, [features.shape[1], k * width], dim=1)
        from_slate = from_slate.T.reshape(k, width, -1)
        neighbours = torch.tensor(self.items[near], device=self.device)
        total = torch.einsum("bkd,kdh->bh", neighbours[:, :, 0], from_slate)
        total += features @ from_user.T + first.get_parameter("bias")
        rows = np.arange(len(observations))
        for position in range(k if count > 1 else 0):
            changes = neighbours[:, position] - neighbours[:, position, :1]
            layer = totals = total[:, None] + changes @ from_slate[position]
            for module in rest:
                layer = module(layer)
            values = layer[..., 0].numpy(force=True)
            if self.problem.repeats == "ignore":
                above = (near[:, position, :, None] == slates[:, None, :position]).any(axis=2)
                values[above] = -np.inf
            best = values.argmax(axis=1)
            slates[:, position], total = near[rows, position, best], totals[rows, best]
        return slates

    def _add_logs(self, algorithm: OffPolicyAlgorithm, logs: Logs) -> None:
        assert logs.observations is not None and logs.next_observations is not None
        assert logs.terminated is not None
        for start in range(0, len(logs), algorithm.n_envs):
            rows = slice(start, start + algorithm.n_envs)
            before, after = logs.observations[rows], logs.next_observations[rows]
            actions, rewards = self.items[logs.slates[rows]], logs.rewards[rows]
            add_transitions(algorithm, before, after, actions, rewards, logs.terminated[rows])

    def _networks(self) -> dict[str, Any]:
        return {"net_arch": [self.settings.hidden] * 2, "width": self.width}


class _Policy(TD3Policy):
    """Its proto-actions have unit length, like the item vectors that the critic is trained on."""

    def __init__(self, *arguments: Any, width: int, **options: Any) -> None:
        super().__init__(*arguments, **options)

        def to_unit(_: Any, __: Any, vectors: Tensor) -> Tensor:
            return normalize(vectors.view(len(vectors), -1, width), dim=2).flatten(1)

        for actor in (self.actor, self.actor_target):
            actor.mu[-1] = torch.nn.Identity()  # in place of the tanh, which would saturate
            actor.mu.register_forward_hook(to_unit)
