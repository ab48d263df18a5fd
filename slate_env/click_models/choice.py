"""The choice model: a multinomial logit in which each position has a weight."""

import numpy as np

from slate_env.click_models.base import ClickModel, Derivatives
from slate_env.click_models.multinomial_logit import to_choice_probs
from slate_env.numerics.arrays import Array, Bools, Floats
from slate_env.numerics.compiled import kernel


class Choice(ClickModel):
    """Its parameters are the (k,) logarithms of the positions' weights, and then the weight of
    choosing nothing. That one is fixed: 1, or 0 for logs in which every slate has a click."""

    name = "choice"
    one_click = True

    @classmethod
    def prior(cls, clicks: Bools) -> tuple[Floats, Floats]:
        k, outside = clicks.shape[1], not clicks.any(axis=1).all()
        return np.append(np.zeros(k), outside), np.full(k + 1, 2.0)

    def _marginals(self, odds: Floats, satisfaction: Array | None) -> Floats:
        return self._probs(odds)[0]

    def _draw(self, odds: Floats, uniforms: Floats, satisfaction: Array | None) -> Bools:
        edges = self._probs(odds)[0].cumsum(axis=1)
        clicks: Bools = np.diff(edges > uniforms[:, :1], axis=1, prepend=False)
        return clicks

    def derivatives_at(
        self, odds: Floats, clicks: Bools, satisfaction: Array | None
    ) -> Derivatives:
        probs, nothing = self._probs(odds)
        count = np.einsum("bk->b", clicks, dtype=int)
        likelihood = np.einsum("bk,bk->b", probs, clicks) * (count == 1) + nothing * (count == 0)
        gradient, curvature = clicks - probs, probs * (1 - probs)
        totals = (np.append(np.einsum("bk->k", part), 0) for part in (gradient, curvature))
        with np.errstate(divide="ignore"):
            return Derivatives(np.log(likelihood), gradient, curvature, next(totals), next(totals))

    def _probs(self, odds: Floats) -> tuple[Floats, Floats]:
        return _choice_probs(odds * np.exp(self.parameters[:-1]), self.parameters[-1])


@kernel
def _choice_probs(weights: Floats, outside: float) -> tuple[Floats, Floats]:
    """Of each item, and of nothing. An empty slate gets nothing, even where that has no weight."""
    nothing, outside = np.empty(len(weights)), max(outside, 1e-300)
    for row in range(len(weights)):
        nothing[row] = outside / to_choice_probs(weights[row], outside)
    return weights, nothing
