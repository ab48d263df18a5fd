"""The position-interaction world of the List-CVAE paper (Jiang et al., 2019), and its users."""

import numpy as np
from numpy.typing import ArrayLike

from slate_env import streams as random
from slate_env.core.world import MAX_USERS, OneStepWorld, Optimum, Repeats, Step
from slate_env.numerics.arrays import Array, Floats, Ids
from slate_env.numerics.checks import real_number, whole_number
from slate_env.numerics.ids import as_ids
from slate_env.search.beam import beam_search
from slate_env.streams import Streams
from slate_env.worlds import interaction_kernels as kernels
from slate_env.worlds.permutations import Permutations

_ENUMERATION_LIMIT = 2_000_000  # slates
_SEARCH_LIMIT = 2_000_000_000  # entries of W that the widest beam may look at


class InteractionWorld(OneStepWorld):
    """`SlateSim-v0`: an item's clicks depend on its position and on the items above it.

    Position i of slate d is clicked with probability clip(A[d_i] · ∏_{j ≤ i} W[i, d_i, j, d_j], 0,
    1), where A ~ U(0, 1) and W ~ N(mu, sigma²) are all independent.

    Spaces:
        The action is `MultiDiscrete([n_items] * slate_size)`. The observation is always 0.

    Reward:
        The number of clicks.

    Episode end:
        Terminated after one slate.

    Arguments:
        n_items: The size of the catalogue.
        slate_size: The number of positions.
        mu: The mean of W.
        sigma: The standard deviation of W.
        repeats: With "ignore", only an item's first position in a slate can be clicked.
        world_seed: Fixes A and W.
    """

    def __init__(
        self,
        n_items: int = 100,
        slate_size: int = 10,
        mu: float = 1.0,
        sigma: float = 0.5,
        repeats: Repeats = "allow",
        world_seed: int = 0,
    ) -> None:
        super().__init__(n_items, slate_size, repeats=repeats)
        self._mu = real_number("mu", mu)
        self._sigma = real_number("sigma", sigma, 0)
        self.world_seed = whole_number("world_seed", world_seed, 0)
        self._keys = random.for_purpose(self.world_seed, "W", 3).astype(np.uint32)
        self._a = random.uniforms(random.for_purpose(self.world_seed, "A"), self.n_items)[0]
        self._kernel_arguments = self._keys, self._a, self._mu, self._sigma, repeats == "ignore"

    @property
    def mu(self) -> float:
        return self._mu

    @property
    def sigma(self) -> float:
        return self._sigma

    @property
    def attractiveness(self) -> Floats:
        """A, of shape (n,), read-only."""
        return np.broadcast_to(self._a, self._a.shape)

    def interaction(self, i: ArrayLike, d_i: ArrayLike, j: ArrayLike, d_j: ArrayLike) -> Floats:
        """W[i, d_i, j, d_j]: the factor that item d_j at position j puts on d_i at position i."""
        i, j = (as_ids(position, self.slate_size, "position") for position in (i, j))
        d_i, d_j = (as_ids(item, self.n_items, "item id") for item in (d_i, d_j))
        i, d_i, j, d_j = np.broadcast_arrays(i, d_i, j, d_j)
        normals = np.empty(i.size)
        kernels.fill_normals(
            self._keys, i.flatten(), d_i.flatten(), j.flatten(), d_j.flatten(), normals
        )
        return self.mu + self.sigma * normals.reshape(i.shape)

    def optimum(self) -> Optimum:
        """Exhaustive search if that is cheap; else wider beams until every click is certain."""
        n, k = self.n_items, self.slate_size
        enumerable = n**k <= _ENUMERATION_LIMIT
        wider = [w for w in (16, 256, 4096) if w * n * k * k <= 2 * _SEARCH_LIMIT]
        ceiling = min(n, k) if self.repeats == "ignore" else k
        best = Optimum(np.zeros((1, k), np.int64), np.array([-1.0]), exact=False)
        for width in [n ** (k - 1)] if enumerable else [1, *wider]:
            slates = beam_search(lambda rows: self._last_probs(rows, 1)[:, 0], n, k, width)[None]
            rewards = self._last_probs(slates, k).sum(axis=1)
            if rewards[0] > best.rewards[0]:
                best = Optimum(slates, rewards, exact=enumerable or bool(rewards[0] == ceiling))
            if best.exact:
                break
        return best

    def _last_probs(self, slates: Ids, positions: int) -> Floats:
        probs = np.empty((len(slates), positions))
        kernels.fill_probs(*self._kernel_arguments, slates, probs)
        return probs

    def _click_probs(self, slates: Ids, users: Ids) -> Floats:
        return self._last_probs(slates, self.slate_size)

    def _step(self, states: Array, slates: Ids, streams: Streams) -> Step:
        clicks, rewards = np.empty(slates.shape, np.bool_), np.empty(len(slates))
        kernels.fill_clicks(*self._kernel_arguments, slates, streams, clicks, rewards)
        return clicks, rewards, states, True, False


class PersonalWorld(InteractionWorld):
    """`SlateSimPersonal-v0`: `SlateSim-v0`, with the items permuted by π_u for each user u.

    Spaces:
        The action is `MultiDiscrete([n_items] * slate_size)`. The observation is the user's id,
        `Discrete(n_users)`. Users arrive uniformly.

    Reward:
        The number of clicks.

    Episode end:
        Terminated after one slate.

    Arguments:
        Those of `SlateSim-v0`, whose A and W it shares, and `n_users`.
    """

    def __init__(
        self,
        n_items: int = 100,
        slate_size: int = 10,
        mu: float = 1.0,
        sigma: float = 0.5,
        repeats: Repeats = "allow",
        world_seed: int = 0,
        n_users: int = 50,
    ) -> None:
        n_users = whole_number("n_users", n_users, 1, MAX_USERS)
        super().__init__(n_items, slate_size, mu, sigma, repeats, world_seed)
        self.n_users = n_users
        key = int(random.for_purpose(self.world_seed, "permutations")[0]) >> 2
        self._permutations = Permutations(n_users, self.n_items, key)

    def permutation(self, user: int) -> Ids:
        """π_u, of shape (n,): for this user, item d behaves as the base world's item π_u[d]."""
        users = np.array([whole_number("user", user, 0, self.n_users - 1)])
        return self._permutations.apply(np.arange(self.n_items)[None], users).ravel()

    def optimum(self) -> Optimum:
        users, base = self._all_users(), super().optimum()
        slates = np.repeat(base.slates, self.n_users, axis=0)
        own = self._permutations.invert(slates, users)
        return Optimum(own, np.repeat(base.rewards, self.n_users), base.exact)

    def _click_probs(self, slates: Ids, users: Ids) -> Floats:
        return super()._click_probs(self._permutations.apply(slates, users), users)

    def _step(self, states: Array, slates: Ids, streams: Streams) -> Step:
        return super()._step(states, self._permutations.apply(slates, states), streams)
