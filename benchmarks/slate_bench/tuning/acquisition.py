"""Acquisition functions of a Gaussian posterior over a trial's score, which is maximised."""

from typing import Literal, TypeAlias

import numpy as np
from scipy.special import erfcx, log_ndtr, logsumexp, ndtr

from slate_env.numerics.arrays import Floats

Acquisition: TypeAlias = Literal["ei", "pi", "ucb"]
UCB_DEVIATIONS = 2.0
PI_MARGIN = 0.01  # ξ, in standard deviations of the scores; at 0 the steps shrink without end


def acquisition_values(kind: Acquisition, mean: Floats, std: Floats, best: Floats) -> Floats:
    """(points,) values of (points, models) posteriors, averaged over the models.

    `best` is each model's incumbent. For "ei" and "pi" the result is the log of the average, which
    does not underflow far from the incumbent.
    """
    if kind == "ucb":
        bounds: Floats = (mean + UCB_DEVIATIONS * std).mean(axis=1)
        return bounds
    if kind == "pi":
        logs = log_ndtr((mean - best - PI_MARGIN) / std)
    else:
        logs = np.log(std) + _log_improvement((mean - best) / std)
    return np.asarray(logsumexp(logs, axis=1) - np.log(logs.shape[1]))


def _log_improvement(z: Floats) -> Floats:
    """log(φ(z) + z·Φ(z)). Below 0, φ is factored out, as the two terms nearly cancel."""
    below, above = np.clip(z, -1e6, 0), np.maximum(z, 0)
    log_root = 0.5 * np.log(2 * np.pi)
    remainder = np.log1p(below * np.sqrt(np.pi / 2) * erfcx(-below / np.sqrt(2)))
    direct = np.log(np.exp(-0.5 * above**2 - log_root) + above * ndtr(above))
    return np.asarray(np.where(z < 0, remainder - 0.5 * below**2 - log_root, direct))
