"""A Gymnasium vector environment as a Stable-Baselines3 `VecEnv`."""

import copy
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv, VectorWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from slate_env.numerics.arrays import Array

_READ_ONLY = ("action_masks", "render")  # so asking the whole batch does not disturb any of it


class SB3VecEnv(VecEnv):
    """Steps the whole batch in one call. Wrap it in `VecMonitor` for episode statistics."""

    def __init__(self, envs: VectorEnv[Any, Any, Any]) -> None:
        if not isinstance(envs, VectorEnv):
            raise TypeError(f"expected a vector environment, as gym.make_vec gives, got {envs!r}")
        if envs.metadata.get("autoreset_mode") is not AutoresetMode.SAME_STEP:
            raise ValueError("Stable-Baselines3 needs autoreset_mode=AutoresetMode.SAME_STEP")
        self.envs = envs
        self._next_reset: dict[str, Any] = {}  # its arguments
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        seeds = super().seed(seed)
        self._next_reset["seed"] = seeds[0]  # the batch counts up from it, as `seeds` does
        return seeds

    def set_options(self, options: list[dict[str, Any]] | dict[str, Any] | None = None) -> None:
        """The batch takes one set of options: of a list, the first."""
        shared = options[0] if isinstance(options, list) else options
        self._next_reset["options"] = copy.deepcopy(shared) or None

    def reset(self) -> Array:
        observations: Array = self.envs.reset(**self._next_reset)[0]
        self._next_reset = {}
        return observations

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, info = self.envs.step(self._actions)
        dones = terminated | truncated
        infos = [{"TimeLimit.truncated": cut} for cut in (truncated & ~terminated).tolist()]
        if dones.any():
            _spread(info["final_obs"], dones, "terminal_observation", infos)
        _spread_all(info, infos)
        _spread_all(info.get("final_info", {}), infos)  # over what a new episode's reset gave
        return observations, rewards.astype(np.float32), dones, infos

    def close(self) -> None:
        self.envs.close()

    def get_images(self) -> Sequence[Any]:
        return self.envs.render() or ()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """Of the batch's own attribute, each index gives the same value."""
        owner, rows = self._owner(attr_name), self._selected(indices)
        if isinstance(owner, SyncVectorEnv) and not hasattr(owner, attr_name):
            return [owner.envs[row].get_wrapper_attr(attr_name) for row in rows]
        return [getattr(owner, attr_name)] * len(rows)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self._require_all(self._selected(indices))
        setattr(self._owner(attr_name), attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        """Calls the batch's method once, and gives each environment its own row of the answer."""
        owner, rows = self._owner(method_name), self._selected(indices)
        if not hasattr(owner, method_name):  # the members of a `SyncVectorEnv` may have it
            return [method(*args, **kwargs) for method in self.get_attr(method_name, rows)]
        if method_name not in _READ_ONLY:
            self._require_all(rows)
        answer = getattr(owner, method_name)(*args, **kwargs)
        if method_name in ("reset", "step"):  # which give several batches
            answer = list(zip(*(_rows(part, self.num_envs) for part in answer), strict=True))
        answers = _rows(answer, self.num_envs)
        return [answers[row] for row in rows]

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        return [False] * len(self._selected(indices))

    def _owner(self, attr_name: str) -> object:
        """The outermost wrapper that has the attribute, or else the environment itself."""
        owner = self.envs
        while isinstance(owner, VectorWrapper) and not hasattr(owner, attr_name):
            owner = owner.env
        return owner

    def _selected(self, indices: VecEnvIndices) -> Sequence[int]:
        everyone = range(self.num_envs)
        if indices is None:
            return everyone
        return [everyone[i] for i in ([indices] if isinstance(indices, int) else indices)]

    def _require_all(self, rows: Sequence[int]) -> None:
        if len(set(rows)) != self.num_envs:
            raise ValueError("the batch is one object, so this cannot be done to a part of it")


def _spread_all(info: dict[str, Any], infos: list[dict[str, Any]]) -> None:
    for name, values in info.items():
        if f"_{name}" in info and not name.startswith("final_"):
            _spread(values, info[f"_{name}"], name, infos)


def _spread(values: Any, mask: Array, name: str, infos: list[dict[str, Any]]) -> None:
    rows = _rows(values, len(infos))
    for own, value, present in zip(infos, rows, mask.tolist(), strict=True):
        if present:
            own[name] = value


def _rows(values: Any, count: int) -> Any:
    """A value for each environment, from an array or from a dict of them with its masks.

    What does not have a row for each environment is shared by all of them.
    """
    if not isinstance(values, dict):
        has_rows = isinstance(values, list | tuple) or getattr(values, "ndim", 0) > 0
        return values if has_rows and len(values) == count else [values] * count
    parts = {name: _rows(part, count) for name, part in values.items() if str(name)[:1] != "_"}
    masks = {name: values.get(f"_{name}", [True] * count) for name in parts}
    return [{name: parts[name][i] for name in parts if masks[name][i]} for i in range(count)]
