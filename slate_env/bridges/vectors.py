"""The action as one vector for each position, for algorithms such as SAC and TD3."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorActionWrapper, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from slate_env import streams as random
from slate_env.bridges.catalogue import Catalogue, catalogues_of, slate_shape
from slate_env.core.world import Repeats
from slate_env.numerics.arrays import Array, Ids
from slate_env.numerics.checks import one_of
from slate_env.search.retrieval import Retrieval, directions

_DIMENSIONS = 8  # of the vectors for items that have none


class BoxDecoder:
    """From k·d numbers to a slate: each position shows the item nearest in direction.

    Args:
        catalogue: A world, or an agent's `problem`.
        embeddings: (n, d). By default the `item_features`, or else fixed random vectors.
        repeats: With "ignore", a position skips the items above it. By default, the catalogue's.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        embeddings: ArrayLike | None = None,
        repeats: Repeats | None = None,
    ) -> None:
        n, self._k = catalogue.n_items, catalogue.slate_size
        if embeddings is None:
            embeddings = catalogue.item_features
        if embeddings is None:
            embeddings = random.uniforms(random.for_purpose(0, "box", n), _DIMENSIONS) - 0.5
        items = np.asarray(embeddings, np.float32)
        if items.ndim != 2 or len(items) != n or not items.size or not np.isfinite(items).all():
            raise ValueError(f"embeddings must be finite and of shape ({n}, d), got {items.shape}")
        self._retrieval, self._d = Retrieval(directions(items)), items.shape[1]
        self._repeats: Repeats = one_of(
            "repeats", repeats or catalogue.repeats, ("allow", "ignore")
        )
        self.width = self._k * self._d

    def __call__(self, actions: ArrayLike) -> Ids:
        """(..., k) item ids for (..., k·d) numbers."""
        vectors: Array = np.asarray(actions, np.float32)
        if vectors.shape[-1:] != (self.width,):
            shape = (*vectors.shape[:-1], self.width)
            raise ValueError(f"expected an action of shape {shape}, got shape {vectors.shape}")
        if not np.isfinite(vectors).all():
            raise ValueError("the action holds a NaN or an infinity")
        slates = self._retrieval.slates(vectors.reshape(-1, self._k, self._d), self._repeats)
        return slates.reshape(*vectors.shape[:-1], self._k)


class BoxAction(gym.ActionWrapper[Any, Any, Any], gym.utils.RecordConstructorArgs):
    """The action is a `Box` of k·d numbers. The arguments are those of `BoxDecoder`."""

    def __init__(
        self,
        env: gym.Env[Any, Any],
        embeddings: ArrayLike | None = None,
        repeats: Repeats | None = None,
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, embeddings=embeddings, repeats=repeats)
        super().__init__(env)
        _require_item_actions(env.observation_space, env.action_space)
        self._decode = BoxDecoder(env.get_wrapper_attr("world"), embeddings, repeats)
        self.action_space = _box(self._decode.width, env.action_space)

    def action(self, action: ArrayLike) -> Ids:
        return self._decode(action)


class VectorBoxAction(VectorActionWrapper):
    """`BoxAction` for a vector environment."""

    def __init__(
        self,
        env: VectorEnv[Any, Any, Any],
        embeddings: ArrayLike | None = None,
        repeats: Repeats | None = None,
    ) -> None:
        super().__init__(env)
        _require_item_actions(env.single_observation_space, env.single_action_space)
        self._decode = BoxDecoder(catalogues_of(env)[0], embeddings, repeats)
        self.single_action_space = _box(self._decode.width, env.single_action_space)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def actions(self, actions: Any) -> Any:
        return self._decode(actions)


def _require_item_actions(observations: spaces.Space[Any], actions: spaces.Space[Any]) -> None:
    slate_shape(actions)
    if isinstance(observations, spaces.Dict) and "candidates" in observations.spaces:
        raise TypeError("vectors name items of the whole catalogue, and not a request's candidates")


def _box(width: int, slates: spaces.Space[Any]) -> spaces.Box:
    """Its samples repeat if those of `slates` do."""
    return spaces.Box(-1, 1, (width,), np.float32, seed=slates.np_random)
