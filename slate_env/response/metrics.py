"""Metrics of predicted click probabilities against held-out clicks."""

from typing import NamedTuple

import numpy as np

from slate_env.numerics.arrays import Array, Bools, Floats


class Metrics(NamedTuple):
    log_loss: float  # in nats per position
    auc: float | None  # None where all responses are alike
    calibration: float  # the expected calibration error, over ten bins
    predicted: float  # responses per slate
    perplexity: float


def click_metrics(probs: Array, clicks: Bools) -> Metrics:
    """Log-loss, AUC and calibration of (N, k) probabilities against (N, k) clicks."""
    from sklearn.metrics import roc_auc_score

    p, y = probs.ravel().astype(float), clicks.ravel()
    bins = np.searchsorted(np.quantile(p, np.arange(1, 10) / 10), p)  # of equal counts
    return Metrics(
        float(slate_losses(probs, clicks).mean()),
        float(roc_auc_score(y, p)) if 0 < y.sum() < len(y) else None,
        float(np.abs(np.bincount(bins, p - y)).sum() / len(p)),
        float(p.sum() / len(clicks)),
        perplexity(probs, clicks),
    )


def perplexity(probs: Array, clicks: Bools) -> float:
    """The mean over positions of the exponential of each one's log-loss."""
    return float(np.exp(_losses(probs, clicks).mean(axis=0, dtype=float)).mean())


def slate_losses(probs: Array, clicks: Bools) -> Floats:
    """(N,) mean log-losses per position, for (N, k) probabilities and clicks."""
    losses: Floats = _losses(probs, clicks).mean(axis=1, dtype=float)
    return losses


def _losses(probs: Array, clicks: Bools) -> Array:
    losses: Array = -np.log(np.where(clicks, probs, 1 - probs).clip(1e-7))
    return losses
