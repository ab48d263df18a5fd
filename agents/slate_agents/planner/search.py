"""The best slate from a user's shortlists, by simulated annealing."""

import functools

import numpy as np

from slate_agents.planner.belief import Belief, sharpness
from slate_agents.planner.shortlists import own_moments
from slate_agents.problem import Problem
from slate_env.numerics.arrays import Array, Floats, Ids
from slate_env.numerics.compiled import reordering_kernel
from slate_env.numerics.counting import repeated
from slate_env.response.context import sigmoid
from slate_env.search.ascent import ascend

_RESTLESS, _CALM = 0.7, 0.2  # the share of draws that should change an item, at first and at last
_STEERING = 0.02  # the most that one draw moves the temperature towards that share
_RESTARTS = 8
_LARGEST = 15.0  # of the terms in a table
_GUMBEL = -np.log(-np.log(np.random.default_rng(0).random(2**14))).astype(np.float32)


class Search:
    """It reads each term as its mean, less `caution` times its variance."""

    def __init__(self, problem: Problem, belief: Belief, caution: float) -> None:
        self.belief, self.caution, self.distinct = belief, caution, problem.repeats == "ignore"
        self._pairs = [name for name, terms in belief.terms.items() if terms.family.others]

    def values(self, slates: Ids, user: int, scales: Array | None = None) -> Floats:
        """The clicks that the reading gives these slates, with all at the same `scales`.

        At a scale of its own, a rare click would gain from being uncertain.
        """
        means, variances = self.belief.moments(slates, np.full(len(slates), user))
        scales = sharpness(variances.mean(axis=0)) if scales is None else scales
        values: Floats = sigmoid((means - self.caution * variances) * scales).sum(axis=1)
        return values - slates.shape[1] * repeated(slates).sum(axis=1) if self.distinct else values

    def best(
        self, user: int, lists: Ids, sweeps: int, rng: np.random.Generator, rival: Ids | None = None
    ) -> Ids:
        """`lists` is (k, m). Its first column and `rival` are slates to beat."""
        slates = np.array([lists[:, 0]] if rival is None else [lists[:, 0], rival])
        value = functools.partial(self.values, user=user, scales=self._scales(user, lists))
        if self._pairs:
            own, pairs, _ = self.tables(user, lists)
            found = anneal(
                lists, np.tile(own, (_RESTARTS, 1, 1)), pairs, sweeps, self.distinct, rng
            )
            slates = np.vstack([slates, found])
        slate: Ids = slates[value(slates).argmax()]
        # The tables hold the network only as it acts within a column, and annealing cannot swap.
        if self.belief.network or (self._pairs and self.distinct):
            return ascend(value, np.unique(lists), slate[None], self.distinct)
        return slate

    def tables(self, user: int, lists: Ids) -> tuple[Array, Array, Array]:
        """The reading as a sum of (k, m) own terms and (k, k, m, m) terms from other places.

        The third table holds the own terms' standard deviations.
        """
        belief, (k, m) = self.belief, lists.shape
        means, variances = own_moments(belief, user, lists)
        pairs = np.zeros((k, k, m, m), np.float32)
        for name in self._pairs:
            belief.terms[name].add_to_table(
                pairs, lists, user, belief.state[belief.spans[name]], self.caution
            )
        pairs *= (scales := self._scales(user, lists))[:, None, None, None]
        return (means - self.caution * variances) * scales[:, None], pairs, np.sqrt(variances)

    def _scales(self, user: int, lists: Ids) -> Array:
        _, variances = self.belief.moments(
            np.ascontiguousarray(lists.T), np.full(lists.shape[1], user)
        )
        return sharpness(variances.mean(axis=0))


def anneal(
    lists: Ids,
    own: Array,
    pairs: Array,
    sweeps: int,
    distinct: bool,
    rng: np.random.Generator,
) -> Ids:
    """A slate for each of (R, k, m) own terms. Each run starts from the lists' first column."""
    # As odds against a click, terms multiply, and the inner loops need no exponential.
    own, incoming = (np.exp(-table.clip(-_LARGEST, _LARGEST)) for table in (own, pairs))
    outgoing = np.ascontiguousarray(incoming.transpose(1, 0, 3, 2))
    aims = np.append(np.linspace(_RESTLESS, _CALM, sweeps), [0, 0])
    places = np.zeros(own.shape[:2], np.int64)
    for odds, slate in zip(own, places, strict=True):
        lots = rng.integers(len(_GUMBEL) - lists.shape[1], size=(len(aims), len(lists)))
        _anneal(
            odds, incoming, outgoing, aims, _GUMBEL, lots, lists if distinct else lists[:0], slate
        )
    found: Ids = lists[np.arange(len(lists)), places]
    return found


@reordering_kernel
def _anneal(
    own: Array,
    incoming: Array,
    outgoing: Array,
    aims: Array,
    noise: Array,
    lots: Ids,
    items: Ids,
    best: Ids,
) -> None:
    """Draw each position in turn by its slates' values, and leave the best slate met in `best`.

    The temperature is steered by how often draws change an item, so it suits any scale of values.
    Where the lists' `items` are given, none is drawn that the slate holds at another position.
    """
    (k, m), one = own.shape, np.float32(1)
    slate, top, heat = best.copy(), -one, 0.03
    odds, values = np.empty(m, np.float32), np.empty(m, np.float32)
    for sweep, aim in enumerate(aims):
        if not aim:
            slate[:], heat = best, 0.0
        for j in range(k):
            odds[:], values[:] = own[j], 0
            for i in range(k):
                if i == j:
                    continue
                rest = own[i, slate[i]]
                for other in range(k):
                    if other != j:
                        rest *= incoming[i, other, slate[other], slate[i]]
                on_j, on_i = incoming[j, i, slate[i]], outgoing[j, i, slate[i]]
                for place in range(m):
                    odds[place] *= on_j[place]
                    values[place] += one / (one + rest * on_i[place])
            for place in range(m):
                values[place] += one / (one + odds[place])
            for i in range(len(items)):
                for place in range(m if i != j else 0):
                    values[place] -= k * (items[j, place] == items[i, slate[i]])
            before, highest = slate[j], -np.inf
            for place in range(m):
                drawn = values[place] + heat * noise[lots[sweep, j] + place]
                if drawn > highest:
                    highest, slate[j] = drawn, place
            heat *= 1 + _STEERING * (aim - (slate[j] != before))
            value = values[slate[j]]
            if value > top:
                top, best[:] = value, slate
