"""The inner loop of skip-gram."""

from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from slate_env.numerics.arrays import Array, Bools, Floats, Ids
from slate_env.numerics.compiled import reordering_kernel
from slate_env.streams import Streams, advance

_MAX_SHARING = 2  # contexts that share one negative, whose step is scaled up to match
_MAX_PURCHASES = 8  # as contexts of one click; of more, a random contiguous run is used


class Corpus(NamedTuple):
    items: Ids  # the item of each click
    starts: Ids  # the first click of each visit, and then the number of clicks
    bought: Bools
    keep_probs: Floats  # for each item, the probability that a click on it survives subsampling


class NegativeSampler(NamedTuple):
    """A click on item i draws `draws[i]` negatives from `items[starts[i]:][:sizes[i]]`."""

    items: Array
    starts: Ids
    sizes: Ids
    draws: Floats  # on average
    per_context: bool  # whether `draws` is for each of the click's contexts, or for the click


class Schedule(NamedTuple):
    window: int
    first_rate: float
    last_rate: float


@reordering_kernel
def train(
    corpus: Corpus,
    visits: Ids,
    samplers: tuple[NegativeSampler, ...],
    schedule: Schedule,
    centres: Array,
    contexts: Array,
    stream: Streams,
) -> None:
    """One pass of SGD over these visits, which updates the (n, d) vectors in place."""
    longest = (corpus.starts[visits + 1] - corpus.starts[visits]).max()
    items, purchases = np.empty(longest, np.int64), np.empty(longest, np.int64)
    for done, visit in enumerate(visits):
        change = (schedule.last_rate - schedule.first_rate) * done / len(visits)
        rate = float32(schedule.first_rate + change)
        n_kept = n_bought = 0
        for click in range(corpus.starts[visit], corpus.starts[visit + 1]):
            item = corpus.items[click]
            if corpus.bought[click] and item not in purchases[: min(n_bought, 64)]:
                purchases[n_bought] = item
                n_bought += 1
            keep_prob = corpus.keep_probs[item]
            if keep_prob >= 1 or _randint(stream, 2**20) < 2**20 * keep_prob:
                items[n_kept] = item
                n_kept += 1

        for click in range(n_kept):
            item, window, n_contexts = items[click], 1 + _randint(stream, schedule.window), 0
            for other in range(max(click - window, 0), min(click + window + 1, n_kept)):
                if other != click:
                    _step(centres, item, contexts, items[other], 1, rate)
                    n_contexts += 1
            first = _randint(stream, n_bought) if n_bought > _MAX_PURCHASES else 0
            for purchase in range(min(n_bought, _MAX_PURCHASES)):
                bought = purchases[(first + purchase) % n_bought]
                if bought != item:
                    _step(centres, item, contexts, bought, 1, rate)
                    n_contexts += 1

            for sampler in samplers:
                served = n_contexts if sampler.per_context else 1
                if sampler.draws[item] and served:
                    rounds = (served - 1) // _MAX_SHARING + 1
                    weight = served / rounds
                    count = int(rounds * sampler.draws[item] + _randint(stream, 1024) / 1024)
                    for _ in range(count):
                        place = sampler.starts[item] + _randint(stream, sampler.sizes[item])
                        other = sampler.items[place]
                        _step(centres, item, contexts, other, 0, rate * float32(weight))


@reordering_kernel
def _randint(stream: Streams, count: int) -> int:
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
