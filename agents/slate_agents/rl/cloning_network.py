"""Behaviour cloning's network: from any observation to a score for each item or candidate."""

import math
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from slate_agents.nn.mlp import MLP
from slate_agents.problem import Problem, UnsuitableError
from slate_agents.rl.inputs import has_request_candidates, parts_of
from slate_env.numerics.arrays import Array
from slate_env.training.descent import rows_of


class CloningNetwork(nn.Module):
    """A score is an item's bias, plus the dot product of its vector with the observation's query.

    The vector joins a learned embedding, the item's features, and any features that the request
    gives its m candidates: each `Box` of the observation whose first axis has length m.
    """

    item_features: Tensor

    def __init__(self, problem: Problem, hidden: int, embedding_size: int) -> None:
        super().__init__()
        parts, m = parts_of(problem.observation_space), problem.n_places
        per_candidate = {}
        if has_request_candidates(problem):
            del parts["candidates"]
            per_candidate = {
                name: part
                for name, part in parts.items()
                if isinstance(part, spaces.Box) and part.shape[:1] == (m,)
            }
            if "items" in per_candidate:  # any other part may have that length by coincidence
                del parts["items"]
        self.context_names, self.candidate_names = list(parts), list(per_candidate)
        self.encoders = nn.ModuleList(_encoder(part, hidden) for part in parts.values())
        self.first_bias = nn.Parameter(torch.full((hidden,), 0.1))
        widths = [math.prod(part.shape[1:]) for part in per_candidate.values()]
        self.candidate_scalers = nn.ModuleList(map(_Standardise, widths))

        given = problem.item_features
        features = np.empty((problem.n_items, 0)) if given is None else given.astype(float)
        features = (features - features.mean(axis=0)) / _spread(features)
        self.register_buffer("item_features", torch.tensor(features, dtype=torch.float32))
        # Column 0 is the bias.
        self.embeddings = nn.Parameter(0.01 * torch.randn(problem.n_items, 1 + embedding_size))
        self.query = MLP(hidden, hidden, embedding_size + features.shape[1] + sum(widths))

    def standardise_by(self, observations: dict[str, Array]) -> None:
        """Scale each numeric input to mean 0 and variance 1 over these observations."""
        for name, encoder in zip(self.context_names, self.encoders, strict=True):
            if isinstance(encoder, _Numbers):
                encoder.scaler.fit(observations[name])
        for name, scaler in zip(self.candidate_names, self.candidate_scalers, strict=True):
            assert isinstance(scaler, _Standardise)
            scaler.fit(observations[name][observations["candidates"] >= 0])

    def forward(self, observations: dict[str, Tensor]) -> Tensor:
        """(B, m) scores of the candidates, or with none (B, n) of the catalogue."""
        hidden = self.first_bias.expand(len(next(iter(observations.values()))), -1)
        for name, encoder in zip(self.context_names, self.encoders, strict=True):
            hidden = hidden + encoder(observations[name])
        queries: Tensor = nn.functional.pad(self.query(hidden.relu()), (1, 0), value=1.0)
        if "candidates" not in observations:
            return queries @ torch.cat([self.embeddings, self.item_features], dim=1).T
        items = observations["candidates"].long().clamp(min=0)  # the caller masks empty places
        vectors = [rows_of(self.embeddings, items), self.item_features[items]]
        for name, scaler in zip(self.candidate_names, self.candidate_scalers, strict=True):
            vectors.append(scaler(observations[name].reshape(*items.shape, -1)))
        return torch.einsum("bd,bmd->bm", queries, torch.cat(vectors, dim=2))


def _encoder(space: spaces.Space[Any], width: int) -> nn.Module:
    """From one part of B observations to (B, width)."""
    if isinstance(space, spaces.Discrete):
        return _Ids(np.ravel(space.n), np.ravel(space.start), width)
    if isinstance(space, spaces.MultiDiscrete):
        return _Ids(space.nvec.ravel(), space.start.ravel(), width)
    if isinstance(space, spaces.Box):
        return _Numbers(math.prod(space.shape), width)
    raise UnsuitableError(
        f"behaviour-cloning reads a Box, a Discrete, a MultiDiscrete or a Dict of them, got {space}"
    )


class _Ids(nn.Module):
    """The sum of an embedding for each id."""

    offsets: Tensor

    def __init__(self, counts: Array, starts: Array, width: int) -> None:
        super().__init__()
        counts = counts.astype(np.int64)
        self.register_buffer("offsets", torch.tensor(np.cumsum(counts) - counts - starts))
        self.table = nn.Parameter(torch.randn(counts.sum(), width) / (2 * len(counts) ** 0.5))

    def forward(self, ids: Tensor) -> Tensor:
        return rows_of(self.table, ids.reshape(len(ids), -1).long() + self.offsets).sum(dim=1)


class _Numbers(nn.Module):
    """A linear layer on standardised inputs."""

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.scaler, self.linear = _Standardise(size), nn.Linear(size, width, bias=False)

    def forward(self, values: Tensor) -> Tensor:
        encoded: Tensor = self.linear(self.scaler(values.reshape(len(values), -1)))
        return encoded


class _Standardise(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))

    def fit(self, values: Array) -> None:
        rows = values.reshape(-1, len(self.mean))
        self.mean.copy_(torch.tensor(rows.mean(axis=0, dtype=float)))
        self.scale.copy_(torch.tensor(_spread(rows)))

    def forward(self, values: Tensor) -> Tensor:
        return (values.float() - self.mean) / self.scale


def _spread(rows: Array) -> Array:
    """Each column's standard deviation, or 1 for a constant column."""
    return np.where(rows.min(axis=0) < rows.max(axis=0), rows.std(axis=0, dtype=float), 1)
