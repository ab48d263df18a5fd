"""Models in which a position is examined with a probability that the last click above it sets."""

import math
from abc import abstractmethod

import numpy as np

from slate_env.click_models.base import ClickModel, Derivatives
from slate_env.numerics.arrays import Array, Bools, Floats
from slate_env.numerics.compiled import inline_kernel, kernel


class Browsing(ClickModel):
    """An item is clicked if it is examined and attractive."""

    @abstractmethod
    def _examination(self, k: int) -> Floats:
        """(k, k, C) probabilities of examining a position, after a last click at l - 1 or none.

        The last axis is for one click so far or none, for two, and so on up to C or more.
        """

    @abstractmethod
    def _totals(self, table: Floats) -> Floats:
        """(P,): for each parameter, the sum over the cells of that table whose logit it adds to."""

    def _marginals(self, odds: Floats, satisfaction: Array | None) -> Floats:
        return _marginals(odds, self._examination(odds.shape[1]))

    def _draw(self, odds: Floats, uniforms: Floats, satisfaction: Array | None) -> Bools:
        return _draw(odds, self._examination(odds.shape[1]), uniforms)

    def derivatives_at(
        self, odds: Floats, clicks: Bools, satisfaction: Array | None
    ) -> Derivatives:
        examination = self._examination(odds.shape[1])
        found = browsing_derivatives(odds, examination, clicks)
        return Derivatives(*found[:3], self._totals(found[3]), self._totals(found[4]))


@inline_kernel
def attraction(odds: float) -> float:
    return odds / (1 + odds)


@kernel
def _marginals(odds: Floats, examination: Floats) -> Floats:
    """One pass down the slate, with the distribution of the last click and the count so far."""
    probs, (_, k, levels) = np.zeros(odds.shape), examination.shape
    state = np.empty((k + 1, levels))
    for row in range(len(odds)):
        state[:] = 0
        state[0, 0] = 1
        for j in range(k):
            alpha = attraction(odds[row, j])
            for last in range(j + 1):
                for level in range(min(max(last, 1), levels)):
                    clicked = state[last, level] * examination[j, last, level] * alpha
                    probs[row, j] += clicked
                    state[last, level] -= clicked
                    state[j + 1, _next_level(level, last, levels)] += clicked
    return probs


@inline_kernel
def _next_level(level: int, last: int, levels: int) -> int:
    return min(level + (last > 0), levels - 1)


@kernel
def _draw(odds: Floats, examination: Floats, uniforms: Floats) -> Bools:
    clicks, levels = np.zeros(odds.shape, np.bool_), examination.shape[2]
    for row in range(len(odds)):
        last = level = 0
        for j in range(odds.shape[1]):
            if uniforms[row, j] < examination[j, last, level] * attraction(odds[row, j]):
                clicks[row, j], last, level = True, j + 1, _next_level(level, last, levels)
    return clicks


@kernel
def browsing_derivatives(
    odds: Floats, examination: Floats, clicks: Bools
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """Log-likelihoods, and the gradient and curvature in the scores and in the table's logits."""
    log_likelihood, gradient, curvature = (
        np.zeros(len(odds)),
        np.empty(odds.shape),
        np.empty(odds.shape),
    )
    table_gradient, table_curvature = np.zeros(examination.shape), np.zeros(examination.shape)
    for row in range(len(odds)):
        last, level, likelihood = 0, 0, 1.0
        for j in range(odds.shape[1]):
            gamma, unattractive = examination[j, last, level], 1 / (1 + odds[row, j])
            p = gamma * odds[row, j] * unattractive
            skip = 1 - gamma + gamma * unattractive
            against = p / skip
            slope = 1.0 if clicks[row, j] else -against
            gradient[row, j], curvature[row, j] = slope * unattractive, against * unattractive**2
            table_gradient[j, last, level] += slope * (1 - gamma)
            table_curvature[j, last, level] += against * (1 - gamma) ** 2
            likelihood *= p if clicks[row, j] else skip
            if clicks[row, j]:
                last, level = j + 1, _next_level(level, last, examination.shape[2])
            if 0 < likelihood < 1e-200:
                log_likelihood[row], likelihood = log_likelihood[row] + math.log(likelihood), 1.0
        log_likelihood[row] += np.log(likelihood)
    return log_likelihood, gradient, curvature, table_gradient, table_curvature
