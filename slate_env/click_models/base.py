"""What every click model offers."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from slate_env.numerics.arrays import Array, Bools, Floats


class Derivatives(NamedTuple):
    """Of the log-likelihood of B responses. A curvature is the diagonal Fisher information."""

    log_likelihood: Floats  # (B,)
    gradient: Floats  # (B, k), in the scores
    curvature: Floats
    parameter_gradient: Floats  # (P,), summed over the responses
    parameter_curvature: Floats
    satisfaction_gradient: Floats | None = None  # (B, k), in a model that has satisfaction


class ClickModel(ABC):
    """From the scores of a slate's items to its clicks.

    Each method takes (B, k) `scores`, the logits of the items' attraction. A position where the
    (B, k) mask `shown` is false is empty, and never clicked. Only "dbn" reads the (B, k) logits
    `satisfaction`.
    """

    name: ClassVar[str]
    one_click: ClassVar[bool] = False  # whether a slate gets one at most
    has_satisfaction: ClassVar[bool] = False

    def __init__(self, parameters: ArrayLike) -> None:
        self.parameters: Floats = np.array(parameters, float)

    @classmethod
    @abstractmethod
    def prior(cls, clicks: Bools) -> tuple[Floats, Floats]:
        """The (P,) means and standard deviations of a Gaussian prior on the parameters."""

    def marginals(
        self, scores: Array, shown: Bools | None = None, satisfaction: Array | None = None
    ) -> Floats:
        """(B, k): the probability of a click at each position."""
        return self._marginals(self._odds(scores, shown), satisfaction)

    def draw(
        self,
        scores: Array,
        uniforms: Floats,
        shown: Bools | None = None,
        satisfaction: Array | None = None,
    ) -> Bools:
        """(B, k) clicks, from (B, k) uniform numbers."""
        return self._draw(self._odds(scores, shown), uniforms, satisfaction)

    def log_likelihood(
        self,
        scores: Array,
        clicks: Bools,
        shown: Bools | None = None,
        satisfaction: Array | None = None,
    ) -> Floats:
        """(B,): the log-probability of each slate's whole response."""
        return self.derivatives(scores, clicks, shown, satisfaction).log_likelihood

    def derivatives(
        self,
        scores: Array,
        clicks: Bools,
        shown: Bools | None = None,
        satisfaction: Array | None = None,
    ) -> Derivatives:
        return self.derivatives_at(self._odds(scores, shown), clicks, satisfaction)

    def _odds(self, scores: Array, shown: Bools | None) -> Floats:
        odds: Floats = np.exp(np.clip(scores, -30, 30), dtype=float)
        return odds if shown is None else odds * shown

    @abstractmethod
    def _marginals(self, odds: Floats, satisfaction: Array | None) -> Floats: ...

    @abstractmethod
    def _draw(self, odds: Floats, uniforms: Floats, satisfaction: Array | None) -> Bools: ...

    @abstractmethod
    def derivatives_at(
        self, odds: Floats, clicks: Bools, satisfaction: Array | None
    ) -> Derivatives:
        """The same from (B, k) odds of attraction, which are 0 where nothing is shown."""


def sigmoid(logits: ArrayLike) -> Floats:
    probs: Floats = 1 / (1 + np.exp(-np.clip(np.asarray(logits, float), -30, 30)))
    return probs
