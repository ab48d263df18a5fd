"""The action as one vector for each position, for algorithms such as SAC and TD3."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorActionWrapper, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from slate_env import streams as random
from slate_env.arrays import Array, Ids
from slate_env.retrieval import Retrieval, directions
from slate_env.worlds.world import Repeats

_DIMENSIONS = 8  # of the vectors for items that have none


class BoxAction(gym.ActionWrapper[Any, Any, Any], gym.utils.RecordConstructorArgs):
    """The action is a `Box` of k·d numbers. Each position shows the item nearest in direction.

    `embeddings` is (n, d). By default it is the world's `item_features`, and where it has none,
    fixed random vectors. Under `repeats="ignore"`, a position skips the items above it.
    """

    def __init__(self, env: gym.Env[Any, Any], embeddings: ArrayLike | None = None) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, embeddings=embeddings)
        super().__init__(env)
        self._decoder = _Decoder(env.action_space, env.unwrapped, embeddings)
        self.action_space = self._decoder.space

    def action(self, action: ArrayLike) -> Ids:
        slate: Ids = self._decoder.slates(action, ())[0]
        return slate


class VectorBoxAction(VectorActionWrapper):
    """`BoxAction` for a vector environment."""

    def __init__(self, env: VectorEnv[Any, Any, Any], embeddings: ArrayLike | None = None) -> None:
        super().__init__(env)
        self._decoder = _Decoder(env.single_action_space, env.unwrapped, embeddings)
        self.single_action_space = self._decoder.space
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def actions(self, actions: Any) -> Any:
        return self._decoder.slates(actions, (self.num_envs,))


def slate_shape(space: spaces.Space[Any]) -> tuple[int, int]:
    """n and k."""
    if not isinstance(space, spaces.MultiDiscrete) or space.nvec.ndim != 1:
        raise TypeError(f"expected an environment whose action is a slate, got one with {space}")
    return int(space.nvec[0]), len(space.nvec)


class _Decoder:
    def __init__(self, space: spaces.Space[Any], env: object, embeddings: ArrayLike | None) -> None:
        n, self._k = slate_shape(space)
        world = getattr(env, "world", None)
        if embeddings is None:
            embeddings = getattr(world, "item_features", None)
        if embeddings is None:
            embeddings = random.uniforms(random.for_purpose(0, "box", n), _DIMENSIONS) - 0.5
        items = np.asarray(embeddings, np.float32)
        if items.ndim != 2 or len(items) != n or not items.size or not np.isfinite(items).all():
            raise ValueError(f"embeddings must be finite and of shape ({n}, d), got {items.shape}")
        self._retrieval = Retrieval(directions(items))
        self._repeats: Repeats = "allow" if world is None else world.repeats
        self.space = spaces.Box(-1, 1, (self._k * items.shape[1],), np.float32)

    def slates(self, actions: ArrayLike, batch: tuple[int, ...]) -> Ids:
        vectors: Array = np.asarray(actions, np.float32)
        if vectors.shape != (shape := (*batch, *self.space.shape)):
            raise ValueError(f"expected an action of shape {shape}, got shape {vectors.shape}")
        if not np.isfinite(vectors).all():
            raise ValueError("the action holds a NaN or an infinity")
        return self._retrieval.slates(
            vectors.reshape(-1, self._k, shape[-1] // self._k), self._repeats
        )
