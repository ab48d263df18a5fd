"""SlateQ's network: a choice model and item-wise Q-values, on one trunk."""

import math
from typing import NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from slate_agents.nn.mlp import MLP
from slate_agents.problem import Problem
from slate_env.search.retrieval import directions

_EMBEDDING_SIZE = 8  # learned dimensions of each item, beside its features


class Heads(NamedTuple):
    logits: Tensor  # (B, n): of a click on each item, before the position's bias
    advantages: Tensor  # (B, n): q(s, item) − q₀(s)
    no_click: Tensor  # (B,): q₀(s)


class SlateQNetwork(nn.Module):
    """The observation gives two queries. Their dot products with an item's vector are its heads.

    An item's vector is a constant, its features at unit length, and a learned embedding.
    """

    features: Tensor

    def __init__(self, problem: Problem, hidden: int) -> None:
        super().__init__()
        n, space, given = problem.n_items, problem.observation_space, problem.item_features
        features = np.ones((n, 1)) if given is None else np.c_[np.ones(n), directions(given)]
        self.register_buffer("features", torch.tensor(features, dtype=torch.float32))
        self.own = nn.Parameter(0.1 * torch.randn(n, _EMBEDDING_SIZE))  # item embeddings
        self.biases = nn.Parameter(torch.zeros(2, n))
        self.positions = nn.Parameter(torch.zeros(problem.slate_size))  # added to the logits
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):  # an embedding for each id
            counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
            self.offsets = (np.cumsum(counts) - counts).tolist()
            self.table = nn.Parameter(torch.randn(counts.sum(), hidden) / (2 * len(counts) ** 0.5))
        else:
            self.offsets, self.first = None, nn.Linear(math.prod(space.shape or ()), hidden)
        self.rest = MLP(hidden, hidden, 2 * (features.shape[1] + _EMBEDDING_SIZE) + 1)

    def forward(self, observations: Tensor) -> Heads:
        flat = observations.reshape(len(observations), -1)
        if self.offsets is None:
            hidden = self.first(flat.float())
        else:
            ids = flat + torch.tensor(self.offsets, device=flat.device)
            hidden = nn.functional.embedding(ids, self.table).sum(dim=1)
        out = self.rest(hidden.relu())
        queries = out[:, 1:].reshape(len(flat), 2, -1)
        scores = queries @ torch.cat([self.features, self.own], dim=1).T + self.biases
        return Heads(scores[:, 0], scores[:, 1], out[:, 0])
