"""Expectation propagation for logistic regression with a factorised Gaussian posterior.

`state` is (slots, 2): each term's mean and variance. `slots` is (B, k, columns): the terms that are
summed in each impression's logit.
"""

import math

import numpy as np

from slate_env.numerics.arrays import Array, Ids
from slate_env.numerics.compiled import inline_kernel, reordering_kernel

NO_TERM = -1  # in place of a slot


@reordering_kernel
def add_moments(state: Array, slots: Array, means: Array, variances: Array) -> None:
    """Add the terms' means and variances to the (B, k) `means` and `variances`, in place."""
    for row in range(len(slots)):
        for i in range(slots.shape[1]):
            for column in range(slots.shape[2]):
                slot = slots[row, i, column]
                if slot != NO_TERM:
                    means[row, i] += state[slot, 0]
                    variances[row, i] += state[slot, 1]


@inline_kernel
def _observe(mean: float, variance: float, rate: float) -> tuple[float, float, float]:
    """The predictive logit, and the log-likelihood's gradient and negated Hessian in the mean."""
    scale = 1 / math.sqrt(1 + math.pi / 8 * variance)
    prob = 1 / (1 + math.exp(-scale * mean))
    return scale * mean, scale * (rate - prob), scale * scale * prob * (1 - prob)


@reordering_kernel
def _observe_copies(
    mean: float, variance: float, rate: float, count: float
) -> tuple[float, float, float]:
    """`_observe` for `count` identical impressions, which are taken in batches of doubling size.

    The predictive logit is the one after the update, which stands in for leaving one copy out.
    """
    new_mean, new_variance, batch = mean, variance, 1.0
    while count > 0:
        batch = min(batch, count)
        _, gradient, curvature = _observe(new_mean, new_variance, rate)
        shrink = 1 - new_variance * curvature
        new_variance /= 1 + new_variance * batch * curvature / shrink
        new_mean += new_variance * batch * gradient / shrink
        count, batch = count - batch, 2 * batch
    logit = _observe(new_mean, new_variance, rate)[0]
    return logit, (new_mean - mean) / variance, (variance - new_variance) / variance**2


@reordering_kernel
def propagate(
    state: Array,
    unknown: Ids,
    slots: Array,
    rates: Array,
    impressions: Array,
    sites: Array,
    logits: Array,
) -> None:
    """One pass over the impressions, which updates `state` and `sites` in place.

    A site is what one impression adds to a term's precision, and to its precision times mean. With
    empty `sites` this is assumed-density filtering. `logits` enters with the (B, k) offsets, and
    leaves with the leave-one-out predictions.
    """
    width = slots.shape[2]
    columns, means, variances = np.empty(width, np.int64), np.empty(width), np.empty(width)
    for row in range(len(slots)):
        for i in range(slots.shape[1]):
            mean, variance, used = np.float64(logits[row, i]), 0.0, 0
            for column in range(width):
                slot = slots[row, i, column]
                if slot == NO_TERM:
                    continue
                m, v = np.float64(state[slot, 0]), np.float64(state[slot, 1])
                if len(sites):  # the cavity: divide out this impression's site of the last pass
                    inverse = 1 / max(1 - v * sites[row, i, column, 0], 1e-6)
                    m, v = (m - v * sites[row, i, column, 1]) * inverse, v * inverse
                mean, variance = mean + m, variance + v
                columns[used], means[used], variances[used] = column, m, v
                if slot != unknown[column]:
                    used += 1
            rate, count = rates[row, i], 1.0 * impressions[row, i]
            if count == 1:
                logits[row, i], gradient, curvature = _observe(mean, variance, rate)
            else:
                logits[row, i], gradient, curvature = _observe_copies(mean, variance, rate, count)
            for term in range(used):
                own, m, v = columns[term], means[term], variances[term]
                shrink = 1 - v * curvature
                state[slots[row, i, own], 0] = m + v * gradient
                state[slots[row, i, own], 1] = v * shrink
                if len(sites):
                    inverse = 1 / shrink
                    sites[row, i, own, 0] = curvature * inverse
                    sites[row, i, own, 1] = (gradient + m * curvature) * inverse
