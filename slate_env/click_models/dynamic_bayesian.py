"""The dynamic Bayesian network (Chapelle and Zhang, 2009): users leave satisfied, or bored."""

import numpy as np

from slate_env.click_models.base import sigmoid
from slate_env.click_models.scanning import Scanning
from slate_env.numerics.arrays import Array, Bools, Floats


class DynamicBayesian(Scanning):
    """Its parameters are the logit of reading on while unsatisfied, and the logit of being
    satisfied by a click, to which each item's `satisfaction` is added."""

    name = "dbn"
    has_satisfaction = True

    @classmethod
    def prior(cls, clicks: Bools) -> tuple[Floats, Floats]:
        return np.array([2.0, 0.0]), np.array([2.0, 3.0])

    def _continuation(self, odds: Floats, satisfaction: Array | None) -> tuple[Floats, float]:
        onward = float(sigmoid(self.parameters[0]))
        logits = np.zeros(odds.shape) if satisfaction is None else satisfaction
        return onward / (1 + np.exp(logits + self.parameters[1])), onward

    def _chain(
        self, by_click: Floats, by_skip: Floats, after_click: Floats
    ) -> tuple[Floats, Floats]:
        onward = float(sigmoid(self.parameters[0]))
        by_logarithm = by_click * after_click
        by_satisfaction = by_logarithm * (after_click / onward - 1)
        first = (np.einsum("bk->b", by_logarithm) + by_skip * onward) * (1 - onward)
        return np.column_stack([first, np.einsum("bk->b", by_satisfaction)]), by_satisfaction
