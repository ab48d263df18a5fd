"""The policy that knows nothing."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from slate_env import streams as random
from slate_env.core.candidates import Candidates
from slate_env.core.observations import Observations, candidates_of
from slate_env.numerics.arrays import Floats, Ids
from slate_env.policies.plackett_luce import PlackettLuce
from slate_env.policies.policy import MemorylessPolicy
from slate_env.streams import Streams


class Uniform(MemorylessPolicy):
    """A uniform item at each position, or one of the user's candidates, with repeats.

    A request's own candidates are re-ranked: they come in a uniform order, with no repeats.
    """

    def __init__(
        self, n_items: int, slate_size: int, candidates: Candidates | None = None, seed: int = 0
    ) -> None:
        super().__init__(seed)
        self._n, self._k, self._candidates = n_items, slate_size, candidates
        self._shuffle = PlackettLuce(_level_scores, slate_size)

    def sample(self, observations: Observations, streams: Streams) -> tuple[Ids, Floats]:
        if candidates_of(observations) is not None:
            return self._shuffle.sample(observations, streams)
        if self._candidates is None:
            slates, probs = random.integers(streams, self._n, self._k), np.array(1 / self._n)
        else:
            slates, probs = self._candidates.pick(random.uniforms(streams, self._k), observations)
        return slates, np.broadcast_to(probs, slates.shape)

    def propensities(self, observations: Observations, actions: ArrayLike) -> Floats:
        if candidates_of(observations) is not None:
            return self._shuffle.propensities(observations, actions)
        if self._candidates is None:
            return np.full(np.shape(actions), 1 / self._n)
        users = np.asarray(observations)
        sizes = np.diff(self._candidates.starts)[users, None]
        probs: Floats = self._candidates.allow(np.array(actions, np.int64), users) / sizes
        return probs


def _level_scores(observations: Observations) -> Any:
    return np.zeros(np.shape(observations["candidates"])[1])
