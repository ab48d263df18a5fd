"""Simulated annealing on slates, where each click's logit is a sum of unary and pairwise terms."""

import numpy as np

from slate_env.numerics.arrays import Array, Ids
from slate_env.numerics.compiled import reordering_kernel

_FIRST_RATE, _LAST_RATE = 0.7, 0.2  # the target share of Gibbs draws that change an item
_ADAPTATION = 0.02  # the largest relative change of the temperature after one draw
_MAX_TERM = 15.0  # terms are clipped to this size
_GUMBEL = -np.log(-np.log(np.random.default_rng(0).random(2**14))).astype(np.float32)


def anneal(
    shortlists: Ids,
    unary: Array,
    pairwise: Array,
    sweeps: int,
    distinct: bool,
    rng: np.random.Generator,
) -> Ids:
    """(R, k) slates with the most expected clicks, one from each of R independent runs.

    Args:
        shortlists: (k, m) items for each position. Every run starts from the first column.
        unary: (R, k, m) float32 terms of each listed item's logit, for each run.
        pairwise: (k, k, m, m) float32. Entry [i, j, b, a] is what item b of position j adds to the
            logit of item a of position i.
        sweeps: Passes over the positions. Two greedy passes follow.
        distinct: Whether a slate may hold an item only once.
        rng: The source of the draws.
    """
    # As odds against a click, terms multiply, and the inner loops need no exponential.
    unary, incoming = (np.exp(-table.clip(-_MAX_TERM, _MAX_TERM)) for table in (unary, pairwise))
    outgoing = np.ascontiguousarray(incoming.transpose(1, 0, 3, 2))
    target_rates = np.append(np.linspace(_FIRST_RATE, _LAST_RATE, sweeps), [0, 0])
    places = np.zeros(unary.shape[:2], np.int64)
    for odds, slate in zip(unary, places, strict=True):
        offsets = rng.integers(
            len(_GUMBEL) - shortlists.shape[1], size=(len(target_rates), len(shortlists))
        )
        _anneal(
            odds,
            incoming,
            outgoing,
            target_rates,
            _GUMBEL,
            offsets,
            shortlists if distinct else shortlists[:0],
            slate,
        )
    found: Ids = shortlists[np.arange(len(shortlists)), places]
    return found


@reordering_kernel
def _anneal(
    unary: Array,
    incoming: Array,
    outgoing: Array,
    target_rates: Array,
    gumbel: Array,
    offsets: Ids,
    items: Ids,
    best: Ids,
) -> None:
    """Gibbs sampling by the Gumbel-max trick. The best slate that is visited ends in `best`.

    The temperature adapts until draws change an item at each sweep's target rate, so it suits any
    scale of values. Where `items` is not empty, repeats are penalised.
    """
    (k, m), one = unary.shape, np.float32(1)
    slate, top, temperature = best.copy(), -one, 0.03
    odds, values = np.empty(m, np.float32), np.empty(m, np.float32)
    for sweep, target_rate in enumerate(target_rates):
        if not target_rate:
            slate[:], temperature = best, 0.0
        for j in range(k):
            odds[:], values[:] = unary[j], 0
            for i in range(k):
                if i == j:
                    continue
                rest = unary[i, slate[i]]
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
                drawn = values[place] + temperature * gumbel[offsets[sweep, j] + place]
                if drawn > highest:
                    highest, slate[j] = drawn, place
            temperature *= 1 + _ADAPTATION * (target_rate - (slate[j] != before))
            value = values[slate[j]]
            if value > top:
                top, best[:] = value, slate
