"""The paper's six baselines (Jiang et al., 2019, section 4.1): three scorers, two ways to fill."""

from dataclasses import dataclass
from typing import ClassVar, SupportsFloat

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from slate_agents.nn.neural import NeuralAgent, NeuralSettings, Objective, WholeSlateSettings
from slate_agents.nn.scorers import ItemScorer, SequenceScorer, State
from slate_agents.settings import tunable
from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Array, Ids
from slate_env.numerics.checks import real_number
from slate_env.numerics.counting import renumber
from slate_env.search.greedy import in_turn
from slate_env.search.retrieval import top_k
from slate_env.training.descent import Dice, Losses

_BLOCK = 4096  # (user, item) pairs in the network at a time


class Ranker(NeuralAgent):
    """Learns a click logit for each logged item, and fills a slate by those scores."""

    # Choose each position's item given those above it, rather than the k best first items.
    autoregressive: ClassVar[bool] = False
    transient = (*NeuralAgent.transient, "_known")

    def setup(self) -> None:
        super().setup()
        self._known: dict[int, Ids] = {}  # users' slates under the present weights

    def targets(self, logs: Logs) -> Array:
        """(N, k) values for the cross-entropy."""
        return logs.clicks

    def losses(self, logits: Tensor, targets: Tensor, clicks: Tensor) -> Losses:
        return {"loss": binary_cross_entropy_with_logits(logits, targets)}

    def objective(self, logs: Logs, dice: Dice) -> Objective:
        slates, users, clicks = map(self.tensor, (logs.slates, logs.users, logs.clicks))
        targets = self.tensor(self.targets(logs))

        def batch_losses(_: Tensor) -> Losses:
            rows = dice.integers(len(logs), self.settings.batch_size)
            logits, _ = self.network(self.inputs(slates[rows], users[rows]))
            return self.losses(logits, targets[rows].float(), clicks[rows])

        return batch_losses

    def inputs(self, items: Tensor, users: Tensor) -> Tensor:
        """(B, m, d) for (B, m) items and (B,) users."""
        who = self.users[users, None].expand(*items.shape, -1)
        return torch.cat([self.items[items], who], dim=2)

    def progress(self, step: int, steps: int, /, **losses: SupportsFloat) -> None:
        self._known = {}
        super().progress(step, steps, **losses)

    def slates_for(self, users: Ids) -> Ids:
        distinct, numbers = renumber(users, self.problem.n_users)
        new = np.array([user for user in distinct.tolist() if user not in self._known], np.int64)
        candidates = self.problem.candidates
        rows = 1 if candidates else max(_BLOCK // self.problem.n_items, 1)
        for start in range(0, len(new), rows):
            items = candidates[new[start]] if candidates else np.arange(self.problem.n_items)
            block = new[start : start + rows]
            self._known |= dict(
                zip(block.tolist(), self._fill(self.tensor(block), items), strict=True)
            )
        slates = np.array([self._known[user] for user in distinct.tolist()], np.int64)
        return slates.reshape(-1, self.problem.slate_size)[numbers]

    def _fill(self, users: Tensor, items: Ids) -> Ids:
        """A slate of these items for each user."""
        k, repeats = self.problem.slate_size, self.problem.repeats
        state: State = ()

        def scores_after(above: Ids) -> Array:
            nonlocal state
            if position := above.shape[1]:  # only the newest item: the state holds the others
                newest = self.inputs(self.tensor(items[above[:, -1:]]), users)
                _, state = self.network(newest, position - 1, state)
            return self._score(users, items, position, state)

        if self.autoregressive:
            return items[in_turn(scores_after, len(users), k, repeats)]
        return items[top_k(self._score(users, items, 0, state), k)]

    def _score(self, users: Tensor, items: Ids, position: int, state: State) -> Array:
        """(B, m) logits of each item as the next one."""
        scores = users.new_empty(len(users), len(items), dtype=torch.float32)
        for start in range(0, len(items), _BLOCK):
            block = self.tensor(items[start : start + _BLOCK])
            x = self.inputs(block.expand(len(users), -1), users).flatten(0, 1)[:, None]
            copies = tuple(part.repeat_interleave(len(block), dim=1) for part in state)
            logits, _ = self.network(x, position, copies)
            scores[:, start : start + _BLOCK] = logits.view(len(users), -1)
        return scores.numpy(force=True)


def mean_clicks(logs: Logs, by_position: bool) -> Array:
    """Each click, replaced by the mean over all the showings that a scorer cannot tell from it.

    The cross-entropy over the logs stays the same, and its gradient is far less noisy.
    """
    keys, count = logs.users[:, None] * logs.n_items + logs.slates, logs.n_users * logs.n_items
    if by_position:
        keys, count = keys * logs.slate_size + np.arange(logs.slate_size), count * logs.slate_size
    cells = renumber(keys, count)[1]
    rates = np.bincount(cells.ravel(), logs.clicks.ravel()) / np.bincount(cells.ravel())
    return rates.astype(np.float32)[cells]


def _hidden(default: int, most: int = 192) -> int:
    return tunable(default, 32, most, log=True)


def _learning_rate(default: float) -> float:
    return tunable(default, 3e-4, 3e-2, log=True)


class GreedyMLP(Ranker):
    """Learns each item's click rate, and shows the k best in order."""

    @dataclass(frozen=True)
    class Settings(NeuralSettings):
        batch_size: int = 64
        hidden: int = _hidden(144)
        learning_rate: float = _learning_rate(0.0039)

    def build(self) -> nn.Module:
        return ItemScorer(self.item_width + self.user_width, self.settings.hidden)

    def targets(self, logs: Logs) -> Array:
        return mean_clicks(logs, by_position=False)


class PairwiseMLP(GreedyMLP):
    """Also learns to put a slate's clicked items above its others."""

    @dataclass(frozen=True)
    class Settings(GreedyMLP.Settings):
        hidden: int = _hidden(123)
        learning_rate: float = _learning_rate(0.005)
        alpha: float = tunable(0.85, 0.0, 1.0)  # the cross-entropy's share of the loss
        margin: float = tunable(0.38, 0.01, 1.0)  # η, between two click probabilities

        def __post_init__(self) -> None:
            super().__post_init__()
            real_number("alpha", self.alpha, 0, 1)
            real_number("margin", self.margin, 0)

    settings: Settings

    def losses(self, logits: Tensor, targets: Tensor, clicks: Tensor) -> Losses:
        # The mean over all of a slate's pairs, where the paper draws one of them.
        p, pairs = logits.sigmoid(), clicks[:, :, None] & ~clicks[:, None, :]
        hinges = (self.settings.margin - p[:, :, None] + p[:, None, :]).relu()
        counts = pairs.sum(dim=(1, 2))
        per_slate = (hinges * pairs).sum(dim=(1, 2)) / counts.clamp(min=1)
        ranking = per_slate.sum() / (counts > 0).sum().clamp(min=1)
        entropy, alpha = binary_cross_entropy_with_logits(logits, targets), self.settings.alpha
        loss = alpha * entropy + (1 - alpha) * ranking
        return {"loss": loss, "cross_entropy": entropy, "ranking": ranking}


class PositionMLP(Ranker):
    """Learns each item's click rate at each position, and shows the k best for the first."""

    @dataclass(frozen=True)
    class Settings(NeuralSettings):
        batch_size: int = 64
        hidden: int = _hidden(192)
        learning_rate: float = _learning_rate(0.0079)

    def build(self) -> nn.Module:
        width = self.item_width + self.user_width
        return ItemScorer(width, self.settings.hidden, self.problem.slate_size)

    def targets(self, logs: Logs) -> Array:
        return mean_clicks(logs, by_position=True)


class ARPositionMLP(PositionMLP):
    """Shows the best item for each position."""

    @dataclass(frozen=True)
    class Settings(PositionMLP.Settings):
        hidden: int = _hidden(192)
        learning_rate: float = _learning_rate(0.0073)

    autoregressive = True


class GreedyLSTM(Ranker):
    """Learns from whole slates, and shows the k items that score best as a slate's first."""

    @dataclass(frozen=True)
    class Settings(WholeSlateSettings):
        batch_size: int = 128
        # Each click moves this share of the way to its item's rate at that position. What the
        # items above add is then learned at (1 - shrinkage) of its size, and so is the noise.
        shrinkage: float = tunable(0.52, 0.0, 0.9)
        hidden: int = _hidden(39, most=64)
        learning_rate: float = _learning_rate(0.014)
        forget_bias: float = tunable(1.1, -3.0, 3.0)

        def __post_init__(self) -> None:
            super().__post_init__()
            real_number("forget_bias", self.forget_bias)
            real_number("shrinkage", self.shrinkage, 0, 1)

    settings: Settings

    def build(self) -> nn.Module:
        width = self.item_width + self.user_width
        return SequenceScorer(width, self.settings.hidden, self.settings.forget_bias)

    def targets(self, logs: Logs) -> Array:
        rates, share = mean_clicks(logs, by_position=True), np.float32(self.settings.shrinkage)
        return share * rates + (1 - share) * logs.clicks


class ARLSTM(GreedyLSTM):
    """Shows the best next item, given those above it."""

    @dataclass(frozen=True)
    class Settings(GreedyLSTM.Settings):
        hidden: int = _hidden(64, most=64)
        learning_rate: float = _learning_rate(0.021)
        forget_bias: float = tunable(-0.94, -3.0, 3.0)
        shrinkage: float = tunable(0.67, 0.0, 0.9)

    autoregressive = True
