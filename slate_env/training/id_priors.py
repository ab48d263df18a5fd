"""The prior of a family of effects, fitted to what the logs alone say of its cells."""

from dataclasses import replace

import numpy as np

from slate_env.numerics.arrays import Array, Floats, Ids
from slate_env.response.id_model import Effect, Regression

EVIDENCE = 3.0  # nats, that bring in a family, a trend or features
_DEVIATIONS = np.geomspace(0.01, 10, 46)  # of a family's effects, that are tried
_UNEVEN = 2.0  # times the variance that chance gives to counts of impressions, to show a ranker
_EXPOSURE_PRECISION = 4.0  # of the slope on the logarithm of a cell's impressions
_FEATURE_VARIANCES = (0.03, 0.3, 3.0)  # of what all features add together, that are tried


def with_prior(
    effect: Effect, gradient: Floats, counts: Ids | None = None, features: Array | None = None
) -> tuple[Effect, float, float]:
    """The effect with a new prior, what moves to the intercept, and the evidence for the family.

    Each cell's likelihood is taken as Gaussian. The prior's mean follows the cells' `counts` of
    impressions and the items' `features`. Its deviation is the posterior mean, which stays above 0
    where the logs are too few to tell.
    """
    h = effect.curvatures
    pulls = gradient + h * effect.values  # h × each cell's own estimate
    ranked = counts is not None and counts.var() > _UNEVEN * counts.mean()
    exposure = np.log((counts + 1) / (counts.min() + 1)) if counts is not None and ranked else 0 * h
    effect, shift = _with_means(effect, pulls, exposure, features)
    squares = (pulls - h * (shift + effect.prior_means)) ** 2
    evidence = np.array(
        [(squares * d**2 / (1 + h * d**2) - np.log1p(h * d**2)).sum() / 2 for d in _DEVIATIONS]
    )
    # On the logarithmic grid, this is a gamma prior of shape ½, which favours no effect at all.
    weights = np.exp(evidence - evidence.max() - _DEVIATIONS) * _DEVIATIONS**0.5
    variance = float(np.average(_DEVIATIONS, weights=weights)) ** 2
    error = np.average((_DEVIATIONS**2 - variance) ** 2, weights=weights) ** 0.5 / variance
    new = replace(
        effect,
        values=effect.values - shift,
        prior_variance=variance,
        variance_error=min(float(error), 1.0),
    )
    return new, shift, float(evidence.max())


def _with_means(
    effect: Effect, pulls: Floats, exposure: Floats, features: Array | None
) -> tuple[Effect, float]:
    """By a Bayesian regression of the cells' own estimates. Also returns its intercept."""
    h, plain = (
        effect.curvatures,
        replace(effect, prior_means=0 * pulls, mean_errors=None, regression=None),
    )
    if features is None and not exposure.any():
        return plain, 0.0
    own = np.empty((len(h), 0)) if features is None else features[effect.cells].astype(float)
    centres, scales, width = (
        own.mean(axis=0),
        np.where(own.std(axis=0) > 0, own.std(axis=0), np.inf),
        own.shape[1],
    )
    x, damping = (
        np.column_stack([np.ones(len(h)), exposure, (own - centres) / scales]),
        1 / (1 + h * effect.prior_variance),
    )
    gram, moments = (x.T * h * damping) @ x, x.T @ (pulls * damping)

    def posterior(variance: float) -> tuple[float, Floats]:
        prior = np.array([1e-3, _EXPOSURE_PRECISION, *[width / variance] * width])
        covariance = np.linalg.inv(gram + np.diag(prior))
        volume = np.linalg.slogdet(covariance)[1] + np.log(prior).sum()
        return (moments @ covariance @ moments + volume) / 2, covariance

    without, best = (
        posterior(1e-12),
        max(map(posterior, _FEATURE_VARIANCES), key=lambda found: found[0]),
    )
    helps = best[0] - without[0] > EVIDENCE
    covariance = (best if helps else without)[1]
    slopes = covariance @ moments
    plain.prior_means = x[:, 1:] @ slopes[1:]
    plain.mean_errors = (exposure - gram[0, 1] / max(gram[0, 0], 1e-12)) * covariance[1, 1] ** 0.5
    if helps and features is not None:
        plain.regression = Regression(
            features, centres, slopes[2:] / scales, covariance[2:, 2:] / np.outer(scales, scales)
        )
    return plain, float(slopes[0]) if helps or exposure.any() else 0.0
