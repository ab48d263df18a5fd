"""Models in which a user reads from the top, and may leave after each item."""

import math
from abc import abstractmethod

import numpy as np

from slate_env.click_models.base import ClickModel, Derivatives
from slate_env.click_models.browsing import attraction
from slate_env.numerics.arrays import Array, Bools, Floats
from slate_env.numerics.compiled import inline_kernel, kernel


class Scanning(ClickModel):
    """An item is clicked if the user reaches it, and it is attractive."""

    @abstractmethod
    def _continuation(self, odds: Floats, satisfaction: Array | None) -> tuple[Floats, float]:
        """The probabilities of reading on: (B, k) after a click, and one after a skip."""

    @abstractmethod
    def _chain(
        self, by_click: Floats, by_skip: Floats, after_click: Floats
    ) -> tuple[Floats, Floats | None]:
        """From the gradients in those, to (B, P) in the parameters and (B, k) in satisfaction."""

    def _marginals(self, odds: Floats, satisfaction: Array | None) -> Floats:
        return _marginals(odds, *self._continuation(odds, satisfaction))

    def _draw(self, odds: Floats, uniforms: Floats, satisfaction: Array | None) -> Bools:
        return _draw(odds, *self._continuation(odds, satisfaction), uniforms)

    def derivatives_at(
        self, odds: Floats, clicks: Bools, satisfaction: Array | None
    ) -> Derivatives:
        continuation = self._continuation(odds, satisfaction)
        likelihood, gradient, curvature, by_click, by_skip = _derivatives(
            odds, *continuation, clicks
        )
        each, by_satisfaction = self._chain(by_click, by_skip, continuation[0])
        totals = np.einsum("bp->p", each), np.einsum("bp,bp->p", each, each)
        return Derivatives(likelihood, gradient, curvature, *totals, by_satisfaction)


@inline_kernel
def to_scanning_probs(odds: Floats, after_click: Floats, after_skip: float) -> None:
    """Replace one slate's (k,) odds of attraction by click probabilities, in place."""
    reached = 1.0
    for j in range(len(odds)):
        alpha = attraction(odds[j])
        odds[j] = reached * alpha
        reached = reached * (1 - alpha) * after_skip + odds[j] * after_click[j]


@inline_kernel
def _next_reached(
    reached: float, alpha: float, click: bool, after_click: float, after_skip: float
) -> float:
    """The probability that the user reaches the next position, given the response so far."""
    return after_click if click else reached * (1 - alpha) * after_skip / (1 - reached * alpha)


@kernel
def _marginals(odds: Floats, after_click: Floats, after_skip: float) -> Floats:
    for row in range(len(odds)):
        to_scanning_probs(odds[row], after_click[row], after_skip)
    return odds


@kernel
def _draw(odds: Floats, after_click: Floats, after_skip: float, uniforms: Floats) -> Bools:
    clicks = np.empty(odds.shape, np.bool_)
    for row in range(len(odds)):
        reached = 1.0
        for j in range(odds.shape[1]):
            alpha = attraction(odds[row, j])
            clicks[row, j] = uniforms[row, j] < reached * alpha
            reached = _next_reached(reached, alpha, clicks[row, j], after_click[row, j], after_skip)
    return clicks


@kernel
def _derivatives(
    odds: Floats, after_click: Floats, after_skip: float, clicks: Bools
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """Forward and backward passes. Down to the last click the user surely read each item."""
    count, k = odds.shape
    log_likelihood, gradient, curvature = (
        np.zeros(count),
        np.empty((count, k)),
        np.empty((count, k)),
    )
    by_click, by_skip = np.zeros((count, k)), np.zeros(count)
    alpha, silent = np.empty(k), np.ones(k + 1)  # silent[j]: no click from j on, if j is reached
    for row in range(count):
        reached, last, likelihood = 1.0, -1, 1.0
        for j in range(k):
            alpha[j] = attraction(odds[row, j])
            p = reached * alpha[j]
            curvature[row, j] = p * (1 - alpha[j]) ** 2 / (1 - p)
            likelihood *= p if clicks[row, j] else 1 - p
            last = j if clicks[row, j] else last
            reached = _next_reached(
                reached, alpha[j], clicks[row, j], after_click[row, j], after_skip
            )
            if 0 < likelihood < 1e-200:
                log_likelihood[row], likelihood = log_likelihood[row] + math.log(likelihood), 1.0
        log_likelihood[row] += np.log(likelihood)
        for j in range(k - 1, last, -1):
            silent[j] = (1 - alpha[j]) * (1 - after_skip + after_skip * silent[j + 1])
        read = 1.0  # the posterior probability that the user read position j
        for j in range(k):
            gradient[row, j] = clicks[row, j] - read * alpha[j]
            onward = after_click[row, j] if clicks[row, j] else after_skip
            if j < last:
                slope = 1 / max(onward, 1e-300)
            else:
                total = 1 - onward + onward * silent[j + 1]
                slope, read = (
                    read * (silent[j + 1] - 1) / total,
                    read * onward * silent[j + 1] / total,
                )
            if clicks[row, j]:
                by_click[row, j] = slope
            else:
                by_skip[row] += slope
    return log_likelihood, gradient, curvature, by_click, by_skip
