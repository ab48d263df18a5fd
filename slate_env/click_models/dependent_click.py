"""The dependent click model (Guo et al., 2009): a cascade that may go on after a click."""

import numpy as np

from slate_env.click_models.base import sigmoid
from slate_env.click_models.scanning import Scanning
from slate_env.numerics.arrays import Array, Bools, Floats


class DependentClick(Scanning):
    """Its parameters are the (k,) logits of reading on after a click at each position."""

    name = "dcm"

    @classmethod
    def prior(cls, clicks: Bools) -> tuple[Floats, Floats]:
        return np.zeros(clicks.shape[1]), np.full(clicks.shape[1], 3.0)

    def _continuation(self, odds: Floats, satisfaction: Array | None) -> tuple[Floats, float]:
        return np.tile(sigmoid(self.parameters), (len(odds), 1)), 1.0

    def _chain(self, by_click: Floats, by_skip: Floats, after_click: Floats) -> tuple[Floats, None]:
        onward = sigmoid(self.parameters)
        return by_click * (onward * (1 - onward)), None
