"""SlateQ (Ie et al., 2019): a slate's Q-value is a sum over its items, by their chance of a click.

With q₀ for no click, Q(s, slate) = q₀(s) + Σ P(item | s, slate) · (q(s, item) − q₀(s)). For one
click a slate, that is the paper's sum. With more, each click adds its own item's gain.
"""

import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from gymnasium.vector import VectorEnv
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, pad

from slate_agents.baselines.random import Random
from slate_agents.nn.mlp import MLP
from slate_agents.online import OnlineAgent, OnlineSettings
from slate_agents.problem import Problem, refuse_above
from slate_agents.seeding import fresh_seed
from slate_agents.settings import tunable
from slate_env.numerics.arrays import Array, Floats, Ids
from slate_env.numerics.checks import real_number, whole_number
from slate_env.numerics.compiled import kernel
from slate_env.numerics.counting import repeated
from slate_env.search.best_set import best_set
from slate_env.search.retrieval import directions
from slate_env.training.descent import Losses, descend
from slate_env.training.generator import seeded_layers

_OWN_DIMENSIONS = 8  # that each item learns, beside its features
_MOST_ITEMS = 100_000
_BLOCK = 2**20  # scores at a time


class _Heads(NamedTuple):
    appeals: Tensor  # (B, n) logits
    gains: Tensor  # (B, n): q − q₀
    no_click: Tensor  # (B,): q₀


class _Turns(NamedTuple):
    seen: Array
    slates: Ids
    clicks: Array
    rewards: Floats
    after: Array
    terminated: Array


