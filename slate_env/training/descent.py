"""The one gradient-descent loop, for response models and agents alike."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.optim.adam import adam

# Named scalars. The one called "loss" is minimised, and the others are there to be logged.
Losses: TypeAlias = dict[str, Tensor]
Weights: TypeAlias = dict[str, Tensor]
_LARGE_TABLE = 100_000  # rows
_PATIENCE = 10  # passes over the logs with no better held-out loss
_ADAM: dict[str, Any] = {
    "beta2": 0.999,
    "eps": 1e-8,
    "weight_decay": 0.0,
    "amsgrad": False,
    "maximize": False,
    "fused": True,
}


class Dice:
    """Random tensors on a device, from a generator of their own."""

    def __init__(self, seed: int, device: str) -> None:
        self.generator = torch.Generator(device).manual_seed(seed)

    def integers(self, count: int, *shape: int) -> Tensor:
        return torch.randint(count, shape, generator=self.generator, device=self.generator.device)

    def normals(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, device=self.generator.device)


def descend(
    parameters: Iterable[Tensor],
    batch_losses: Callable[[Tensor], Losses],
    steps: int,
    learning_rate: float,
) -> Iterator[tuple[int, Losses]]:
    """Run Adam, and yield the step's number (from 1) and its losses after each update.

    `batch_losses` draws its own batch. It is given the share of training that is done,
    for schedules. The learning rate holds for the first half, and then falls linearly to 0.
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
    """Adam on each weight, gradient, mean, square and count.

    A sparse gradient moves only its own rows. They go without momentum, and so at once as far as
    momentum would take them over the next steps.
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
    """Embeddings. A large table gets a sparse gradient, so that a step does not grow with it."""
    return torch.nn.functional.embedding(ids, table, sparse=is_large(table))


def best_weights(
    first: Weights,
    batch_loss: Callable[[Weights], Tensor],
    held_out_loss: Callable[[Weights], Tensor],
    *,
    steps: int,
    rate: float,
    steps_a_pass: float,
    checks: int,
    advance: Callable[[], object],
    stop_early: bool = True,
) -> Weights:
    """Descend, and return the weights whose held-out loss was lowest when it was checked."""
    best, best_step, best_loss = first, 0, float(held_out_loss(first))
    weights = {name: w.clone().requires_grad_() for name, w in first.items()}
    for step, _ in descend(weights.values(), lambda _: {"loss": batch_loss(weights)}, steps, rate):
        advance()
        # Small logs overfit within a few passes, so they are checked every other pass.
        if (steps - step) % math.ceil(min(steps / checks, 2 * steps_a_pass)):
            continue
        now = {name: w.detach().clone() for name, w in weights.items()}
        if (now_loss := float(held_out_loss(now))) < best_loss:
            best, best_step, best_loss = now, step, now_loss
        elif stop_early and step - best_step > max(_PATIENCE * steps_a_pass, 200):
            break
    return best


@contextmanager
def seeded_layers(seed: int) -> Iterator[None]:
    """Layers draw their first weights from PyTorch's global generator. Seed it, then restore it."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
