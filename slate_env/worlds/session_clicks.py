"""The session world's utilities and click probabilities, compiled.

`params` is an array of the world's arguments, at the indices that are named here. What depends on
the click model is compiled in `session_kernels`, once for each.
"""

import math

import numpy as np

from slate_env.numerics.arrays import Array, Floats, Ids
from slate_env.numerics.compiled import inline_kernel

IGNORE_REPEATS, MAX_STEPS, MATCH, CLICKBAIT, BOREDOM, REDUNDANCY, DECAY = range(7)
DRIFT, FADE, RESTORE, FATIGUE = range(7, 11)
_BASE = -3.0  # the utility of an item of average quality that is orthogonal to the interest


@inline_kernel
def dot(first: Array, second: Array) -> float:
    """In double precision, over the length of `second`, so `first` may be a whole state."""
    total = 0.0
    for axis in range(len(second)):
        total += np.float64(first[axis]) * second[axis]
    return total


@inline_kernel
def base_utility(params: Floats, state: Array, vector: Array, topic: int, quality: float) -> float:
    """An item's utility for this user, before the items above it are taken into account."""
    affinity = params[MATCH] * dot(state, vector) - params[CLICKBAIT] * quality
    return float(_BASE + affinity - params[BOREDOM] * state[len(vector) + topic])


def to_click_probs(odds: Floats, decay: float) -> None:
    """Replace each position's exp(utility) by its click probability, in place."""
    raise NotImplementedError("each click model supplies its own")


@inline_kernel
def slate_utility(params: Floats, base: float, similarity: float, repeat: bool) -> float:
    """The base utility less the redundancy penalty, or −∞ for a repeat that cannot be clicked."""
    utility = min(base - params[REDUNDANCY] * similarity, 300.0)
    # With "and" for "&", Numba would count references.
    unclickable = repeat & (params[IGNORE_REPEATS] > 0)
    return -math.inf if unclickable else float(utility)


def click_probs(
    params: Floats, embeddings: Array, topics: Ids, quality: Floats, states: Array, slates: Ids
) -> Floats:
    """(B, k) click probabilities, for B states and (B, k) slates."""
    k, d = slates.shape[1], embeddings.shape[1]
    probs, shown = np.empty(slates.shape), np.empty((k, d))
    for row in range(len(slates)):
        for i in range(k):
            item, similarity, repeat = slates[row, i], 0.0, False
            for axis in range(d):
                shown[i, axis] = embeddings[item, axis]
            for j in range(i):
                similarity = max(similarity, dot(shown[i], shown[j]))
                repeat |= slates[row, j] == item
            base = base_utility(params, states[row], embeddings[item], topics[item], quality[item])
            probs[row, i] = slate_utility(params, base, similarity, repeat)
        for i in range(k):  # in the loop above, each call would wait for its sums
            probs[row, i] = math.exp(probs[row, i])
        to_click_probs(probs[row], params[DECAY])
    return probs
