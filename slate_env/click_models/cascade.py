"""The cascade model: a user reads from the top, and clicks the first attractive item."""

import numpy as np

from slate_env.click_models.scanning import Scanning
from slate_env.numerics.arrays import Array, Bools, Floats
from slate_env.numerics.compiled import inline_kernel


@inline_kernel
def to_cascade_probs(odds: Floats, continuation: float) -> None:
    """Replace (k,) odds of attraction by click probabilities, in place.

    After an item that is not clicked, the user reads on with probability `continuation`.
    """
    examined = 1.0
    for i in range(len(odds)):
        attraction = odds[i] / (1 + odds[i])
        odds[i] = examined * attraction
        examined *= 1 - attraction
        examined *= continuation


class Cascade(Scanning):
    """It has no parameters."""

    name = "cascade"
    one_click = True

    @classmethod
    def prior(cls, clicks: Bools) -> tuple[Floats, Floats]:
        return np.empty(0), np.empty(0)

    def _continuation(self, odds: Floats, satisfaction: Array | None) -> tuple[Floats, float]:
        return np.zeros(odds.shape), 1.0

    def _chain(self, by_click: Floats, by_skip: Floats, after_click: Floats) -> tuple[Floats, None]:
        return by_click[:, :0], None
