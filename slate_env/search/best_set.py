"""The most profitable set of items under multinomial-logit choice."""

import numpy as np

from slate_env.numerics.arrays import Floats, Ids
from slate_env.numerics.compiled import kernel


@kernel
def best_set(preferences: Floats, prices: Floats, slate: Ids) -> None:
    """Fill `slate` with the best set of at most its length. A smaller set repeats its first item.

    A set earns more than λ just if its v·(r − λ) add up to more than λ. So the set with the
    largest such sum, with λ raised to its revenue each time, ends at the optimum.
    """
    k, revenue = len(slate), 0.0
    chosen, gains = np.empty(k, np.int64), np.empty(k)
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
        paid, weight = 0.0, 1.0
        for item in chosen[:count]:
            paid += preferences[item] * prices[item]
            weight += preferences[item]
        if not paid / weight > revenue:
            return
        revenue = paid / weight
        slate[:count], slate[count:] = chosen[:count], chosen[0]
