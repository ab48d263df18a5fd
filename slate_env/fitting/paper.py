"""Fitting the paper's response model to logs."""

import math
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from slate_env.checks import whole_number
from slate_env.fitting.descent import Dice, Losses, descend
from slate_env.logs import Logs
from slate_env.response import paper
from slate_env.response.model import ResponseModel

_BATCH = 512
_LEARNING_RATE = 0.003
_HELD_OUT = 8192  # rows at most, and a tenth of the logs at most
_CHECKS = 15  # of the held-out loss in the first stage; the second has a fifth as many
_PATIENCE = 10  # passes over the logs with no better held-out loss

_Weights = dict[str, Tensor]
_Loss = Callable[[_Weights, Tensor], Tensor]  # of some rows of the logs


def fit_paper_model(
    logs: Logs,
    *,
    steps: int = 1500,
    joint_steps: int | None = None,
    seed: int = 0,
    device: str = "cpu",
    advance: Callable[[float], object] = float,
) -> ResponseModel:
    """Fit by cross-entropy, and return the weights that did best on held-out rows.

    Training has two stages. For `steps` steps the clicks are taken as independent, which is the
    same softmax with a last layer of rank k. Those steps cost a third as much, and they find
    users' tastes where the free softmax stalls. Then `joint_steps` steps free the last layer:
    by default a tenth as many, which is too few for logs whose clicks depend much on each other.

    `advance` is told the share of the work that each step has done.
    """
    whole_number("steps", steps, 1)
    whole_number("the number of logged slates", len(logs), 1)
    start = time.perf_counter()
    responses = torch.tensor(paper.responses(logs.slate_size), device=device)
    slates, users, clicks, numbers = (
        torch.tensor(column, device=device)
        for column in (
            logs.slates,
            logs.users,
            logs.clicks,
            logs.clicks @ 2 ** np.arange(logs.slate_size),
        )
    )

    def logits(weights: _Weights, rows: Tensor) -> Tensor:
        who = _embed(weights["users"], users[rows]) if "users" in weights else None
        found: Tensor = paper.logits(weights, _embed(weights["items"], slates[rows]), who)
        return found

    def independent(weights: _Weights, rows: Tensor) -> Tensor:
        mean = binary_cross_entropy_with_logits(logits(weights, rows), clicks[rows].float())
        return mean * logs.slate_size

    def joint(weights: _Weights, rows: Tensor) -> Tensor:
        return cross_entropy(logits(weights, rows), numbers[rows])

    joint_steps = math.ceil(steps / 10) if joint_steps is None else joint_steps
    all_steps = steps + whole_number("joint_steps", joint_steps, 0)
    dice = Dice(seed, device)
    order = torch.randperm(len(logs), generator=dice.generator, device=device)
    n_held_out = min(_HELD_OUT, len(logs) // 10)
    held_out, training = order[:n_held_out] if n_held_out else order, order[n_held_out:]

    def best_of(weights: _Weights, loss: _Loss, steps: int, rate: float, checks: int) -> _Weights:
        best, best_step, best_loss = weights, 0, float(loss(weights, held_out))
        weights = {name: w.clone().requires_grad_() for name, w in weights.items()}

        def batch_losses(_: Tensor) -> Losses:
            return {"loss": loss(weights, training[dice.integers(len(training), _BATCH)])}

        for step, _ in descend(weights.values(), batch_losses, steps, rate):
            advance(1 / all_steps)
            # Small logs overfit within a few passes, so they are checked every other pass.
            if (steps - step) % math.ceil(min(steps / checks, 2 * len(training) / _BATCH)):
                continue
            now = {name: w.detach().clone() for name, w in weights.items()}
            if (now_loss := float(loss(now, held_out))) < best_loss:
                best, best_step, best_loss = now, step, now_loss
            elif step - best_step > max(_PATIENCE * len(training) / _BATCH, 200):
                break
        return best

    weights = best_of(_first_weights(logs, dice), independent, steps, _LEARNING_RATE, _CHECKS)
    weights |= {name: weights[name] @ responses.T for name in ("out", "bias_out")}
    weights = best_of(weights, joint, joint_steps, _LEARNING_RATE / 10, _CHECKS // 5)
    weights |= {name: paper.unit(weights[name]) for name in ("items", "users") if name in weights}
    arrays = {name: w.numpy(force=True) for name, w in weights.items()}
    return ResponseModel(arrays, logs.item_ids, time.perf_counter() - start)


def _embed(table: Tensor, ids: Tensor) -> Tensor:
    """Unit rows of a table. Whichever is smaller is scaled: the table, or the rows."""
    small = len(table) < ids.numel()
    rows: Tensor = paper.unit(table)[ids] if small else paper.unit(table[ids])
    return rows


def _first_weights(logs: Logs, dice: Dice) -> _Weights:
    def layer(inputs: int, outputs: int) -> Tensor:
        return dice.normals(inputs, outputs) / math.sqrt(3 * inputs)

    k, hidden = logs.slate_size, paper.HIDDEN
    weights = {
        # Only an embedding's direction counts, so short ones turn quickly.
        "items": 0.1 * dice.normals(logs.n_items, paper.ITEM_DIMENSIONS),
        "from_items": layer(k * paper.ITEM_DIMENSIONS, hidden),
        "hidden": layer(hidden, hidden),
        "out": layer(hidden, k),
    }
    for name, width in {"bias_1": hidden, "bias_2": hidden, "bias_out": k}.items():
        weights[name] = weights["out"].new_zeros(width)
    if logs.n_users > 1:
        weights["users"] = 0.1 * dice.normals(logs.n_users, paper.USER_DIMENSIONS)
        weights["from_user"] = layer(paper.USER_DIMENSIONS, hidden)
    return weights
