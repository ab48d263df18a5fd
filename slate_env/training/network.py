"""Fitting the small network that reads a whole slate, on top of the scores so far."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from slate_env.logs.logs import Logs
from slate_env.logs.visits import clearly_positive
from slate_env.numerics.arrays import Array
from slate_env.response import context
from slate_env.response.context import DIMENSIONS, HIDDEN
from slate_env.training.descent import Weights, best_weights, is_large, rows_of
from slate_env.training.generator import TensorGenerator
from slate_env.training.terms import Split

_IMPRESSIONS = 5120  # in a batch
_LEARNING_RATE = 0.01
_PRECISION = 3.0  # of the Gaussian prior on embeddings
_BLOCK = 2**16  # impressions in the network at a time


def add_network(
    splits: tuple[Split, Split],
    steps: int,
    stop_early: bool,
    generator: TensorGenerator,
    advance: Callable[[], object] = float,
    features: Array | None = None,
) -> dict[str, Array]:
    """Fit the network on top of the logits of the (training, validation) splits, and add it.

    Unless it significantly lowers the validation loss, its "out" weights are set to 0. It reads the
    (n, d) item `features`, if there are any, instead of learning item embeddings.
    """
    logs, validation = splits[0].logs, splits[1]
    given = {} if features is None else {"items": torch.tensor(features, device=generator.device)}
    slates, users, clicks, offsets = (
        torch.tensor(np.concatenate(column), device=generator.device)
        for column in zip(
            *((p.logs.slates, p.logs.users, p.logs.clicks, p.logits) for p in splits), strict=True
        )
    )
    rows = torch.arange(len(slates), device=slates.device)

    def logits(weights: Weights, rows: Tensor) -> Tensor:
        who = rows_of(weights["users"], users[rows]) if "users" in weights else None
        items = rows_of((weights | given)["items"], slates[rows])
        found: Tensor = context.logits(weights, items, who)
        return found

    def loss(weights: Weights, rows: Tensor) -> Tensor:
        total = logits(weights, rows) + offsets[rows]
        if not validation.click_model:
            return binary_cross_entropy_with_logits(total, clicks[rows].float())
        own = rows.numpy(force=True)
        split, first = (validation, len(logs)) if own[0] >= len(logs) else (splits[0], 0)
        value, gradient = split.loss_at(own - first, total.numpy(force=True))
        return value + ((total - total.detach()) * total.new_tensor(gradient)).sum()

    batch = math.ceil(_IMPRESSIONS / logs.slate_size)

    ids = {"items": slates, "users": users}
    counts = {name: torch.bincount(own[: len(logs)].flatten()) for name, own in ids.items()}

    def squares(name: str, table: Tensor, rows: Tensor) -> Tensor:
        """A table's squared norm. For a large table, an unbiased estimate from the batch."""
        if not is_large(table):
            return table.square().sum()
        own = ids[name][rows]
        return (rows_of(table, own).square().sum(-1) / counts[name][own]).sum() * len(logs) / batch

    def batch_loss(weights: Weights) -> Tensor:
        rows = generator.integers(len(logs), batch)
        total = sum(squares(name, weights[name], rows) for name in ids if name in weights)
        prior = _PRECISION / 2 * total / logs.slates.size
        return loss(weights, rows) + prior

    best = best_weights(
        initial_weights(logs, generator, features),
        batch_loss,
        lambda weights: loss(weights, rows[len(logs) :]),
        steps=steps,
        rate=_LEARNING_RATE,
        steps_per_epoch=len(logs) / batch,
        evaluations=min(steps // 50 + 1, 30),
        advance=advance,
        stop_early=stop_early,
    )
    changes = [
        torch.cat([logits(best, block) for block in torch.split(own, _BLOCK // logs.slate_size)])
        for own in rows.tensor_split([len(logs)])
    ]
    if clearly_positive(validation.gains(changes[1].numpy(force=True)), validation.logs):
        for split, change in zip(splits, changes, strict=True):
            split.logits += change.numpy(force=True)
    else:
        best["out"] = torch.zeros_like(best["out"])
    return {name: array.numpy(force=True) for name, array in (best | given).items()}


def initial_weights(logs: Logs, generator: TensorGenerator, features: Array | None) -> Weights:
    def layer(width: int = DIMENSIONS) -> Tensor:
        return generator.normals(width, HIDDEN) / math.sqrt(width)

    width = DIMENSIONS if features is None else features.shape[1]
    weights = {"items": 0.1 * generator.normals(logs.n_items, width)} if features is None else {}
    weights |= {
        "from_item": layer(width),
        "from_slate": layer(width),
        "positions": 0.1 * generator.normals(logs.slate_size, HIDDEN),
        "out": 0.1 * generator.normals(HIDDEN),
    }
    if logs.n_users > 1:
        weights |= {
            "users": 0.1 * generator.normals(logs.n_users, DIMENSIONS),
            "from_user": layer(),
        }
    return weights


def standardised(features: Array) -> Array:
    stds = features.std(axis=0)
    scaled: Array = (features - features.mean(axis=0)) / np.where(stds, stds, 1)
    return scaled.astype(np.float32)
