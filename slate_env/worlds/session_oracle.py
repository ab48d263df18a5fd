"""The session world's myopic oracle, compiled: greedy construction, then local search."""

import math

import numpy as np

from slate_env.numerics.arrays import Array, Floats, Ids
from slate_env.worlds.session_clicks import DECAY, base_utility, dot, slate_utility, to_click_probs

_SHORTLIST = 4  # items for each position that local search tries: the best on their own


def best_slates(
    params: Floats,
    embeddings: Array,
    topics: Ids,
    quality: Floats,
    states: Array,
    item_values: Floats,
    k: int,
) -> Ids:
    """(B, k) slates that maximise this step's clicks, weighted by (n,) `item_values`.

    Each position is filled greedily from the whole catalogue, and local search then improves the
    slate. Similarity only lowers a utility, so it is computed just for items that could still be
    best.
    """
    n, slates = len(embeddings), np.empty((len(states), k), np.int64)
    base, alone, length = np.empty(n), np.empty(n), min(_SHORTLIST * k, n)
    for row, state in enumerate(states):
        for item in range(n):
            base[item] = base_utility(params, state, embeddings[item], topics[item], quality[item])
            alone[item] = item_values[item] / (1 + math.exp(-base[item]))
        listed = np.flatnonzero(alone >= -np.partition(-alone, length - 1)[length - 1])
        listed = listed[np.argsort(-alone[listed], kind="mergesort")[:length]]
        for i in range(k):
            best, top = 0, -np.inf
            for item in range(n):
                if max(alone[item], 0) * (1 + 1e-9) < top:
                    continue
                similarity, taken = 0.0, False
                for above in slates[row, :i]:
                    similarity = max(similarity, dot(embeddings[item], embeddings[above]))
                    taken |= above == item
                odds = math.exp(slate_utility(params, base[item], similarity, taken))
                if item_values[item] * odds / (1 + odds) > top:
                    best, top = item, item_values[item] * odds / (1 + odds)
            slates[row, i] = best
        items = np.unique(np.concatenate((slates[row], listed)))
        places = np.searchsorted(items, slates[row])
        local_search(params, embeddings[items], base[items], item_values[items], places)
        slates[row] = items[places]
    return slates


def local_search(
    params: Floats, vectors: Array, base: Floats, item_values: Floats, slate: Ids
) -> None:
    """Replace or swap one item at a time, in place, until no such move raises the value."""
    m, k = len(base), len(slate)
    odds_below = np.empty((m, m + 1))  # an item's odds below each other item, or below none
    for item in range(m):
        odds_below[item, m] = math.exp(slate_utility(params, base[item], 0.0, False))
        for above in range(m):
            similarity = max(dot(vectors[item], vectors[above]), 0.0)
            odds_below[item, above] = math.exp(
                slate_utility(params, base[item], similarity, item == above)
            )
    trial, probs, top, moved = slate.copy(), np.empty(k), -np.inf, True
    while moved:
        moved = False
        for position in range(k):
            for item in range(m):
                for i in range(k):
                    trial[i] = slate[position] if slate[i] == item else slate[i]
                trial[position] = item
                for i in range(k):
                    probs[i] = odds_below[trial[i], m]
                    for j in range(i):
                        probs[i] = min(probs[i], odds_below[trial[i], trial[j]])
                to_click_probs(probs, params[DECAY])
                value = 0.0
                for i in range(k):
                    value += probs[i] * item_values[trial[i]]
                if value > top + 1e-12:
                    slate[:], top, moved = trial, value, True
