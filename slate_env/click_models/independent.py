"""Independent clicks: the position adds to an item's logit."""

import numpy as np

from slate_env.click_models.base import ClickModel, Derivatives
from slate_env.click_models.browsing import browsing_derivatives
from slate_env.numerics.arrays import Array, Bools, Floats


class Independent(ClickModel):
    """Its parameters are the (k,) additions."""

    name = "independent"

    @classmethod
    def prior(cls, clicks: Bools) -> tuple[Floats, Floats]:
        return np.zeros(clicks.shape[1]), np.full(clicks.shape[1], 2.0)

    def _marginals(self, odds: Floats, satisfaction: Array | None) -> Floats:
        odds = odds * np.exp(self.parameters)
        return odds / (1 + odds)

    def _draw(self, odds: Floats, uniforms: Floats, satisfaction: Array | None) -> Bools:
        return uniforms < self._marginals(odds, None)

    def derivatives_at(
        self, odds: Floats, clicks: Bools, satisfaction: Array | None
    ) -> Derivatives:
        always = np.ones((odds.shape[1], odds.shape[1], 1))
        found = browsing_derivatives(odds * np.exp(self.parameters), always, clicks)[:3]
        return Derivatives(*found, np.einsum("bk->k", found[1]), np.einsum("bk->k", found[2]))
