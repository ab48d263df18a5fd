"""The List-CVAE paper's response model: a slate's embeddings in, a softmax over 2^k responses."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from slate_env.arrays import Array
from slate_env.fitting.descent import Dice, Losses, descend
from slate_env.logs import Logs

ITEM_DIMENSIONS = 8
USER_DIMENSIONS = 16
MAX_SLATE_SIZE = 14  # 16,384 responses
_HIDDEN = 128
_HELD_OUT = 4096  # rows at most, and a tenth of the logs at most
_CHECKS = 20


def fit_paper_model(
    logs: Logs,
    *,
    steps: int = 2000,
    batch_size: int = 256,
    learning_rate: float = 0.003,
    seed: int = 0,
    device: str = "cpu",
) -> dict[str, Array]:
    """Fit by cross-entropy, and return the weights that did best on held-out rows.

    `items` holds the (n, 8) unit embeddings, and `users` the (n_users, 16) ones if there are
    several users.
    """
    k = logs.slate_size
    if k > MAX_SLATE_SIZE:
        raise ValueError(
            f"the paper's model has an output for each of 2^k responses, so slate_size must be "
            f"{MAX_SLATE_SIZE} or less, got {k}"
        )
    dice = Dice(seed, device)
    weights = _first_weights(logs, dice)
    slates, users = (torch.tensor(column, device=device) for column in (logs.slates, logs.users))
    responses = torch.tensor(logs.clicks @ (1 << np.arange(k)), device=device)
    order = torch.randperm(len(logs), generator=dice.generator, device=device)
    n_held_out = min(_HELD_OUT, len(logs) // 10)
    held_out, training = order[: max(n_held_out, 1)], order[n_held_out:]

    def loss_of(rows: Tensor) -> Tensor:
        return cross_entropy(logits(weights, slates[rows], users[rows]), responses[rows])

    def batch_losses(_: Tensor) -> Losses:
        return {"loss": loss_of(training[dice.integers(len(training), batch_size)])}

    best: dict[str, Array] = {}
    best_loss = np.inf
    for step, _ in descend(weights.values(), batch_losses, steps, learning_rate):
        if (steps - step) % max(steps // _CHECKS, 1) == 0:
            with torch.no_grad():
                loss = float(loss_of(held_out))
            if loss < best_loss:
                best_loss = loss
                best = {name: w.numpy(force=True).copy() for name, w in weights.items()}
    for table in best.keys() & {"items", "users"}:
        best[table] = _unit(best[table])
    return best


def logits(w, slates, users):
    x = _unit(w["items"][slates]).reshape(len(slates), -1) @ w["from_items"] + w["bias_1"]
    if "users" in w:
        x = x + _unit(w["users"][users]) @ w["from_user"]
    x = x.clip(min=0) @ w["hidden"] + w["bias_2"]
    return x.clip(min=0) @ w["out"] + w["bias_out"]


def _unit(vectors):
    return vectors * (vectors * vectors).sum(-1)[..., None] ** -0.5


def _first_weights(logs: Logs, dice: Dice) -> dict[str, Tensor]:
    def layer(inputs: int, outputs: int) -> Tensor:
        return dice.normals(inputs, outputs) / (3 * inputs) ** 0.5

    k = logs.slate_size
    weights = {
        # Only an embedding's direction counts, so short ones turn quickly.
        "items": 0.02 * dice.normals(logs.n_items, ITEM_DIMENSIONS),
        "from_items": layer(k * ITEM_DIMENSIONS, _HIDDEN),
        "bias_1": 0 * dice.normals(_HIDDEN),
        "hidden": layer(_HIDDEN, _HIDDEN),
        "bias_2": 0 * dice.normals(_HIDDEN),
        "out": layer(_HIDDEN, 2**k),
        "bias_out": 0 * dice.normals(2**k),
    }
    if logs.n_users > 1:
        weights["users"] = 0.02 * dice.normals(logs.n_users, USER_DIMENSIONS)
        weights["from_user"] = layer(USER_DIMENSIONS, _HIDDEN)
    return {name: w.requires_grad_() for name, w in weights.items()}
