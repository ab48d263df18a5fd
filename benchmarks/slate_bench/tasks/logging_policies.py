"""A logging policy like a real shop's: mostly one ranker's slate, and a little at random."""

import numpy as np

from slate_env import Logs, OneStepWorld, collect_logs, streams
from slate_env.numerics.arrays import Array, Floats, Ids
from slate_env.search.retrieval import top_k

_EARLIER_SLATES = 10_000  # uniform ones, which the ranker learned from and agents do not get


def rankers_slate(world: OneStepWorld, seed: int) -> Ids:
    """The k items with the highest click rates, best first."""
    earlier = collect_logs(world, _EARLIER_SLATES, int(streams.for_purpose(seed, "earlier")[0]))
    items, n = earlier.slates.ravel(), world.n_items
    clicks, shown = np.bincount(items, earlier.clicks.ravel(), n), np.bincount(items, None, n)
    slate: Ids = top_k((clicks / np.maximum(shown, 1))[None], world.slate_size)[0]
    return slate


def skewed_logs(world: OneStepWorld, n_slates: int, seed: int, share: float) -> Logs:
    """Each user gets the ranker's slate with the chance `share`, and else a uniform one."""
    ranked, n, k = rankers_slate(world, seed), world.n_items, world.slate_size

    def policy(users: Array) -> tuple[Ids, Floats]:
        own = streams.for_purpose(seed, "skew", len(users))
        slates = np.where(streams.uniforms(own, 1) < share, ranked, streams.integers(own, n, k))
        agrees = np.logical_and.accumulate(slates == ranked, axis=1)
        prefixes = share * agrees + (1 - share) * float(n) ** -np.arange(1, k + 1)
        return slates, prefixes / np.insert(prefixes[:, :-1], 0, 1, axis=1)

    return collect_logs(world, n_slates, seed, policy)
