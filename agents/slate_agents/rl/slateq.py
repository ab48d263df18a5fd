"""SlateQ (Ie et al., 2019): Q-learning, with a slate's Q-value decomposed into its items'.

With q₀ the value of no click, Q(s, slate) = q₀(s) + Σ P(item | s, slate) · (q(s, item) − q₀(s)).
With at most one click a slate, that is the paper's sum. With more, each click adds its item's
advantage q − q₀.
"""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from gymnasium.vector import VectorEnv
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, pad

from slate_agents.baselines.random import Random
from slate_agents.online import OnlineAgent, OnlineSettings
from slate_agents.problem import UnsuitableError, refuse_above
from slate_agents.rl.inputs import logged_observations, require_plain_observations
from slate_agents.rl.replay import Batch, ReplayBuffer
from slate_agents.rl.slateq_network import Heads, SlateQNetwork
from slate_agents.seeding import fresh_seed
from slate_agents.settings import tunable
from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Array, Bools, Floats, Ids
from slate_env.numerics.checks import real_number, whole_number
from slate_env.numerics.compiled import kernel
from slate_env.numerics.counting import repeated
from slate_env.search.best_set import best_set
from slate_env.training.descent import Losses, descend
from slate_env.training.generator import seeded_layers

_MOST_ITEMS = 100_000
_BLOCK = 2**20  # scores at a time


