"""One user at a time: the environment that `gym.make` returns."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from slate_env import streams as random
from slate_env.arrays import Array
from slate_env.envs.rendering import METADATA, Screen
from slate_env.ids import as_slates
from slate_env.registration import build_world
from slate_env.worlds.world import World


class SlateEnv(gym.Env[Any, Any]):
    """A world as a Gymnasium environment. The world's class documents its spaces and rewards."""

    metadata = METADATA

    def __init__(
        self, world: str | Callable[..., World], render_mode: str | None = None, **arguments: Any
    ) -> None:
        self.world = build_world(world, arguments)
        self.action_space = self.world.action_space()
        self.observation_space = self.world.observation_space()
        self.render_mode = render_mode
        self._screen = None if render_mode is None else Screen(render_mode, 1, self.world)
        self._streams = random.from_seed(0)
        self._seeded_from: np.random.Generator | None = None
        self._states: Array | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            super().reset(seed=seed)
        if self._np_random is None or self._np_random is not self._seeded_from:
            self._seeded_from = self.np_random
            fresh = int(self.np_random.integers(2**63)) if seed is None else seed
            self._streams = random.from_seed(fresh)
        self._states = self.world.start(self._streams)
        if self._screen:
            self._screen.clear(self._states)
        return self._observation(self._states), {}

    def step(self, action: ArrayLike) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Show a slate. A bad one raises a ValueError and leaves the environment as it was."""
        world = self.world
        if self._states is None:
            raise gym.error.ResetNeeded("call reset() before step()")
        slates = as_slates(action, world.n_items, (world.slate_size,))[None]
        clicks, rewards, self._states, terminated, truncated = world._step(
            self._states, slates, self._streams
        )
        if self._screen:
            self._screen.show(slates, clicks, self._states)
        observation = self._observation(self._states)
        return observation, rewards.item(), bool(terminated), bool(truncated), {"clicks": clicks[0]}

    def render(self) -> Any:
        return self._screen.frames()[0] if self._screen else None

    def _observation(self, states: Array) -> Any:
        observations = self.world.observe(states)
        return observations[0] if observations.ndim == 1 else observations[0].copy()
