"""A Gaussian posterior over each term of the default response model.

A click's logit is the sum of its terms, a base and the network's output. With the mean m and the
variance v of that sum, the click's chance is about sigmoid(m / √(1 + πv/8)).
"""

import math
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from slate_agents.planner.base import Base
from slate_agents.planner.evidence import Evidence
from slate_env.numerics.arrays import Array, Ids
from slate_env.numerics.compiled import inline_kernel, reordering_kernel
from slate_env.response import context
from slate_env.response.terms import Terms

NO_TERM = -1  # in place of a slot
_BLOCK = 2**18  # slots at a time
_MOST_SITES = 2**25  # terms whose evidence is remembered, so that a later pass can replace it


def sharpness(variances: Array) -> Array:
    """What uncertainty multiplies a logit by."""
    found: Array = 1 / np.sqrt(1 + math.pi / 8 * variances)
    return found


class Belief:
    """Each term starts at a mean of 0, with its family's prior variance."""

    def __init__(
        self,
        terms: Mapping[str, Terms],
        priors: Mapping[str, float],
        slate_size: int,
        network: Mapping[str, Array] | None = None,
        base: Base | None = None,
    ) -> None:
        self.terms, self.priors, self.network = dict(terms), dict(priors), network
        self._base = base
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
        """(B, k, columns): where each term is in `state`. Pairs of items are read from `listed`."""
        slots = np.full((*slates.shape, len(self.unknown)), NO_TERM, np.int32)
        for name, terms in self.terms.items():
            seen = listed if terms.family.of_item_pairs and listed is not None else slates
            terms.list_slots(seen, users, self.spans[name].start, slots[..., self.columns[name]])
        return slots

    def base(self, slates: Ids) -> Array:
        return np.zeros(slates.shape, np.float32) if self._base is None else self._base(slates)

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
            _add_moments(self.state, slots, means[rows], variances[rows])
        return means, variances

    def absorb(self, evidence: Evidence, listed: Ids | None = None, passes: int = 1) -> Array:
        """Expectation propagation. Returns each logit as the other slates predict it.

        Where evidence is too large to remember term by term, there is only one pass.
        """
        slates, users, rates, counts, _ = evidence
        shape = *slates.shape, len(self.unknown), 2
        passes = passes if math.prod(shape) <= 2 * _MOST_SITES else 1
        sites = np.zeros(shape if passes > 1 else (0, 0, 0, 0), np.float32)
        logits = np.empty(slates.shape, np.float32)
        blocks: Iterable[tuple[slice, Array, Array]] = (
            (rows, *self._inputs(slates, users, listed, rows)) for rows in self._blocks(slates)
        )
        for rows, slots, offsets in [*blocks] * passes if passes > 1 else blocks:
            logits[rows], seen = offsets, (rates[rows], counts[rows])
            _absorb(self.state, self.unknown, slots, *seen, sites[rows], logits[rows])
        return logits

    def _inputs(
        self, slates: Ids, users: Ids, listed: Ids | None, rows: slice
    ) -> tuple[Array, Array]:
        """These rows' slots, and their logits without the terms."""
        slates, users = slates[rows], users[rows]
        slots = self.slots(slates, users, None if listed is None else listed[rows])
        return slots, self.base(slates) + self.network_logits(slates, users)

    def _blocks(self, slates: Ids) -> Iterator[slice]:
        rows = _BLOCK // (slates.shape[1] * max(len(self.unknown), context.HIDDEN)) + 1
        return (slice(start, start + rows) for start in range(0, len(slates), rows))


@reordering_kernel
def _add_moments(state: Array, slots: Array, means: Array, variances: Array) -> None:
    for row in range(len(slots)):
        for i in range(slots.shape[1]):
            for column in range(slots.shape[2]):
                slot = slots[row, i, column]
                if slot != NO_TERM:
                    means[row, i] += state[slot, 0]
                    variances[row, i] += state[slot, 1]


@inline_kernel
def _observe(mean: float, variance: float, rate: float) -> tuple[float, float, float]:
    """The predicted logit, and the log-likelihood's slope and minus its curvature in the mean."""
    scale = 1 / math.sqrt(1 + math.pi / 8 * variance)
    chance = 1 / (1 + math.exp(-scale * mean))
    return scale * mean, scale * (rate - chance), scale * scale * chance * (1 - chance)


@reordering_kernel
def _observe_copies(
    mean: float, variance: float, rate: float, count: float
) -> tuple[float, float, float]:
    """The same for any number of impressions, which are taken in batches that double.

    The prediction is the one after them: for each copy, the others are among the other slates.
    """
    after, spread, batch = mean, variance, 1.0
    while count > 0:
        batch = min(batch, count)
        _, slope, bend = _observe(after, spread, rate)
        left = 1 - spread * bend
        spread /= 1 + spread * batch * bend / left
        after += spread * batch * slope / left
        count, batch = count - batch, 2 * batch
    logit = _observe(after, spread, rate)[0]
    return logit, (after - mean) / variance, (variance - spread) / variance**2


@reordering_kernel
def _absorb(
    state: Array,
    unknown: Ids,
    slots: Array,
    rates: Array,
    counts: Array,
    sites: Array,
    logits: Array,
) -> None:
    """A site is what one impression adds to a term's precision, and to precision times mean."""
    width = slots.shape[2]
    columns, means, variances = np.empty(width, np.int64), np.empty(width), np.empty(width)
    for row in range(len(slots)):
        for i in range(slots.shape[1]):
            mean, variance, used = np.float64(logits[row, i]), 0.0, 0
            for column in range(width):
                slot = slots[row, i, column]
                if slot == NO_TERM:
                    continue
                m, v = np.float64(state[slot, 0]), np.float64(state[slot, 1])
                if len(sites):  # take out what this impression said in the last pass
                    back = 1 / max(1 - v * sites[row, i, column, 0], 1e-6)
                    m, v = (m - v * sites[row, i, column, 1]) * back, v * back
                mean, variance = mean + m, variance + v
                columns[used], means[used], variances[used] = column, m, v
                if slot != unknown[column]:
                    used += 1
            rate, count = rates[row, i], 1.0 * counts[row, i]
            if count == 1:
                logits[row, i], slope, bend = _observe(mean, variance, rate)
            else:
                logits[row, i], slope, bend = _observe_copies(mean, variance, rate, count)
            for term in range(used):
                own, m, v = columns[term], means[term], variances[term]
                left = 1 - v * bend
                state[slots[row, i, own], 0] = m + v * slope
                state[slots[row, i, own], 1] = v * left
                if len(sites):
                    back = 1 / left
                    sites[row, i, own, 0] = bend * back
                    sites[row, i, own, 1] = (slope + m * bend) * back
