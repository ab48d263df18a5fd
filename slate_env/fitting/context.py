"""Fitting the default response model."""

import math
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, embedding

from slate_env.arrays import Array
from slate_env.fitting.descent import Dice, Weights, best_weights
from slate_env.fitting.measures import clearly_positive
from slate_env.fitting.terms import Part, TermFitter
from slate_env.logs import Logs
from slate_env.response import context
from slate_env.response.context import DIMENSIONS, HIDDEN, ContextModel
from slate_env.response.terms import FAMILIES

_IMPRESSIONS = 5120  # in a batch
_LEARNING_RATE = 0.01
_PRECISION = 3.0  # of the Gaussian prior on embeddings
_BLOCK = 2**16  # impressions in the network at a time


def fit_context_model(
    training: Logs,
    check: Logs,
    *,
    steps: int = 1500,
    stop_early: bool = True,
    seed: int = 0,
    device: str = "cpu",
    advance: Callable[[float], object] = float,
) -> ContextModel:
    """Fit terms of single items, then the network on what they leave, then terms of pairs.

    Each part is kept only if it clearly lowers the log-loss of `check`. `steps` is the network's
    most, and `advance` is told the share of the work that is done as it goes.
    """
    start = time.perf_counter()
    fitter = TermFitter(Part(training), Part(check))
    fitter.fit(name for name, family in FAMILIES.items() if not family.others)
    advance(0.15)
    weights = _add_network(fitter, steps, stop_early, Dice(seed, device), advance)
    fitter.fit(FAMILIES)
    advance(0.4)
    for name, terms in fitter.terms.items():
        weights[f"{name}: cells"], weights[f"{name}: values"] = terms.stored()
    weights["n_originals"] = np.array(training.n_items)
    return ContextModel(weights, training.item_ids, time.perf_counter() - start)


def _add_network(
    fitter: TermFitter, steps: int, stop_early: bool, dice: Dice, advance: Callable[[float], object]
) -> dict[str, Array]:
    parts, logs = (fitter.training, fitter.check), fitter.training.logs
    slates, users, clicks, offsets = (
        torch.tensor(np.concatenate(column), device=dice.generator.device)
        for column in zip(
            *((p.logs.slates, p.logs.users, p.logs.clicks, p.logits) for p in parts), strict=True
        )
    )
    rows = torch.arange(len(slates), device=slates.device)

    def logits(weights: Weights, rows: Tensor) -> Tensor:
        who = embedding(users[rows], weights["users"]) if "users" in weights else None
        found: Tensor = context.logits(weights, embedding(slates[rows], weights["items"]), who)
        return found

    def loss(weights: Weights, rows: Tensor) -> Tensor:
        total = logits(weights, rows) + offsets[rows]
        return binary_cross_entropy_with_logits(total, clicks[rows].float())

    batch = math.ceil(_IMPRESSIONS / logs.slate_size)

    def batch_loss(weights: Weights) -> Tensor:
        squares = sum(
            weights[name].square().sum() for name in ("items", "users") if name in weights
        )
        prior = _PRECISION / 2 * squares / logs.slates.size
        return loss(weights, dice.integers(len(logs), batch)) + prior

    best = best_weights(
        _first_weights(logs, dice),
        batch_loss,
        lambda weights: loss(weights, rows[len(logs) :]),
        steps=steps,
        rate=_LEARNING_RATE,
        steps_a_pass=len(logs) / batch,
        checks=30,
        advance=lambda: advance(0.45 / steps),
        stop_early=stop_early,
    )
    changes = [
        torch.cat([logits(best, block) for block in torch.split(own, _BLOCK // logs.slate_size)])
        for own in rows.tensor_split([len(logs)])
    ]
    if clearly_positive(fitter.check.gains(changes[1].numpy(force=True)), fitter.check.logs):
        for part, change in zip(parts, changes, strict=True):
            part.logits += change.numpy(force=True)
    else:
        best["out"] = torch.zeros_like(best["out"])
    return {name: array.numpy(force=True) for name, array in best.items()}


def _first_weights(logs: Logs, dice: Dice) -> Weights:
    def layer() -> Tensor:
        return dice.normals(DIMENSIONS, HIDDEN) / math.sqrt(DIMENSIONS)

    weights = {
        "items": 0.1 * dice.normals(logs.n_items, DIMENSIONS),
        "from_item": layer(),
        "from_slate": layer(),
        "positions": 0.1 * dice.normals(logs.slate_size, HIDDEN),
        "out": 0.1 * dice.normals(HIDDEN),
    }
    if logs.n_users > 1:
        weights |= {"users": 0.1 * dice.normals(logs.n_users, DIMENSIONS), "from_user": layer()}
    return weights
