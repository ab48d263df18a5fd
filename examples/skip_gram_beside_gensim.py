"""Hit rates at 20 and speed of `embed`, beside gensim's Word2Vec and beside popularity.

    python examples/skip_gram_beside_gensim.py CLICKS [BUYS]

A tenth of the visits is held out. From each of their clicks, the 20 most similar other items are
asked to hold the next different item; and from each click that was not bought, an item that was.
"""

import dataclasses
import statistics
import sys
import time

import numpy as np
from gensim.models import Word2Vec
from threadpoolctl import threadpool_limits

from slate_env.embedding.settings import SkipGram
from slate_env.embedding.skip_gram import embed
from slate_env.importing.reading import Reading
from slate_env.importing.table import Account
from slate_env.importing.visits import Visits, read_visits
from slate_env.numerics.ids import places_among

SEEDS = range(3)


def part(clicks, rows):
    return Visits(clicks.visits[rows], clicks.items[rows], clicks.bought[rows], clicks.item_ids)


def by_visit(clicks, column):
    return np.split(column, np.flatnonzero(np.diff(clicks.visits)) + 1)


def hit_rates(scores, test):
    """`scores` is (n, n): of each item as a neighbour of each."""
    scores = np.array(scores, float)
    np.fill_diagonal(scores, -np.inf)
    top = [set(row) for row in np.argpartition(-scores, 20, axis=1)[:, :20].tolist()]
    following, purchases = [], []
    for items, bought in zip(by_visit(test, test.items), by_visit(test, test.bought), strict=True):
        following += [items[i + 1] in top[items[i]] for i in np.flatnonzero(np.diff(items))]
        purchases += [goal in top[item] for item in items[~bought] for goal in set(items[bought])]
    return [statistics.fmean(hits) if hits else np.nan for hits in (following, purchases)]


def ours(training, settings):
    start = time.perf_counter()
    found = embed(training, settings)
    seconds = time.perf_counter() - start
    vectors = np.zeros((len(training.item_ids), settings.dimensions))
    vectors[places_among(found.item_ids, training.item_ids)] = found.vectors
    return vectors, seconds


def gensims(training, settings, summed, sample):
    """With our settings. It too is spared the visits of one click."""
    sentences = [items.tolist() for items in by_visit(training, training.items) if len(items) > 1]
    model = Word2Vec(
        vector_size=settings.dimensions,
        window=settings.window,
        negative=settings.negatives,
        alpha=settings.learning_rate,
        seed=settings.seed,
        sample=sample,
        sg=1,
        min_count=1,
        workers=1,
    )
    model.build_vocab(sentences)
    start = time.perf_counter()
    model.train(sentences, total_examples=len(sentences), epochs=settings.epochs)
    seconds = time.perf_counter() - start
    found = model.wv.vectors + summed * model.syn1neg
    vectors = np.zeros((len(training.item_ids), settings.dimensions))
    vectors[model.wv.index_to_key] = found / np.linalg.norm(found, axis=1, keepdims=True)
    return vectors, seconds


METHODS = {
    "embed": ours,
    "embed, no purchase context": lambda v, s: ours(
        v, dataclasses.replace(s, no_purchase_context=True)
    ),
    "gensim": lambda v, s: gensims(v, s, summed=False, sample=1e-3),
    "gensim, both vectors summed": lambda v, s: gensims(v, s, summed=True, sample=1e-3),
}


def main(clicks_file, buys_file=None):
    clicks = read_visits(clicks_file, buys_file, Reading(), Account(), markets=False)
    ours(clicks, SkipGram(epochs=1))  # compiles
    figures = {name: [] for name in (*METHODS, "popularity")}
    for seed in SEEDS:
        held_out = (np.random.default_rng(seed).random(clicks.visits.max() + 1) < 0.1)[
            clicks.visits
        ]
        training, test, settings = (
            part(clicks, ~held_out),
            part(clicks, held_out),
            SkipGram(seed=seed),
        )
        for name, method in METHODS.items():
            vectors, seconds = method(training, settings)
            rate = settings.epochs * len(training.items) / seconds
            figures[name].append([*hit_rates(vectors @ vectors.T, test), rate])
        counts = np.bincount(training.items, minlength=len(clicks.item_ids))
        figures["popularity"].append([*hit_rates(np.tile(counts, (len(counts), 1)), test), np.nan])
    print(f"{'':28} next click  bought item  clicks a second")
    for name, runs in figures.items():
        print("{:28} {:10.3f} {:12.3f} {:16,.0f}".format(name, *np.mean(runs, axis=0)))


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*sys.argv[1:])
