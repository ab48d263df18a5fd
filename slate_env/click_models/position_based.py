"""The position-based model: each item is clicked on its own, if it is examined and attractive."""

import numpy as np

from slate_env.click_models.base import sigmoid
from slate_env.click_models.browsing import Browsing
from slate_env.numerics.arrays import Array, Bools, Floats
from slate_env.numerics.compiled import inline_kernel


@inline_kernel
def to_position_probs(odds: Floats, decay: float) -> None:
    """Replace (k,) odds of attraction by click probabilities, in place.

    Position i is examined with probability decay^i.
    """
    examined = 1.0
    for i in range(len(odds)):
        odds[i] = examined * (odds[i] / (1 + odds[i]))
        examined *= decay


class PositionBased(Browsing):
    """Its parameters are the (k,) logits of examining each position."""

    name = "position"

    @classmethod
    def prior(cls, clicks: Bools) -> tuple[Floats, Floats]:
        return examination_prior(clicks)

    def _examination(self, k: int) -> Floats:
        return np.repeat(sigmoid(self.parameters), k).reshape(k, k, 1)

    def _totals(self, table: Floats) -> Floats:
        totals: Floats = table.sum(axis=(1, 2))
        return totals

    def _marginals(self, odds: Floats, satisfaction: Array | None) -> Floats:
        return sigmoid(self.parameters) * (odds / (1 + odds))


def examination_prior(clicks: Bools) -> tuple[Floats, Floats]:
    """Clicks fix only the product of examination and attraction, so the best place is near 1."""
    rates = clicks.sum(axis=0) + 1.0
    shares = 0.95 * np.sqrt(rates / rates.max())
    return np.log(shares / (1 - shares)), np.full(len(rates), 1.5)
