"""A Gymnasium vector environment as a Stable-Baselines3 `VecEnv`."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from slate_env.arrays import Array


class SB3VecEnv(VecEnv):
    """Steps the whole batch in one call. Wrap it in `VecMonitor` for episode statistics."""

    def __init__(self, envs: VectorEnv[Any, Any, Any]) -> None:
        if not isinstance(envs, VectorEnv):
            raise TypeError(f"expected a vector environment, as gym.make_vec gives, got {envs!r}")
        if envs.metadata.get("autoreset_mode") is not AutoresetMode.SAME_STEP:
            raise ValueError("Stable-Baselines3 needs autoreset_mode=AutoresetMode.SAME_STEP")
        self.envs = envs
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def reset(self) -> Array:
        seed = self._seeds[0]  # the others follow from it, here as in VecEnv.seed
        observations: Array = self.envs.reset(seed=seed, options=self._options[0] or None)[0]
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, info = self.envs.step(self._actions)
        dones = terminated | truncated
        infos = [{"TimeLimit.truncated": cut} for cut in (truncated & ~terminated).tolist()]
        if dones.any():
            _spread(info["final_obs"], dones, "terminal_observation", infos)
        _spread_all(info.get("final_info", {}), infos)
        _spread_all(info, infos)
        return observations, rewards.astype(np.float32), dones, infos

    def close(self) -> None:
        self.envs.close()

    def get_images(self) -> Sequence[Any]:
        return self.envs.render() or ()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """The batch is one object, so each index gives the same value."""
        return [getattr(self._owner(attr_name), attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self._require_all(indices)
        setattr(self._owner(attr_name), attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        self._require_all(indices)
        return [self.get_attr(method_name, 0)[0](*args, **kwargs)] * self.num_envs

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def _owner(self, attr_name: str) -> object:
        """The outermost wrapper that has the attribute, or else the environment itself."""
        owner = self.envs
        while isinstance(owner, VectorWrapper) and not hasattr(owner, attr_name):
            owner = owner.env
        return owner

    def _require_all(self, indices: VecEnvIndices) -> None:
        if len(set(self._get_indices(indices))) != self.num_envs:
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
    """A value for each environment, from an array or from a dict of them with its masks."""
    if not isinstance(values, dict):
        return values
    parts = {name: _rows(part, count) for name, part in values.items() if name[0] != "_"}
    masks = {name: values.get(f"_{name}", [True] * count) for name in parts}
    return [{name: parts[name][i] for name in parts if masks[name][i]} for i in range(count)]
