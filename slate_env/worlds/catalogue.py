"""Items with embeddings, topics and hidden qualities: generated, or built on given embeddings."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from slate_env import streams as random
from slate_env.numerics.arrays import Array, Floats, Ids
from slate_env.numerics.checks import whole_number
from slate_env.search.retrieval import Retrieval, directions

MAX_DIMENSIONS = 4096
MAX_TOPICS = 1024
MAX_NUMBERS = 500_000_000  # n_items × dimensions
_SPREAD = 0.5  # roughly the distance of an item from its topic's centre
_KMEANS_SAMPLE = 20_000  # items, at most
_KMEANS_ROUNDS = 20
_BLOCK = 2**16  # numbers at a time


class Catalogue(NamedTuple):
    embeddings: Array  # (n, d) unit vectors, float32
    topics: Ids  # (n,)
    centres: Array  # (n_topics, d) unit vectors
    quality: Floats  # (n,) from -1 to 1


def noise(streams: random.Streams, width: int) -> Floats:
    """(B, width) uniform vectors of about unit length."""
    return (random.uniforms(streams, width) - 0.5) * math.sqrt(12 / width)


def generated(n_items: int, n_topics: int, dimensions: int, seed: int) -> Catalogue:
    """Random items around random topic centres. Item i is in topic i mod n_topics."""
    whole_number("dimensions", dimensions, 1, MAX_DIMENSIONS)
    whole_number("n_items × dimensions", n_items * dimensions, 1, MAX_NUMBERS)
    centres = directions(noise(random.for_purpose(seed, "topics", n_topics), dimensions))
    topics = np.arange(n_items) % n_topics
    streams, height = random.for_purpose(seed, "items", n_items), _BLOCK // dimensions
    blocks = (
        directions(centres[topics[rows]] + _SPREAD * noise(streams[rows], dimensions))
        for rows in (slice(start, start + height) for start in range(0, n_items, height))
    )
    return _with_quality(blocks, topics, centres, seed)


def built_on(embeddings: ArrayLike, n_topics: int, seed: int) -> Catalogue:
    """A catalogue on (n, d) embeddings, whose topics are found by spherical k-means."""
    items = _checked(embeddings)
    sample = items[np.argsort(random.for_purpose(seed, "sample", len(items)))[:_KMEANS_SAMPLE]]
    centres, similarity = np.empty((n_topics, items.shape[1])), np.full(len(sample), -np.inf)
    for centre in centres:  # farthest-first initialisation
        centre[:] = sample[similarity.argmin()]
        similarity = np.maximum(similarity, sample @ centre)
    for _ in range(_KMEANS_ROUNDS):
        sums = 1e-9 * centres  # which keeps an empty topic where it is
        np.add.at(sums, _nearest(centres, sample), sample)
        centres = directions(sums)
    return _with_quality([items], _nearest(centres, items), centres, seed)


def _nearest(centres: Array, items: Array) -> Ids:
    return Retrieval(centres, tree=False).best(items)


def _with_quality(blocks: Iterable[Array], topics: Ids, centres: Array, seed: int) -> Catalogue:
    """Add qualities: the ranks of a hidden linear score plus noise of the same variance."""
    n, direction = len(topics), noise(random.for_purpose(seed, "taste"), centres.shape[1])
    parts = ((block.astype(np.float32), (block * direction).sum(axis=1)) for block in blocks)
    items, along = map(np.concatenate, zip(*parts, strict=True))
    idiosyncratic = noise(random.for_purpose(seed, "quality", n), 1)[:, 0]
    ranks = np.argsort(np.argsort(along / (along.std() or 1) + idiosyncratic, kind="stable"))
    return Catalogue(items, topics, centres, (2 * ranks + 1) / n - 1)


def _checked(embeddings: ArrayLike) -> Floats:
    try:
        items = np.array(embeddings, float, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"embeddings must be an array of numbers: {error}") from None
    if items.ndim != 2 or not items.size or items.shape[1] > MAX_DIMENSIONS:
        raise ValueError(
            f"embeddings must have shape (n_items, d), with d up to {MAX_DIMENSIONS:,}, "
            f"got shape {items.shape}"
        )
    sizes = np.abs(items).max(axis=1, keepdims=True)
    if (bad := np.flatnonzero(~(np.isfinite(sizes) & (sizes > 0)))).size:
        row = items[bad[0]]
        fault = "a NaN" if np.isnan(row).any() else "an infinity" if row.any() else "only zeros"
        raise ValueError(f"embeddings must have a direction, and row {bad[0]} holds {fault}")
    return directions(items / sizes)
