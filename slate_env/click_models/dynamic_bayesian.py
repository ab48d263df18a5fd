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

    def _satisfied(self, like: Floats, satisfaction: Array | None) -> Floats:
        return np.broadcast_to(
            sigmoid(self.parameters[1] + (0 if satisfaction is None else satisfaction)), like.shape
        )

    def _continuation(self, odds: Floats, satisfaction: Array | None) -> tuple[Floats, float]:
        onward = float(sigmoid(self.parameters[0]))
        return onward * (1 - self._satisfied(odds, satisfaction)), onward

    def _chain(
        self, by_click: Floats, by_skip: Floats, satisfaction: Array | None
    ) -> tuple[Floats, Floats]:
        onward, satisfied = sigmoid(self.parameters[0]), self._satisfied(by_click, satisfaction)
        by_onward = by_click * (1 - satisfied)
        by_satisfaction = -onward * satisfied * by_onward
        first = (np.einsum("bk->b", by_onward) + by_skip) * onward * (1 - onward)
        return np.column_stack([first, np.einsum("bk->b", by_satisfaction)]), by_satisfaction
