"""The user browsing model (Dupret and Piwowarski, 2008): examination depends on the last click."""

import numpy as np

from slate_env.click_models.base import sigmoid
from slate_env.click_models.browsing import Browsing
from slate_env.click_models.position_based import examination_prior
from slate_env.numerics.arrays import Bools, Floats

_COUNTS = 4  # of clicks so far that have a logit of their own: 2, 3, 4, and more


class UserBrowsing(Browsing):
    """Its parameters are logits of examination: for each position j, after no click and then after
    a last click at each of the j positions above.

    The last four add to those after a second click, a third, a fourth, and more. At 0 this is the
    paper's model. Real traffic needs them, as a user who has clicked twice often goes on clicking.
    """

    name = "ubm"

    @classmethod
    def prior(cls, clicks: Bools) -> tuple[Floats, Floats]:
        means, deviations = examination_prior(clicks)
        cells = np.tril_indices(len(means))[0]
        return np.pad(means[cells], (0, _COUNTS)), np.pad(deviations[cells], (0, _COUNTS), "edge")

    def _examination(self, k: int) -> Floats:
        logits = np.zeros((k, k, 1))
        logits[np.tri(k, dtype=bool), 0] = self.parameters[:-_COUNTS]
        return sigmoid(logits + np.append(0, self.parameters[-_COUNTS:]))

    def _totals(self, table: Floats) -> Floats:
        by_place = table.sum(axis=2)[np.tri(len(table), dtype=bool)]
        return np.append(by_place, table.sum(axis=(0, 1))[1:])
