"""Gaussian processes whose kernel parameters are drawn from their posterior by slice sampling."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from slate_env.numerics.arrays import Floats

_BURN_IN, _BURN_IN_AGAIN = 20, 2  # sweeps from the prior mean, and from the last draw
_MIN_NOISE = 1e-12  # as a share of the signal's variance, which keeps the kernel matrix invertible


class KernelChain:
    """A Markov chain over the logs of the signal's variance, the length scales and the noise.

    Inputs lie in the unit cube and outputs are standardised. The priors are normal in those logs.
    """

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._theta = np.empty(0)

    def models(self, x: Floats, y: Floats, count: int) -> list[Any]:
        """`count` fitted regressors of the noise-free function. `alpha` is the noise."""
        width = x.shape[1]
        prior_mean = np.r_[0.0, np.full(width, np.log(0.5 * np.sqrt(width))), -7.0]
        prior_std = np.r_[2.0, np.full(width, 1.2), 5.0]
        gp = GaussianProcessRegressor(_signal(prior_mean) + WhiteKernel(), optimizer=None).fit(x, y)

        def log_posterior(theta: Floats) -> float:
            if theta[-1] < theta[0] + np.log(_MIN_NOISE):
                return -np.inf
            prior = -0.5 * np.sum(((theta - prior_mean) / prior_std) ** 2)
            return float(prior + gp.log_marginal_likelihood(theta, clone_kernel=False))

        fresh = self._theta.shape != prior_mean.shape or not np.isfinite(log_posterior(self._theta))
        theta, draws = prior_mean if fresh else self._theta, []
        for _ in range((_BURN_IN if fresh else _BURN_IN_AGAIN) + count):
            draws.append(theta := slice_sweep(log_posterior, theta, prior_std, self._rng))
        self._theta = theta
        return [
            GaussianProcessRegressor(_signal(t), alpha=np.exp(t[-1]), optimizer=None).fit(x, y)
            for t in draws[-count:]
        ]


def _signal(theta: Floats) -> Any:
    """Matérn 5/2 with a length scale for each dimension, around an unknown constant."""
    matern = Matern(np.exp(theta[1:-1]), nu=2.5)
    return ConstantKernel(np.exp(theta[0])) * matern + ConstantKernel(1.0, "fixed")


def slice_sweep(
    log_density: Callable[[Floats], float], start: Floats, widths: Floats, rng: np.random.Generator
) -> Floats:
    """One slice-sampling move along each coordinate, from a bracket that shrinks (Neal, 2003)."""
    point, density = start.copy(), log_density(start)
    for axis, width in enumerate(widths):
        level, origin = density - rng.exponential(), point[axis]
        low = origin - 2 * width * rng.random()
        high = low + 2 * width
        while True:
            point[axis] = rng.uniform(low, high)
            if (density := log_density(point)) >= level:
                break
            low, high = (point[axis], high) if point[axis] < origin else (low, point[axis])
    return point
