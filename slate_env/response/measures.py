"""How well click probabilities match held-out clicks."""

from typing import NamedTuple

import numpy as np

from slate_env.numerics.arrays import Array, Bools, Floats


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
