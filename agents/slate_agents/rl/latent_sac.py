"""After Deffayet et al. (2023): SAC acts in the latent space of a List-CVAE."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from gymnasium.vector import VectorEnv
from numpy.typing import ArrayLike
from stable_baselines3 import SAC
from stable_baselines3.sac.policies import SACPolicy

from slate_agents.generative.list_cvae import ListCVAE
from slate_agents.online import OnlineSettings
from slate_agents.rl.inputs import require_plain_observations
from slate_agents.rl.sb3 import OffPolicyAgent
from slate_agents.seeding import fresh_seed, seeded_globals
from slate_agents.settings import tunable
from slate_env.numerics.arrays import Array, Ids
from slate_env.numerics.checks import real_number, whole_number

_ACTION_SCALE = 3.0  # an action of 1 is this many standard deviations of the latent prior
_TAU = 0.02  # of the soft target update. It is far above the usual, as updates are few
_BLOCK = 2048  # users at a time


class LatentSAC(OffPolicyAgent):
    """The List-CVAE is pretrained on random slates, which take a tenth of the budget."""

    @dataclass(frozen=True)
    class Settings(OnlineSettings):
        num_envs: int = 32  # also the number of interactions for each update
        hidden: int = tunable(96, 32, 192, log=True)
        learning_rate: float = tunable(0.002, 1e-4, 1e-2, log=True)
        entropy: float = tunable(0.01, 0.001, 0.3, log=True)  # SAC's temperature
        discount: float = tunable(0.95, 0.8, 1.0)
        latent: int = tunable(16, 2, 32, log=True)
        beta: float = tunable(0.2, 0.01, 1.0, log=True)
        decoder_steps: int = 800
        batch_size: int = 128

        def __post_init__(self) -> None:
            super().__post_init__()
            for name in ("hidden", "latent", "decoder_steps", "batch_size"):
                whole_number(name, getattr(self, name), 1, 65_536)
            for name in ("learning_rate", "discount"):
                real_number(name, getattr(self, name), 0, 1)
            for name in ("entropy", "beta"):
                real_number(name, getattr(self, name), 0)

    settings: Settings
    policy: SACPolicy
    embeddings: tuple[torch.Tensor, ...] = ()  # the List-CVAE's, of items and of users
    transient = ("cvae",)

    def setup(self) -> None:
        require_plain_observations(self.problem, "latent-sac")
        settings = self.settings
        options = {
            "latent": settings.latent,
            "beta": settings.beta,
            "steps": settings.decoder_steps,
        }
        options |= {"embedding_steps": settings.decoder_steps, "passes": 1000}
        without_state = dataclasses.replace(self.problem, session_space=None, request_space=None)
        self.cvae = ListCVAE(without_state, options, seed=fresh_seed(self.rng), device=self.device)
        self.network = self.cvae.network
        box = spaces.Box(-1, 1, (settings.latent,), np.float32)
        with seeded_globals(fresh_seed(self.rng)):
            policy = SACPolicy(
                self.problem.observation_space, box, lambda _: 0.0, [settings.hidden] * 2
            )
        self.policy = policy.to(self.device)

    def learn(self, envs: VectorEnv[Any, Any, Any]) -> None:
        settings, steps = self.settings, self.steps_of(envs)
        warm_up = 0 if self.trained else max(steps // 10, 1)
        if warm_up:
            self.cvae.fit(self.play_at_random(envs, warm_up))
            self.borrowed_seconds += self.cvae.borrowed_seconds
            self.embeddings = self.cvae.items, self.cvae.users
        options = {
            "tau": _TAU,
            "ent_coef": settings.entropy,
            "policy_kwargs": {"net_arch": [settings.hidden] * 2},
        }
        with self.training(lambda: self.build(SAC, envs, **options)) as algorithm:
            self.train(algorithm, envs, warm_up)

    def explore(self, observations: Array, remaining: float) -> tuple[Ids, Array]:
        return self.choose(observations, True)

    def act(self, observations: ArrayLike) -> Ids:
        if not self.embeddings:
            raise RuntimeError("call learn(envs) before act")
        return self.act_in_blocks(observations, lambda batch: self.choose(batch, False)[0], _BLOCK)

    @torch.no_grad()
    def choose(self, observations: Array, exploring: bool) -> tuple[Ids, Array]:
        """(B, k) slates, and the (B, latent) actions that they were decoded from."""
        actions = self.policy.actor(self.cvae.tensor(observations), deterministic=not exploring)
        users = observations if self.problem.sees_ids else np.zeros(len(observations), np.int64)
        self.cvae.items, self.cvae.users = self.embeddings
        slates = self.cvae.generate(_ACTION_SCALE * actions, self.cvae.tensor(users))
        return slates, actions.numpy(force=True)
