"""A factorised Gaussian posterior over the terms of the default response model.

A click's logit is the sum of its terms, a prior mean and the network's output. If that sum has mean
m and variance v, the probit approximation gives a click probability of sigmoid(m / √(1 + πv/8)).
"""

import math
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from slate_agents.planner.counts import ClickCounts
from slate_agents.planner.expectation_propagation import NO_TERM, add_moments, propagate
from slate_agents.planner.prior_mean import PriorMean
from slate_env.numerics.arrays import Array, Ids
from slate_env.response import context
from slate_env.response.terms import Terms

_BLOCK = 2**18  # slots at a time
_MAX_SITES = 2**25  # site approximations that are stored for later passes


def probit_scale(variances: Array) -> Array:
    """1 / √(1 + πv/8): the factor by which a variance v shrinks the predictive logit."""
    found: Array = 1 / np.sqrt(1 + math.pi / 8 * variances)
    return found


class Posterior:
    """An independent Gaussian for each term, which starts at 0 with its family's prior variance.

    Slates are (B, k) and users are (B,). `listed` is the slates with the items off their shortlists
    masked, and pairwise families read it instead of the slates.
    """

    def __init__(
        self,
        terms: Mapping[str, Terms],
        priors: Mapping[str, float],
        slate_size: int,
        network: Mapping[str, Array] | None = None,
        prior_mean: PriorMean | None = None,
    ) -> None:
        self.terms, self.priors, self.network = dict(terms), dict(priors), network
        self._prior_mean = prior_mean
        sizes = [len(each.values) for each in terms.values()]
        widths = [slate_size if each.family.others else 1 for each in terms.values()]
        ends, edges = np.cumsum(sizes), np.cumsum(widths)
        self.spans = {n: slice(e - s, e) for n, s, e in zip(terms, sizes, ends, strict=True)}
        self.columns = {n: slice(e - w, e) for n, w, e in zip(terms, widths, edges, strict=True)}
        self.unknown = np.repeat(ends - 1, widths)  # each column's slot for cells not in its table
        self.state = np.zeros((ends[-1], 2), np.float32)  # each slot's mean and variance
        for name, span in self.spans.items():
            self.state[span, 1] = priors[name]

    def slots(self, slates: Ids, users: Ids, listed: Ids | None = None) -> Array:
        """(B, k, columns): the row of `state` of each term in each logit, or `NO_TERM`."""
        slots = np.full((*slates.shape, len(self.unknown)), NO_TERM, np.int32)
        for name, terms in self.terms.items():
            seen = listed if terms.family.is_pairwise and listed is not None else slates
            terms.fill_slots(seen, users, self.spans[name].start, slots[..., self.columns[name]])
        return slots

    def prior_mean(self, slates: Ids) -> Array:
        return (
            np.zeros(slates.shape, np.float32)
            if self._prior_mean is None
            else self._prior_mean(slates)
        )

    def network_logits(self, slates: Ids, users: Ids) -> Array:
        if self.network is None:
            return np.zeros(slates.shape, np.float32)
        who = self.network["users"][users] if "users" in self.network else None
        found: Array = context.logits(self.network, self.network["items"][slates], who)
        return found

    def moments(self, slates: Ids, users: Ids, listed: Ids | None = None) -> tuple[Array, Array]:
        """The (B, k) means and variances of the logits."""
        means, variances = np.zeros((2, *slates.shape), np.float32)
        for rows in self._blocks(slates):
            slots, means[rows] = self._inputs(slates, users, listed, rows)
            add_moments(self.state, slots, means[rows], variances[rows])
        return means, variances

    def update(self, counts: ClickCounts, listed: Ids | None = None, passes: int = 1) -> Array:
        """Condition on clicks by expectation propagation. Returns (N, k) leave-one-out logits.

        If the sites are too many to store, there is only one pass.
        """
        slates, users, rates, impressions, _ = counts
        shape = *slates.shape, len(self.unknown), 2
        passes = passes if math.prod(shape) <= 2 * _MAX_SITES else 1
        sites = np.zeros(shape if passes > 1 else (0, 0, 0, 0), np.float32)
        logits = np.empty(slates.shape, np.float32)
        blocks: Iterable[tuple[slice, Array, Array]] = (
            (rows, *self._inputs(slates, users, listed, rows)) for rows in self._blocks(slates)
        )
        for rows, slots, offsets in [*blocks] * passes if passes > 1 else blocks:
            logits[rows], seen = offsets, (rates[rows], impressions[rows])
            propagate(self.state, self.unknown, slots, *seen, sites[rows], logits[rows])
        return logits

    def _inputs(
        self, slates: Ids, users: Ids, listed: Ids | None, rows: slice
    ) -> tuple[Array, Array]:
        """These rows' slots, and their logits without the terms."""
        slates, users = slates[rows], users[rows]
        slots = self.slots(slates, users, None if listed is None else listed[rows])
        return slots, self.prior_mean(slates) + self.network_logits(slates, users)

    def _blocks(self, slates: Ids) -> Iterator[slice]:
        rows = _BLOCK // (slates.shape[1] * max(len(self.unknown), context.HIDDEN)) + 1
        return (slice(start, start + rows) for start in range(0, len(slates), rows))
