"""Fitting the paper's response model to logs."""

import math
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from slate_env.logs.logs import Logs
from slate_env.numerics.checks import whole_number
from slate_env.response import paper
from slate_env.training.descent import Weights, best_weights, is_large, rows_of
from slate_env.training.generator import TensorGenerator

_LEARNING_RATE = 0.003
_MAX_VALIDATION = 8192  # rows at most, and a tenth of the logs at most
_EVALUATIONS = 15  # of the validation loss in the first stage; the second has a fifth as many

_Loss = Callable[[Weights, Tensor], Tensor]  # of some rows of the logs


def fit_paper_model(
    logs: Logs,
    validation: Logs | None = None,
    *,
    steps: int = 1500,
    joint_steps: int | None = None,
    batch_size: int = 512,
    stop_early: bool = True,
    seed: int = 0,
    device: str = "cpu",
    advance: Callable[[float], object] = float,
) -> paper.PaperModel:
    """Fit by cross-entropy, with early stopping on `validation` or else on held-out rows.

    Training has two stages. For `steps` steps the clicks are modelled as independent, which is the
    same softmax with a last layer of rank k. Those steps cost a third as much, and they learn user
    preferences where the full softmax stalls. Then `joint_steps` steps train the full last layer:
    by default a tenth as many, which is too few for logs with strongly correlated clicks.

    `advance` is called with the fraction of the work that each step has done.
    """
    whole_number("steps", steps, 1)
    whole_number("the number of logged slates", len(logs), 1)
    start = time.perf_counter()
    responses = torch.tensor(paper.responses(logs.slate_size), device=device)
    splits = [logs] if validation is None else [logs, validation]
    slates, users, clicks = (
        torch.tensor(np.concatenate([getattr(split, name) for split in splits]), device=device)
        for name in ("slates", "users", "clicks")
    )
    numbers = (clicks * 2 ** torch.arange(logs.slate_size, device=device)).sum(dim=1)

    def logits(weights: Weights, rows: Tensor) -> Tensor:
        who = _embed(weights["users"], users[rows]) if "users" in weights else None
        found: Tensor = paper.logits(weights, _embed(weights["items"], slates[rows]), who)
        return found

    def independent(weights: Weights, rows: Tensor) -> Tensor:
        mean = binary_cross_entropy_with_logits(logits(weights, rows), clicks[rows].float())
        return mean * logs.slate_size

    def joint(weights: Weights, rows: Tensor) -> Tensor:
        return cross_entropy(logits(weights, rows), numbers[rows])

    joint_steps = math.ceil(steps / 10) if joint_steps is None else joint_steps
    all_steps = steps + whole_number("joint_steps", joint_steps, 0)
    generator = TensorGenerator(seed, device)
    if validation is None:
        order = generator.permutation(len(logs))
        n_validation = min(_MAX_VALIDATION, len(logs) // 10)
        validation_rows = order[:n_validation] if n_validation else order
        training = order[n_validation:]
    else:
        all_rows = torch.arange(len(slates), device=device)
        training, validation_rows = all_rows.tensor_split([len(logs)])

    def best_of(
        weights: Weights, loss: _Loss, steps: int, rate: float, evaluations: int
    ) -> Weights:
        return best_weights(
            weights,
            lambda weights: loss(weights, training[generator.integers(len(training), batch_size)]),
            lambda weights: loss(weights, validation_rows),
            steps=steps,
            rate=rate,
            steps_per_epoch=len(training) / batch_size,
            evaluations=evaluations,
            advance=lambda: advance(1 / all_steps),
            stop_early=stop_early,
        )

    weights = best_of(
        _initial_weights(logs, generator), independent, steps, _LEARNING_RATE, _EVALUATIONS
    )
    weights |= {name: weights[name] @ responses.T for name in ("out", "bias_out")}
    weights = best_of(weights, joint, joint_steps, _LEARNING_RATE / 10, _EVALUATIONS // 5)
    weights |= {name: paper.unit(weights[name]) for name in ("items", "users") if name in weights}
    arrays = {name: w.numpy(force=True) for name, w in weights.items()}
    return paper.PaperModel(arrays, logs.item_ids, time.perf_counter() - start)


def _embed(table: Tensor, ids: Tensor) -> Tensor:
    """Unit-length embeddings. It normalises the table or the rows, whichever is smaller."""
    if is_large(table):
        rows: Tensor = paper.unit(rows_of(table, ids))
    else:
        rows = paper.unit(table)[ids] if len(table) < ids.numel() else paper.unit(table[ids])
    return rows


def _initial_weights(logs: Logs, generator: TensorGenerator) -> Weights:
    def layer(inputs: int, outputs: int) -> Tensor:
        return generator.normals(inputs, outputs) / math.sqrt(3 * inputs)

    k, hidden = logs.slate_size, paper.HIDDEN
    weights = {
        # Only an embedding's direction counts, so short ones turn quickly.
        "items": 0.1 * generator.normals(logs.n_items, paper.ITEM_DIMENSIONS),
        "from_items": layer(k * paper.ITEM_DIMENSIONS, hidden),
        "hidden": layer(hidden, hidden),
        "out": layer(hidden, k),
    }
    for name, width in {"bias_1": hidden, "bias_2": hidden, "bias_out": k}.items():
        weights[name] = weights["out"].new_zeros(width)
    if logs.n_users > 1:
        weights["users"] = 0.1 * generator.normals(logs.n_users, paper.USER_DIMENSIONS)
        weights["from_user"] = layer(paper.USER_DIMENSIONS, hidden)
    return weights