class SlateQ(OnlineAgent):
    """It learns the chance of a click as well: a softmax, until it sees two clicks on one slate."""

    @dataclass(frozen=True)
    class Settings(OnlineSettings):
        num_envs: int = 16  # and interactions for each update
        hidden: int = tunable(173, 32, 192, log=True)
        learning_rate: float = tunable(0.0023, 3e-4, 2e-2, log=True)
        discount: float = tunable(0.965, 0.8, 1.0)
        exploration: float = tunable(0.02, 0.02, 1.0, log=True)  # of items are random; falls to 0
        tracking: float = tunable(0.021, 0.003, 0.3, log=True)  # the target network's step
        batch_size: int = 128

        def __post_init__(self) -> None:
            super().__post_init__()
            for name in ("hidden", "batch_size"):
                whole_number(name, getattr(self, name), 1, 65_536)
            for name in ("learning_rate", "discount", "exploration", "tracking"):
                real_number(name, getattr(self, name), 0, 1)

    settings: Settings
    one_click = True

    def setup(self) -> None:
        what = "slateq scores every item"
        refuse_above(_MOST_ITEMS, self.problem.n_items, what, "Use wolpertinger or latent-sac")
        with seeded_layers(fresh_seed(self.rng)):
            self.network = _Network(self.problem, self.settings.hidden).to(self.device)

    def learn(self, envs: VectorEnv[Any, Any, Any]) -> None:
        settings, width, steps = self.settings, envs.num_envs, self.steps_of(envs)
        target, memory = copy.deepcopy(self.network).requires_grad_(False), list[Array]()
        pairs = list(zip(target.parameters(), self.network.parameters(), strict=True))
        random, stored = Random(self.problem, seed=fresh_seed(self.rng)), 0

        def losses(_: Tensor) -> Losses:
            rows = self.rng.integers(stored, size=settings.batch_size)
            return self._losses(target, _Turns(*(column[rows] for column in memory)))

        def epsilon_greedy(seen: Array) -> Ids:
            slates = self._choose(seen)
            epsilon = settings.exploration * (1 - (stored // width + 1) / steps)
            return np.where(self.rng.random(slates.shape) < epsilon, random.act(seen), slates)

        updates = descend(self.network.parameters(), losses, steps, settings.learning_rate)
        for _, seen, slates, _, feedback in self.interact(envs, epsilon_greedy):
            self.one_click &= bool(feedback.clicks.sum(axis=1).max() < 2)
            turn = seen, slates, *feedback[:4]
            memory = memory or [np.empty((steps * width, *c.shape[1:]), c.dtype) for c in turn]
            for column, values in zip(memory, turn, strict=True):
                column[stored : stored + width] = values
            stored += width
            next(updates)
            for behind, ahead in pairs:
                behind.lerp_(ahead.detach(), settings.tracking)

    def act(self, observations: ArrayLike) -> Ids:
        rows = _BLOCK // max(self.problem.n_items, self.settings.hidden) + 1
        return self.act_in_blocks(observations, self._choose, rows)

    @torch.no_grad()
    def q_values(self, observations: ArrayLike) -> Array:
        """(B, n + 1): q after a click on each item, and last after none."""
        _, gains, no_click = self.network(self._tensor(self.problem.observations(observations)))
        found: Array = (pad(gains, (0, 1)) + no_click[:, None]).numpy(force=True)
        return found

    @torch.no_grad()
    def _choose(self, seen: Array) -> Ids:
        return self._best(self.network(self._tensor(seen)), seen)

    def _best(self, heads: _Heads, seen: Array) -> Ids:
        """By the assortment optimiser, with gains as prices. Independent clicks need a top k."""
        appeals, gains = (head.numpy(force=True).astype(float) for head in heads[:2])
        odds = np.exp(appeals.clip(-30, 30))
        if candidates := self.problem.candidates:
            odds *= candidates.allow(np.tile(np.arange(odds.shape[1]), (len(odds), 1)), seen)
        return _best_slates(odds, gains, self.problem.slate_size, self.one_click)

    def _chances(self, heads: _Heads, slates: Ids) -> Tensor:
        """(B, k) logits of clicks, or with one click (B, k + 1) log-chances, the last for none."""
        logits = heads.appeals.gather(1, self._tensor(slates)) + self.network.positions
        if self.problem.repeats == "ignore":
            logits = logits.masked_fill(self._tensor(repeated(slates)), -30)
        return pad(logits, (0, 1)).log_softmax(dim=1) if self.one_click else logits

    def _losses(self, target: "_Network", turns: _Turns) -> Losses:
        seen, slates = turns.seen, turns.slates
        clicks, rewards, terminated = map(
            self._tensor, (turns.clicks, turns.rewards, turns.terminated)
        )
        clicks, rewards, heads = clicks.float(), rewards.float(), self.network(self._tensor(seen))
        if self.settings.discount and not turns.terminated.all():
            rewards = rewards + self.settings.discount * ~terminated * self._value(
                target, turns.after
            )
        q = heads.no_click + (clicks * heads.gains.gather(1, self._tensor(slates))).sum(dim=1)
        chances = self._chances(heads, slates)
        if self.one_click:
            chosen = torch.cat([clicks, 1 - clicks.sum(dim=1, keepdim=True)], dim=1)
            choice = -(chosen * chances).sum(dim=1).mean()
        else:
            choice = binary_cross_entropy_with_logits(chances, clicks) * clicks.shape[1]
        return {"loss": choice + (q - rewards).square().mean()}

    @torch.no_grad()
    def _value(self, target: "_Network", seen: Array) -> Tensor:
        """Of the next state: the network chooses its slate, and the target network values it."""
        after = self._tensor(seen)
        heads, (_, gains, no_click) = self.network(after), target(after)
        chances = self._chances(heads, slates := self._best(heads, seen))
        chances = chances[:, :-1].exp() if self.one_click else chances.sigmoid()
        value: Tensor = no_click + (chances * gains.gather(1, self._tensor(slates))).sum(dim=1)
        return value

    def _tensor(self, values: Array) -> Tensor:
        return torch.tensor(values, device=self.device)


class _Network(nn.Module):
    """An item's appeal and gain are dot products of its vector with what the observation gives."""

    features: Tensor

    def __init__(self, problem: Problem, hidden: int) -> None:
        super().__init__()
        n, space, given = problem.n_items, problem.observation_space, problem.item_features
        features = np.ones((n, 1)) if given is None else np.c_[np.ones(n), directions(given)]
        self.register_buffer("features", torch.tensor(features, dtype=torch.float32))
        self.own = nn.Parameter(0.1 * torch.randn(n, _OWN_DIMENSIONS))
        self.biases = nn.Parameter(torch.zeros(2, n))
        self.positions = nn.Parameter(torch.zeros(problem.slate_size))
        if isinstance(space, spaces.Box):
            self.offsets, self.first = None, nn.Linear(space.shape[0], hidden)
        else:  # ids, each with a vector of its own
            counts = np.ravel(
                space.nvec if isinstance(space, spaces.MultiDiscrete) else problem.n_users
            )
            self.offsets = (np.cumsum(counts) - counts).tolist()
            self.table = nn.Parameter(torch.randn(counts.sum(), hidden) / (2 * len(counts) ** 0.5))
        self.rest = MLP(hidden, hidden, 2 * (features.shape[1] + _OWN_DIMENSIONS) + 1)

    def forward(self, seen: Tensor) -> _Heads:
        if self.offsets is None:
            hidden = self.first(seen)
        else:
            ids = seen.view(len(seen), -1) + seen.new_tensor(self.offsets)
            hidden = nn.functional.embedding(ids, self.table).sum(dim=1)
        out = self.rest(hidden.relu())
        vectors = out[:, 1:].reshape(len(seen), 2, -1)
        scores = vectors @ torch.cat([self.features, self.own], dim=1).T + self.biases
        return _Heads(scores[:, 0], scores[:, 1], out[:, 0])


@kernel
def _best_slates(odds: Floats, gains: Floats, k: int, one_click: bool) -> Ids:
    slates = np.empty((len(odds), k), np.int64)
    for row in range(len(odds)):
        if gains[row].max() <= 0:  # a slate cannot be empty, so it is the item that harms least
            slates[row] = np.where(odds[row] > 0, odds[row] * gains[row], -np.inf).argmax()
        elif one_click:
            best_set(odds[row], gains[row], slates[row])
        else:  # with tiny preferences, the best set is that of the largest chance × gain
            best_set(1e-12 * odds[row] / (1 + odds[row]), gains[row], slates[row])
    return slates
