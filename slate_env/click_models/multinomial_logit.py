"""The multinomial logit: a user chooses at most one item, with probability v_i / (v_0 + Σ v).

An item's weight v is the exponential of its utility, and v_0 is the weight of choosing nothing.
The numbers of worlds depend on the order of these sums, so it never changes.
"""

import numpy as np

from slate_env.numerics.arrays import Floats, Ids
from slate_env.numerics.compiled import inline_kernel, kernel


@inline_kernel
def normaliser(weights: Floats, outside: float) -> float:
    """v_0 + Σ v, for the (k,) weights of one offer and the outside option's weight."""
    total = outside
    for i in range(len(weights)):
        total += weights[i]
    return total


@inline_kernel
def to_choice_probs(weights: Floats, outside: float) -> float:
    """Replace (k,) weights by choice probabilities, in place, and return the normaliser."""
    total = normaliser(weights, outside)
    for i in range(len(weights)):
        weights[i] /= total
    return total


@inline_kernel
def expected_revenue(weights: Floats, prices: Floats) -> float:
    """The mean price paid for an offer with (k,) weights and prices, where v_0 is 1."""
    paid = 0.0
    for i in range(len(weights)):
        paid += weights[i] * prices[i]
    return paid / normaliser(weights, 1.0)


@kernel
def ragged_choice_probs(weights: Floats, starts: Ids) -> tuple[Floats, Floats]:
    """The (M,) choice probabilities and (N,) normalisers of N offers of any sizes.

    Offer i has the weights `weights[starts[i] : starts[i + 1]]`. The outside option is one of
    them wherever it is available.
    """
    probs, totals = weights.copy(), np.empty(len(starts) - 1)
    for offer in range(len(totals)):
        totals[offer] = to_choice_probs(probs[starts[offer] : starts[offer + 1]], 0.0)
    return probs, totals
