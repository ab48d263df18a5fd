"""How well click probabilities match held-out clicks."""

from typing import NamedTuple

import numpy as np

from slate_env.arrays import Array, Bools, Floats
from slate_env.counting import renumber
from slate_env.logs import Logs


class Measures(NamedTuple):
    log_loss: float  # in nats a position
    auc: float | None  # None where all responses are alike
    calibration: float  # the mean gap between predicted and observed rates, over ten bins
    predicted: float  # responses a slate


def measure(chances: Array, clicks: Bools) -> Measures:
    from sklearn.metrics import roc_auc_score

    p, y = chances.ravel().astype(float), clicks.ravel()
    bins = np.searchsorted(np.quantile(p, np.arange(1, 10) / 10), p)  # of equal counts
    return Measures(
        float(slate_losses(chances, clicks).mean()),
        float(roc_auc_score(y, p)) if 0 < y.sum() < len(y) else None,
        float(np.abs(np.bincount(bins, p - y)).sum() / len(p)),
        float(p.sum() / len(clicks)),
    )


def slate_losses(chances: Array, clicks: Bools) -> Floats:
    """Each slate's log-loss a position."""
    right = np.where(clicks, chances, 1 - chances).clip(1e-7)
    losses: Floats = -np.log(right).mean(axis=1, dtype=float)
    return losses


def standard_error(values: Floats, logs: Logs) -> float:
    """Of the mean of a value for each slate. Slates of one visit count as one draw."""
    visits = renumber(visits_of(logs), 2**63 - 1)[1]
    return float(np.linalg.norm(np.bincount(visits, values - values.mean())) / len(values))


def clearly_positive(values: Floats, logs: Logs, margin: float = 2) -> bool:
    """By that many standard errors."""
    enough = len(np.unique(visits_of(logs))) >= 8  # for a standard error to mean much
    return enough and bool(values.mean() > margin * standard_error(values, logs))


def visits_of(logs: Logs) -> Array:
    return np.arange(len(logs)) if logs.visits is None else logs.visits
