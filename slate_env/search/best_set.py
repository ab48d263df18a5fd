"""Exact assortment optimisation under the multinomial logit, by Dinkelbach's method."""

import numpy as np

from slate_env.click_models.multinomial_logit import expected_revenue
from slate_env.numerics.arrays import Floats, Ids
from slate_env.numerics.compiled import kernel


@kernel
def best_set(preferences: Floats, prices: Floats, slate: Ids) -> None:
    """Fill the (k,) `slate` with the set of at most k items that has the highest expected revenue.

    `preferences` v and `prices` r are (n,). A smaller set is padded with its first item.

    A set earns more than λ if and only if Σ v·(r − λ) > λ. Each round takes the k largest positive
    terms and raises λ to that set's revenue, until λ stops rising.
    """
    k, revenue = len(slate), 0.0
    chosen, scratch = np.empty(k, np.int64), np.empty((3, k))
    gains, weights, paid = scratch[0], scratch[1], scratch[2]
    slate[:] = 0
    while True:
        count = 0
        for item in range(len(prices)):
            gain = preferences[item] * (prices[item] - revenue)
            if gain > 0 and (count < k or gain > gains[k - 1]):
                place = min(count, k - 1)
                while place and gains[place - 1] < gain:
                    chosen[place], gains[place] = chosen[place - 1], gains[place - 1]
                    place -= 1
                chosen[place], gains[place], count = item, gain, min(count + 1, k)
        for place in range(count):
            weights[place], paid[place] = preferences[chosen[place]], prices[chosen[place]]
        earned = expected_revenue(weights[:count], paid[:count])
        if not earned > revenue:
            return
        revenue = earned
        slate[:count], slate[count:] = chosen[:count], chosen[0]
