"""What the ranking baselines share: a pointwise scorer, and two ways to fill a slate with it."""

from typing import ClassVar, SupportsFloat

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from slate_agents.nn.neural import NeuralAgent, Objective
from slate_agents.rankers.scorers import State
from slate_agents.settings import tunable
from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Array, Ids
from slate_env.numerics.counting import renumber
from slate_env.search.greedy import greedy_slates
from slate_env.search.retrieval import top_k
from slate_env.training.descent import Losses
from slate_env.training.generator import TensorGenerator

_BLOCK = 4096  # (user, item) pairs in the network at a time


class Ranker(NeuralAgent):
    """Learns a click logit for each impression, and fills a slate by those scores."""

    # Decode greedily, given the items above, rather than take the top k for the first position.
    autoregressive: ClassVar[bool] = False
    transient = (*NeuralAgent.transient, "_known")

    def setup(self) -> None:
        super().setup()
        self._known: dict[int, Ids] = {}  # a cache of users' slates under the current weights

    def targets(self, logs: Logs) -> Array:
        """(N, k) values for the cross-entropy."""
        return logs.clicks

    def losses(self, logits: Tensor, targets: Tensor, clicks: Tensor) -> Losses:
        return {"loss": binary_cross_entropy_with_logits(logits, targets)}

    def objective(self, logs: Logs, generator: TensorGenerator) -> Objective:
        slates, users, clicks = map(self.tensor, (logs.slates, logs.users, logs.clicks))
        targets = self.tensor(self.targets(logs))

        def batch_losses(_: Tensor) -> Losses:
            rows = generator.integers(len(logs), self.settings.batch_size)
            logits, _ = self.network(self.inputs(slates[rows], users[rows]))
            return self.losses(logits, targets[rows].float(), clicks[rows])

        return batch_losses

    def inputs(self, items: Tensor, users: Tensor) -> Tensor:
        """(B, m, d) joined item and user embeddings, for (B, m) items and (B,) users."""
        user_vectors = self.users[users, None].expand(*items.shape, -1)
        return torch.cat([self.items[items], user_vectors], dim=2)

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
        """(B, k) slates of the (m,) items, for (B,) users."""
        k, repeats = self.problem.slate_size, self.problem.repeats
        state: State = ()

        def scores_after(above: Ids) -> Array:
            nonlocal state
            if position := above.shape[1]:  # only the newest item: the state holds the others
                newest = self.inputs(self.tensor(items[above[:, -1:]]), users)
                _, state = self.network(newest, position - 1, state)
            return self._score(users, items, position, state)

        if self.autoregressive:
            return items[greedy_slates(scores_after, len(users), k, repeats)]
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
    """(N, k) soft labels: the click rate of all impressions that have the same scorer inputs.

    The cross-entropy over the logs is unchanged, and its gradient has far less variance.
    """
    keys, count = logs.users[:, None] * logs.n_items + logs.slates, logs.n_users * logs.n_items
    if by_position:
        keys, count = keys * logs.slate_size + np.arange(logs.slate_size), count * logs.slate_size
    cells = renumber(keys, count)[1]
    rates = np.bincount(cells.ravel(), logs.clicks.ravel()) / np.bincount(cells.ravel())
    return rates.astype(np.float32)[cells]


def tunable_hidden(default: int, most: int = 192) -> int:
    return tunable(default, 32, most, log=True)


def tunable_learning_rate(default: float) -> float:
    return tunable(default, 3e-4, 3e-2, log=True)
