"""The session world's utilities and click probabilities, compiled.

`params` is an array of the world's arguments, at the indices that are named here.
"""

import math

import numpy as np

from slate_env.click_models.cascade import to_cascade_probs
from slate_env.click_models.multinomial_logit import to_choice_probs
from slate_env.click_models.position_based import to_position_probs
from slate_env.numerics.arrays import Array, Floats, Ids
from slate_env.numerics.compiled import inline_kernel, kernel

CLICK_MODELS = ("position", "cascade", "choice")
MODEL, IGNORE_REPEATS, MAX_STEPS, MATCH, CLICKBAIT, BOREDOM, REDUNDANCY, DECAY = range(8)
DRIFT, FADE, RESTORE, FATIGUE = range(8, 12)
POSITION, _CASCADE = 0, 1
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


@inline_kernel
def to_click_probs(params: Floats, odds: Floats) -> None:
    """Replace each position's exp(utility) by its click probability, in place."""
    model, decay = params[MODEL], params[DECAY]
    if model == POSITION:
        to_position_probs(odds, decay)
    elif model == _CASCADE:
        to_cascade_probs(odds, decay)
    else:
        examined = 1.0
        for i in range(len(odds)):
            odds[i] *= examined
            examined *= decay
        to_choice_probs(odds, 1.0)


@inline_kernel
def slate_utility(params: Floats, base: float, similarity: float, repeat: bool) -> float:
    """The base utility less the redundancy penalty, or −∞ for a repeat that cannot be clicked."""
    utility = min(base - params[REDUNDANCY] * similarity, 300.0)
    # With "and" for "&", Numba would count references.
    unclickable = repeat & (params[IGNORE_REPEATS] > 0)
    return -math.inf if unclickable else float(utility)


@kernel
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
        to_click_probs(params, probs[row])
    return probs
