"""Skip-gram with negative sampling, where a visit is a sentence and its items are the words."""

import math
from collections.abc import Callable

import numpy as np

from slate_env import streams
from slate_env.embedding.kernel import Corpus, NegativeSampler, Schedule, train
from slate_env.embedding.settings import SkipGram
from slate_env.embedding.vectors import ItemVectors
from slate_env.importing.visits import Visits
from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Array, Ids
from slate_env.numerics.ids import as_ids, ids_or_numbers, places_among

_CHUNK = 20_000  # visits between two reports of progress, at most
_SUBSAMPLING = 1e-3  # word2vec's threshold: items with a larger share of clicks are subsampled


def embed(
    visits: Visits,
    settings: SkipGram,
    shown: Logs | None = None,
    advance: Callable[[float], object] = float,
) -> ItemVectors:
    """Learn a unit vector for each item that shares a visit with another click.

    With `shown` slates, the items that were skipped above a click are further negatives for the
    clicked item. `advance` is called with each fraction of the work as it is done.
    """
    n, rng = len(visits.item_ids), np.random.default_rng(settings.seed)
    items = as_ids(visits.items, n, "item id")
    starts = np.flatnonzero(np.diff(visits.visits, prepend=-1, append=-1))
    if not len(items) == len(visits.bought) == len(visits.visits):
        raise ValueError("visits, items and bought must have one entry for each click")
    if not (useful := np.flatnonzero(np.diff(starts) > 1)).size:
        raise ValueError("no visit has two clicks, so no item has a context to learn from")

    counts = np.bincount(items, minlength=n)
    rarity = _SUBSAMPLING * len(items) / np.maximum(counts, 1)
    corpus = Corpus(
        items, starts, visits.bought & (not settings.no_purchase_context), rarity + rarity**0.5
    )
    samplers = (
        _unigram(counts, settings.negatives),
        _same_market(visits.market_of_items(), counts, settings.market_negatives),
        _skipped_above(shown, visits.item_ids, counts),
    )
    centres = ((rng.random((n, settings.dimensions), np.float32)) - 0.5) / settings.dimensions
    contexts, stream = np.zeros_like(centres), streams.for_purpose(settings.seed, "skip-gram")
    n_chunks = math.ceil(len(useful) / _CHUNK)
    rates = np.linspace(settings.learning_rate, 0, settings.epochs * n_chunks + 1).tolist()
    for epoch in range(settings.epochs):
        chunks = np.array_split(rng.permutation(useful), n_chunks)
        for at, chunk in enumerate(chunks, epoch * n_chunks):
            schedule = Schedule(settings.window, rates[at], rates[at + 1])
            train(corpus, chunk, samplers, schedule, centres, contexts, stream)
            advance(1 / (settings.epochs * n_chunks))

    # An item that was only ever a visit's lone click has learned nothing.
    lengths = np.diff(starts)
    known = np.bincount(items[np.repeat(lengths > 1, lengths)], minlength=n) > 0
    vectors = (centres + contexts)[known]  # so that complements are near, as well as substitutes
    if len(vectors) > settings.dimensions:  # remove the common component
        vectors -= vectors.mean(axis=0)
    if not np.isfinite(norms := np.linalg.norm(vectors, axis=1, keepdims=True)).all():
        raise ValueError(f"training diverged at learning_rate={settings.learning_rate}")
    return ItemVectors(vectors / norms, visits.item_ids[known])


def _unigram(counts: Ids, negatives: int) -> NegativeSampler:
    """Negatives from all items, in proportion to their counts to the power 3/4."""
    shares = np.cumsum(counts**0.75)
    size = max(16 * len(counts), 2**16)
    items = np.searchsorted(shares, (np.arange(size) + 0.5) / size * shares[-1])
    return _sampler(items, np.zeros_like(counts), size, negatives, per_context=True)


def _same_market(market_of: Ids | None, counts: Ids, negatives: int) -> NegativeSampler:
    if market_of is None or not negatives:
        return _no_negatives(counts)
    sizes = np.bincount(market_of)
    starts = (np.cumsum(sizes) - sizes)[market_of]
    return _sampler(np.argsort(market_of, kind="stable"), starts, sizes[market_of], negatives, True)


def _skipped_above(shown: Logs | None, item_ids: Array, counts: Ids) -> NegativeSampler:
    """Negatives from the items skipped above a click. Each pair is drawn about once an epoch."""
    if shown is None:
        return _no_negatives(counts)
    numbers = places_among(ids_or_numbers(shown.item_ids, shown.n_items), item_ids)[shown.slates]
    rows, positions = np.nonzero(shown.clicks & (numbers >= 0))
    above = np.arange(shown.slate_size) < positions[:, None]
    clicks, places = np.nonzero(above & ~shown.clicks[rows] & (numbers[rows] >= 0))
    if not len(clicks):
        raise ValueError("in the shown slates, no item of these visits was passed over for another")
    clicked, passed = numbers[rows, positions][clicks], numbers[rows[clicks], places]
    sizes = np.bincount(clicked, minlength=len(counts))
    draws = np.minimum(sizes / np.maximum(counts, 1), 20)
    return _sampler(
        passed[np.argsort(clicked, kind="stable")], np.cumsum(sizes) - sizes, sizes, draws
    )


def _no_negatives(counts: Ids) -> NegativeSampler:
    return _sampler(counts[:0], np.zeros_like(counts), 0, 0)


def _sampler(
    items: Ids, starts: Ids, sizes: Ids | int, draws: Array | int, per_context: bool = False
) -> NegativeSampler:
    each = np.full(len(starts), sizes), np.full(len(starts), draws, float)
    return NegativeSampler(items.astype(np.int32), starts, *each, per_context)
