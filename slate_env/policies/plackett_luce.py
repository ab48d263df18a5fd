"""The Plackett-Luce policy: a softmax over the items that are not yet in the slate."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from slate_env import streams as random
from slate_env.core.observations import NO_ITEM, Observations, batch_size, candidates_of, copied
from slate_env.core.world import MAX_SLATE_SIZE
from slate_env.numerics.arrays import Array, Floats, Ids
from slate_env.numerics.checks import whole_number
from slate_env.numerics.counting import repeated
from slate_env.numerics.ids import as_slates
from slate_env.policies.policy import MemorylessPolicy
from slate_env.search.retrieval import top_k
from slate_env.streams import Streams

_BLOCK = 2**17  # scores at a time
_EMPTY_PLACE = -1e300  # its score: it comes after every item, and before those that are ruled out


class PlackettLuce(MemorylessPolicy):
    """Fills each position with one of the remaining candidates, in proportion to exp(score).

    Args:
        scores: From a batch of B observations to (B, m) logits, or (m,) for all rows alike. There
            is one for each candidate, or for each item. A logit of -inf rules its item out.
        slate_size: The number of positions.
        seed: For calls of `act`. In `collect_logs`, that function's seed fixes the slates.
    """

    def __init__(
        self, scores: Callable[[Observations], ArrayLike], slate_size: int, seed: int = 0
    ) -> None:
        super().__init__(seed)
        if not callable(scores):
            raise TypeError(f"scores must be a function of the observations, got {scores!r}")
        self.scores = scores
        self.slate_size = whole_number("slate_size", slate_size, 1, MAX_SLATE_SIZE)

    def sample(self, observations: Observations, streams: Streams) -> tuple[Ids, Floats]:
        """The k largest of the scores plus Gumbel noise are such a draw."""
        actions = np.empty((len(streams), self.slate_size), np.int64)
        propensities = np.empty(actions.shape)
        for rows, scores in self._blocks(observations):
            noise = -np.log(-np.log(random.uniforms(streams[rows], scores.shape[1])))
            actions[rows] = top_k(scores + noise, self.slate_size)
            propensities[rows] = _conditional_probs(scores, actions[rows])
        return actions, propensities

    def propensities(self, observations: Observations, actions: ArrayLike) -> Floats:
        """(B, k): the probability of each of these choices, given those above it."""
        found, chosen = np.empty((batch_size(observations), self.slate_size)), None
        for rows, scores in self._blocks(observations):
            if chosen is None:
                chosen = as_slates(actions, scores.shape[1], found.shape)
            found[rows] = _conditional_probs(scores, chosen[rows])
        return found

    def _blocks(self, observations: Observations) -> Iterator[tuple[slice, Floats]]:
        count, candidates = batch_size(observations), candidates_of(observations)
        given: Any = self.scores(copied(observations))
        scores = np.asarray(given.numpy(force=True) if hasattr(given, "detach") else given)
        width = (scores if candidates is None else candidates).shape[-1:]
        if not width or scores.shape not in ((count, *width), width):
            raise ValueError(
                f"scores must give a logit for each candidate of each of the {count:,} "
                f"observations, got shape {scores.shape}"
            )
        scores = np.broadcast_to(scores, (count, scores.shape[-1]))
        height = _BLOCK // max(scores.shape[1], 1) + 1
        for rows in (slice(start, start + height) for start in range(0, count, height)):
            yield (
                rows,
                self._checked(scores[rows], None if candidates is None else candidates[rows]),
            )

    def _checked(self, scores: Array, candidates: Array | None) -> Floats:
        checked = scores.astype(float)
        if candidates is not None:
            checked[candidates == NO_ITEM] = _EMPTY_PLACE
        if not (checked < np.inf).all():
            raise ValueError("scores must be finite or -inf, got a NaN or +inf")
        if (fewest := (checked > -np.inf).sum(axis=1).min()) < self.slate_size:
            raise ValueError(f"a slate of {self.slate_size} needs as many items, got {fewest}")
        return checked


def _conditional_probs(scores: Floats, actions: Ids) -> Floats:
    """In logarithms, as subtracting the chosen items' weights from the total would lose digits."""
    chosen, others = np.take_along_axis(scores, actions, axis=1), scores.copy()
    np.put_along_axis(others, actions, -np.inf, axis=1)
    chosen[repeated(actions) & (chosen != _EMPTY_PLACE)] = -np.inf
    top = others.max(axis=1, keepdims=True).clip(_EMPTY_PLACE)
    with np.errstate(divide="ignore", invalid="ignore"):
        rest = top + np.log(np.exp(others - top).sum(axis=1, keepdims=True))
        remaining = np.logaddexp.accumulate(np.hstack([rest, chosen[:, ::-1]]), axis=1)[:, :0:-1]
        probs: Floats = np.nan_to_num(np.exp(chosen - remaining))
    return probs
