"""What a bridge needs to know about the items of the environment that it wraps."""

from typing import Any, Protocol

from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv

from slate_env.core.candidates import Candidates
from slate_env.core.world import Repeats
from slate_env.numerics.arrays import Array


class Catalogue(Protocol):
    """What a world and an agent's `problem` both say."""

    @property
    def n_items(self) -> int: ...
    @property
    def slate_size(self) -> int: ...
    @property
    def repeats(self) -> Repeats: ...
    @property
    def item_features(self) -> Array | None: ...
    @property
    def candidates(self) -> Candidates | None: ...


def catalogues_of(envs: VectorEnv[Any, Any, Any]) -> list[Catalogue]:
    """One for each environment of a batch."""
    inner: Any = envs.unwrapped
    if isinstance(inner, SyncVectorEnv | AsyncVectorEnv):
        return list(inner.get_attr("world"))
    # The harness's environments hide their world.
    return [inner.problem if hasattr(inner, "problem") else inner.world] * envs.num_envs


def slate_shape(space: spaces.Space[Any]) -> tuple[int, int]:
    """n and k."""
    if not isinstance(space, spaces.MultiDiscrete) or space.nvec.ndim != 1:
        raise TypeError(f"expected an environment whose action is a slate, got one with {space}")
    return int(space.nvec[0]), len(space.nvec)
