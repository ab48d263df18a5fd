"""The policies that write the reference tasks' logs. Each is made from a world and a seed."""

from typing import TYPE_CHECKING, Any

import numpy as np

import slate_env

if TYPE_CHECKING:
    from slate_env import Policy, World
    from slate_env.numerics.arrays import Array, Floats, Ids

_EARLIER_SLATES = 10_000  # uniform ones, which the ranker learned from and agents do not get
_GREEDY_SHARE = 0.8
_SHARPNESS = 3.0  # of the softmax over cosines


def greedy_slate(world: "World", seed: int) -> "Ids":
    """The k items with the highest click rates, best first."""
    from slate_env import streams
    from slate_env.search.retrieval import top_k

    earlier_seed = int(streams.for_purpose(seed, "earlier")[0])
    earlier = slate_env.collect_logs(world, _EARLIER_SLATES, earlier_seed)
    items, n = earlier.slates.ravel(), world.n_items
    clicks, shown = np.bincount(items, earlier.clicks.ravel(), n), np.bincount(items, None, n)
    slate: Ids = top_k((clicks / np.maximum(shown, 1))[None], world.slate_size)[0]
    return slate


def mostly_greedy(world: "World", seed: int) -> Any:
    """Like a real shop's: 80% of users get one ranker's slate, and the others a uniform one."""
    from slate_env import streams

    ranked, n, k, share = greedy_slate(world, seed), world.n_items, world.slate_size, _GREEDY_SHARE

    def policy(users: "Array") -> "tuple[Ids, Floats]":
        own = streams.for_purpose(seed, "skew", len(users))
        slates = np.where(streams.uniforms(own, 1) < share, ranked, streams.integers(own, n, k))
        agrees = np.logical_and.accumulate(slates == ranked, axis=1)
        prefixes = share * agrees + (1 - share) * float(n) ** -np.arange(1, k + 1)
        return slates, prefixes / np.insert(prefixes[:, :-1], 0, 1, axis=1)

    return policy


def follows_interest(world: "World", seed: int) -> "Policy":
    """A softmax over how well items match the user's interest, blind to boredom and quality."""
    items: Any = world.item_features

    def scores(observations: "Array") -> Any:
        if observations.dtype.kind != "f":
            raise ValueError("this logging policy reads the interest, so it needs observe=state")
        return _SHARPNESS * np.einsum(
            "bd,nd->bn", observations[:, : items.shape[1]], items, dtype=float
        )

    return slate_env.PlackettLuce(scores, world.slate_size)