class SlateQ(OnlineAgent):
    """Double Q-learning, by acting (`learn`) or from logged episodes (`fit`).

    It learns the choice model P as well. That is a multinomial logit until some slate gets two
    clicks, and from then on an independent sigmoid for each position.
    """

    @dataclass(frozen=True)
    class Settings(OnlineSettings):
        num_envs: int = 16  # also the number of interactions, or logged slates, for each update
        hidden: int = tunable(173, 32, 192, log=True)
        learning_rate: float = tunable(0.0023, 3e-4, 2e-2, log=True)
        discount: float = tunable(0.965, 0.8, 1.0)
        exploration: float = tunable(0.02, 0.02, 1.0, log=True)  # ε of each position; falls to 0
        tracking: float = tunable(0.021, 0.003, 0.3, log=True)  # tau, of the soft target update
        batch_size: int = 128

        def __post_init__(self) -> None:
            super().__post_init__()
            for name in ("hidden", "batch_size"):
                whole_number(name, getattr(self, name), 1, 65_536)
            for name in ("learning_rate", "discount", "exploration", "tracking"):
                real_number(name, getattr(self, name), 0, 1)

    settings: Settings
    one_click = True  # whether no slate so far has had two clicks

    def setup(self) -> None:
        require_plain_observations(self.problem, "slateq")
        what = "slateq scores every item"
        refuse_above(_MOST_ITEMS, self.problem.n_items, what, "Use wolpertinger or latent-sac")
        with seeded_layers(fresh_seed(self.rng)):
            self.network = SlateQNetwork(self.problem, self.settings.hidden).to(self.device)

    def learn(self, envs: VectorEnv[Any, Any, Any]) -> None:
        """Act ε-greedily, with one update after each step of the environments."""
        steps = self.steps_of(envs)
        buffer = ReplayBuffer(steps * envs.num_envs)
        updates = self._updates(buffer, steps)
        random = Random(self.problem, seed=fresh_seed(self.rng))
        epsilons = (self.settings.exploration * (1 - step / steps) for step in range(1, steps + 1))

        def epsilon_greedy(observations: Array) -> Ids:
            slates = self._greedy(observations)
            explores = self.rng.random(slates.shape) < next(epsilons)
            return np.where(explores, random.act(observations), slates)

        for _, observations, slates, _, feedback in self.interact(envs, epsilon_greedy):
            clicks, rewards, next_observations, terminated, *_ = feedback
            self._update_choice_model(clicks)
            buffer.add(Batch(observations, slates, clicks, rewards, next_observations, terminated))
            next(updates)

    def fit(self, logs: Logs) -> None:
        """Make as many updates as `learn` would for this many interactions.

        Nothing corrects for what the logs lack, so the logging policy must explore.
        """
        logs = self.problem.conform(logs)
        buffer = ReplayBuffer(len(logs))
        buffer.add(self._transitions(logs))
        self._update_choice_model(logs.clicks)
        steps = max(len(logs) // self.num_envs, 1)
        for step, losses in self._updates(buffer, steps):
            self.progress(step, steps, **losses)

    def act(self, observations: ArrayLike) -> Ids:
        rows = _BLOCK // max(self.problem.n_items, self.settings.hidden) + 1
        return self.act_in_blocks(observations, self._greedy, rows)

    @torch.no_grad()
    def q_values(self, observations: ArrayLike) -> Array:
        """(B, n + 1): q for a click on each item, and in the last column q₀."""
        heads = self.network(self._tensor(self.problem.observations(observations)))
        values: Array = (pad(heads.advantages, (0, 1)) + heads.no_click[:, None]).numpy(force=True)
        return values

    def _updates(self, buffer: ReplayBuffer, steps: int) -> Iterator[tuple[int, Losses]]:
        """Each one is a gradient step on a replayed batch, and then a soft target update."""
        settings, target = self.settings, copy.deepcopy(self.network).requires_grad_(False)
        pairs = list(zip(target.parameters(), self.network.parameters(), strict=True))

        def losses(_: Tensor) -> Losses:
            return self._losses(target, buffer.sample(settings.batch_size, self.rng))

        for update in descend(self.network.parameters(), losses, steps, settings.learning_rate):
            for target_weights, weights in pairs:
                target_weights.lerp_(weights.detach(), settings.tracking)
            yield update

    def _losses(self, target: SlateQNetwork, batch: Batch) -> Losses:
        """The choice model's negative log-likelihood, plus the squared TD error."""
        clicks, returns = self._tensor(batch.clicks).float(), self._tensor(batch.rewards).float()
        heads = self.network(self._tensor(batch.observations))
        if self.settings.discount and not batch.terminated.all():
            discounts = self.settings.discount * ~self._tensor(batch.terminated)
            returns = returns + discounts * self._state_values(target, batch.next_observations)
        advantages = heads.advantages.gather(1, self._tensor(batch.slates))
        q = heads.no_click + (clicks * advantages).sum(dim=1)

        logits = self._click_logits(heads, batch.slates)
        if self.one_click:
            chosen = torch.cat([clicks, 1 - clicks.sum(dim=1, keepdim=True)], dim=1)
            choice_loss = -(chosen * logits).sum(dim=1).mean()
        else:
            choice_loss = binary_cross_entropy_with_logits(logits, clicks) * clicks.shape[1]
        return {"loss": choice_loss + (q - returns).square().mean()}

    @torch.no_grad()
    def _state_values(self, target: SlateQNetwork, observations: Array) -> Tensor:
        """(B,) by double Q-learning: the network picks a slate, and the target values it."""
        inputs = self._tensor(observations)
        heads, (_, advantages, no_click) = self.network(inputs), target(inputs)
        slates = self._argmax(heads, observations)
        logits = self._click_logits(heads, slates)
        probs = logits[:, :-1].exp() if self.one_click else logits.sigmoid()
        values: Tensor = no_click + (probs * advantages.gather(1, self._tensor(slates))).sum(dim=1)
        return values

    def _click_logits(self, heads: Heads, slates: Ids) -> Tensor:
        """(B, k) logits. With `one_click`, (B, k + 1) log-probabilities, the last of no click."""
        logits = heads.logits.gather(1, self._tensor(slates)) + self.network.positions
        if self.problem.repeats == "ignore":
            logits = logits.masked_fill(self._tensor(repeated(slates)), -30)
        return pad(logits, (0, 1)).log_softmax(dim=1) if self.one_click else logits

    @torch.no_grad()
    def _greedy(self, observations: Array) -> Ids:
        return self._argmax(self.network(self._tensor(observations)), observations)

    def _argmax(self, heads: Heads, observations: Array) -> Ids:
        """(B, k) slates with the highest Q: assortment optimisation, with advantages as prices."""
        logits, advantages = (head.numpy(force=True).astype(float) for head in heads[:2])
        odds = np.exp(logits.clip(-30, 30))
        if candidates := self.problem.candidates:
            catalogue = np.tile(np.arange(odds.shape[1]), (len(odds), 1))
            odds *= candidates.allow(catalogue, observations)
        return _best_slates(odds, advantages, self.problem.slate_size, self.one_click)

    def _update_choice_model(self, clicks: Bools) -> None:
        self.one_click &= bool(clicks.sum(axis=1).max() < 2)

    def _transitions(self, logs: Logs) -> Batch:
        observations = logged_observations(self.problem, logs)
        if not self.problem.has_sessions:  # each slate is a whole episode
            next_observations, terminated = observations, np.ones(len(logs), np.bool_)
        elif logs.next_observations is None or logs.terminated is None:
            raise UnsuitableError(
                "slateq learns a session from logged episodes, and these logs lack "
                "next_observations or terminated"
            )
        else:
            next_observations = self.problem.observations(logs.next_observations)
            terminated = logs.terminated
        feedback = logs.clicks, logs.rewards, next_observations, terminated
        return Batch(observations, logs.slates, *feedback)

    def _tensor(self, values: Array) -> Tensor:
        return torch.tensor(values, device=self.device)


@kernel
def _best_slates(odds: Floats, advantages: Floats, k: int, one_click: bool) -> Ids:
    slates = np.empty((len(odds), k), np.int64)
    for row in range(len(odds)):
        if advantages[row].max() <= 0:  # a slate cannot be empty: show the item that harms least
            slates[row] = np.where(odds[row] > 0, odds[row] * advantages[row], -np.inf).argmax()
        elif one_click:
            best_set(odds[row], advantages[row], slates[row])
        else:  # with tiny preferences, the best set is the top k by probability × advantage
            best_set(1e-12 * odds[row] / (1 + odds[row]), advantages[row], slates[row])
    return slates
