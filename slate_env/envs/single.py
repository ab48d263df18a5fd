"""One user at a time: the environment that `gym.make` returns."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from numpy.typing import ArrayLike

from slate_env import streams as random
from slate_env.core.observations import copied, items_at, take
from slate_env.core.world import World
from slate_env.envs.building import build_world
from slate_env.envs.rendering import METADATA, Renderer
from slate_env.envs.signals import no_signals, typed_signals
from slate_env.envs.spec import JsonSpec
from slate_env.numerics.arrays import Array
from slate_env.numerics.ids import as_ids, wrong_shape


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
        self._renderer = None if render_mode is None else Renderer(render_mode, 1, self.world)
        self._streams = random.from_seed(0)
        self._needs_seed = True
        self._states: Array | None = None
        # An array is copied before it is handed out, as it may be a view of the state.
        self._sees_array = self.observation_space.shape != ()
        self._slate_shape = (self.world.slate_size,)
        self._no_clicks = np.zeros(self.world.slate_size, np.bool_)
        self._n_places, self._has_signals = self.world.n_places, bool(self.world.signals)
        is_dict = isinstance(self.observation_space, gym.spaces.Dict)
        self._observe = self._observe_dict if is_dict else self.world.observe
        self._spec: EnvSpec | None = None

    @property
    def spec(self) -> EnvSpec | None:
        """`gym.make` sets a plain `EnvSpec`, which could not write an array as JSON."""
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        self._spec = spec and JsonSpec.from_spec(spec)

    @property
    def np_random(self) -> np.random.Generator:
        """A generator that is assigned here seeds the next `reset`."""
        return super().np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        gym.Env.np_random.fset(self, generator)  # type: ignore[attr-defined]
        self._needs_seed = True

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """`info` has the same keys as after a step, as recorders such as Minari need."""
        if seed is not None or self._needs_seed:
            super().reset(seed=seed)
            fresh = int(self.np_random.integers(2**63)) if seed is None else seed
            self._streams, self._needs_seed = random.from_seed(fresh), False
        world = self.world
        self._states = states = world.start(self._streams)
        if self._renderer:
            self._renderer.clear(states)
        self._seen = seen = self._observe(states)[0]
        info = {"clicks": self._no_clicks.copy()}
        if self._has_signals:
            info |= no_signals(world, self._slate_shape)
        return seen.copy() if self._sees_array else seen, info

    def step(self, action: ArrayLike) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Show a slate. A bad one raises a ValueError and leaves the environment as it was."""
        world, before = self.world, self._states
        if before is None:
            raise gym.error.ResetNeeded("call reset() before step()")
        actions = as_ids(action, self._n_places, "item id")
        if actions.shape != self._slate_shape:  # asked here, since a call costs 2% of a step
            raise wrong_shape(actions, self._slate_shape)
        step: Any = world._step(before, actions[None], self._streams)
        info = {"clicks": step[0][0]}
        if len(step) > 5:
            step, info = step[:5], info | take(typed_signals(step[5]), 0)
        clicks, rewards, states, terminated, truncated = step
        if self._renderer:
            self._renderer.show(items_at(actions[None], world.observe(before)), clicks, states)
        if states is not before:  # a one-step world hands back the same user
            self._states, self._seen = states, self._observe(states)[0]
        seen = self._seen.copy() if self._sees_array else self._seen
        return seen, rewards.item(), bool(terminated), bool(truncated), info

    def _observe_dict(self, states: Array) -> "list[_Request]":
        return [_Request(take(self.world.observe(states), 0))]

    def render(self) -> Any:
        return self._renderer.frames()[0] if self._renderer else None


class _Request(dict[str, Array]):
    """One user's observation, whose copy shares no array with it."""

    def copy(self) -> Any:
        return copied(self)
