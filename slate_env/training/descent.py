"""The gradient-descent loop that response models and agents share."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.optim.adam import adam

# Named scalars. The one called "loss" is minimised, and the others are there to be logged.
Losses: TypeAlias = dict[str, Tensor]
Weights: TypeAlias = dict[str, Tensor]
_LARGE_TABLE = 100_000  # rows
_PATIENCE = 10  # epochs with no better validation loss
_ADAM: dict[str, Any] = {
    "beta2": 0.999,
    "eps": 1e-8,
    "weight_decay": 0.0,
    "amsgrad": False,
    "maximize": False,
    "fused": True,
}


def descend(
    parameters: Iterable[Tensor],
    batch_losses: Callable[[Tensor], Losses],
    steps: int,
    learning_rate: float,
) -> Iterator[tuple[int, Losses]]:
    """Run Adam, and yield the step's number (from 1) and its losses after each update.

    `batch_losses` draws its own batch. It is given the fraction of training that is done, for
    schedules. The learning rate is constant for the first half, and then decays linearly to 0.
    """
    weights = list(parameters)
    means, squares = ([torch.zeros_like(w) for w in weights] for _ in range(2))
    counts = [w.new_zeros(()) for w in weights]  # of updates, which `adam` advances
    done, rate = (weights[0].new_zeros(()) for _ in range(2))
    for step in range(steps):
        done.fill_(step / steps)
        rate.fill_(learning_rate * min(1.0, 2 * (1 - step / steps)))
        losses = batch_losses(done)
        with torch.no_grad():
            gradients = torch.autograd.grad(losses["loss"], weights)
            _update([*zip(weights, gradients, means, squares, counts, strict=True)], rate)
        yield step + 1, {name: value.detach() for name, value in losses.items()}


def _update(tensors: list[tuple[Tensor, ...]], rate: Tensor) -> None:
    """One Adam step on each (weight, gradient, first moment, second moment, step count).

    A sparse gradient updates only its own rows, and without momentum, so they move at once as far
    as momentum would take them over the following steps.
    """

    def step(groups: list[tuple[Tensor, ...]], momentum: float) -> None:
        # The functional form of optim.Adam. On networks this small, that class's bookkeeping
        # takes six times as long as the update, and its imports take a second.
        weights, gradients, means, squares, counts = map(list, zip(*groups, strict=True))
        adam(weights, gradients, means, squares, [], counts, lr=rate, beta1=momentum, **_ADAM)

    dense: list[tuple[Tensor, ...]] = []
    for weight, gradient, mean, square, count in tensors:
        if gradient.is_sparse:
            rows = (gradient := gradient.coalesce()).indices()[0]
            moved, squared = weight.index_select(0, rows), square.index_select(0, rows)
            values = gradient.values().contiguous()
            step([(moved, values, torch.zeros_like(moved), squared, count)], 0.0)
            weight.index_copy_(0, rows, moved)
            square.index_copy_(0, rows, squared)
        else:
            dense.append((weight, gradient.contiguous(), mean, square, count))
    if dense:
        step(dense, 0.9)


def is_large(table: Tensor) -> bool:
    return len(table) > _LARGE_TABLE


def rows_of(table: Tensor, ids: Tensor) -> Tensor:
    """(..., d) embeddings of ids. A large table's gradient is sparse, to keep steps cheap."""
    return torch.nn.functional.embedding(ids, table, sparse=is_large(table))


def best_weights(
    initial: Weights,
    batch_loss: Callable[[Weights], Tensor],
    validation_loss: Callable[[Weights], Tensor],
    *,
    steps: int,
    rate: float,
    steps_per_epoch: float,
    evaluations: int,
    advance: Callable[[], object],
    stop_early: bool = True,
) -> Weights:
    """Train with early stopping, and return the weights with the lowest validation loss."""
    best, best_step, best_loss = initial, 0, float(validation_loss(initial))
    weights = {name: w.clone().requires_grad_() for name, w in initial.items()}
    for step, _ in descend(weights.values(), lambda _: {"loss": batch_loss(weights)}, steps, rate):
        advance()
        # Small logs overfit within a few epochs, so they are evaluated every other epoch.
        if (steps - step) % math.ceil(min(steps / evaluations, 2 * steps_per_epoch)):
            continue
        now = {name: w.detach().clone() for name, w in weights.items()}
        if (now_loss := float(validation_loss(now))) < best_loss:
            best, best_step, best_loss = now, step, now_loss
        elif stop_early and step - best_step > max(_PATIENCE * steps_per_epoch, 200):
            break
    return best
