"""The inner loop of skip-gram."""

from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from slate_env.numerics.arrays import Array, Bools, Floats, Ids
from slate_env.numerics.compiled import reordering_kernel
from slate_env.streams import Streams, advance

_MOST_SHARING = 2  # contexts to one negative, whose step grows with them
_MOST_PURCHASES = 8  # as contexts of one click; a visit with more gives a random run of them


class Corpus(NamedTuple):
    items: Ids  # each click's
    starts: Ids  # of each visit, and the end
    bought: Bools
    kept: Floats  # for each item, the chance that an epoch uses a click on it


class Pools(NamedTuple):
    """A click on item i draws `draws[i]` negatives from `items[starts[i]:][:sizes[i]]`."""

    items: Array
    starts: Ids
    sizes: Ids
    draws: Floats  # on average
    per_context: bool  # each counts once for each of the click's contexts, which share it


class Rules(NamedTuple):
    window: int
    first_rate: float
    last_rate: float


@reordering_kernel
def train(
    corpus: Corpus,
    visits: Ids,
    all_pools: tuple[Pools, ...],
    rules: Rules,
    centres: Array,
    contexts: Array,
    stream: Streams,
) -> None:
    """One pass over these visits."""
    longest = (corpus.starts[visits + 1] - corpus.starts[visits]).max()
    items, purchases = np.empty(longest, np.int64), np.empty(longest, np.int64)
    for done, visit in enumerate(visits):
        rate = float32(rules.first_rate + (rules.last_rate - rules.first_rate) * done / len(visits))
        n_kept = n_bought = 0
        for click in range(corpus.starts[visit], corpus.starts[visit + 1]):
            item = corpus.items[click]
            if corpus.bought[click] and item not in purchases[: min(n_bought, 64)]:
                purchases[n_bought] = item
                n_bought += 1
            if corpus.kept[item] >= 1 or _below(stream, 2**20) < 2**20 * corpus.kept[item]:
                items[n_kept] = item
                n_kept += 1

        for click in range(n_kept):
            item, reach, n_contexts = items[click], 1 + _below(stream, rules.window), 0
            for other in range(max(click - reach, 0), min(click + reach + 1, n_kept)):
                if other != click:
                    _step(centres, item, contexts, items[other], 1, rate)
                    n_contexts += 1
            first = _below(stream, n_bought) if n_bought > _MOST_PURCHASES else 0
            for purchase in range(min(n_bought, _MOST_PURCHASES)):
                bought = purchases[(first + purchase) % n_bought]
                if bought != item:
                    _step(centres, item, contexts, bought, 1, rate)
                    n_contexts += 1

            for pools in all_pools:
                served = n_contexts if pools.per_context else 1
                if pools.draws[item] and served:
                    rounds = (served - 1) // _MOST_SHARING + 1
                    weight = served / rounds
                    for _ in range(int(rounds * pools.draws[item] + _below(stream, 1024) / 1024)):
                        other = pools.items[pools.starts[item] + _below(stream, pools.sizes[item])]
                        _step(centres, item, contexts, other, 0, rate * float32(weight))


@reordering_kernel
def _below(stream: Streams, count: int) -> int:
    return int(np.int64((advance(stream, 0) >> uint64(32)) * uint64(count) >> uint64(32)))


@reordering_kernel
def _step(
    centres: Array, item: int, contexts: Array, other: int, label: int, rate: float32
) -> None:
    score = float32(0)
    for axis in range(centres.shape[1]):
        score += centres[item, axis] * contexts[other, axis]
    step = rate * (float32(label) - float32(1) / (float32(1) + np.exp(-score)))
    for axis in range(centres.shape[1]):
        centre, context = centres[item, axis], contexts[other, axis]
        centres[item, axis] = centre + step * context
        contexts[other, axis] = context + step * centre
