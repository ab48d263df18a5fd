"""The action as one item at a time, for algorithms such as DQN."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space

from slate_env.arrays import Ids
from slate_env.bridges.vectors import slate_shape
from slate_env.ids import as_slates


class OnePickPerStep(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """The action is `Discrete(n)`, and a slate takes k steps. Only the last one pays.

    The observation is the user's id and then the k picks, with n for a place that is still empty.
    In a session it is a `Dict` of the "user" and the "picks".
    """

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        self._draft = _Draft(env.observation_space, env.action_space, ())
        self.observation_space, self.action_space = self._draft.spaces

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        user, info = self.env.reset(**options)
        return self._draft.begin(user), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        if not self._draft.add(action):
            return self._draft.seen(), 0.0, False, False, {}
        user, *outcome = self.env.step(self._draft.slates)
        return self._draft.begin(user), *outcome  # type: ignore[return-value]


class VectorOnePickPerStep(VectorWrapper):
    """`OnePickPerStep` for a vector environment. All of its slates fill in step."""

    def __init__(self, env: VectorEnv[Any, Any, Any]) -> None:
        super().__init__(env)
        if env.metadata.get("autoreset_mode") is not AutoresetMode.SAME_STEP:
            raise ValueError("picks in step need autoreset_mode=AutoresetMode.SAME_STEP")
        self._draft = _Draft(env.single_observation_space, env.single_action_space, (env.num_envs,))
        self.single_observation_space, self.single_action_space = self._draft.spaces
        self.observation_space = batch_space(self.single_observation_space, env.num_envs)
        self.action_space = batch_space(self.single_action_space, env.num_envs)

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        if "reset_mask" in (options.get("options") or ()):
            raise ValueError("the slates fill in step, so a part of them cannot be reset")
        users, info = self.env.reset(**options)
        return self._draft.begin(users), info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        if not self._draft.add(actions):
            going_on = np.zeros(self.num_envs, np.bool_)
            return self._draft.seen(), np.zeros(self.num_envs), going_on, going_on.copy(), {}
        users, rewards, terminated, truncated, info = self.env.step(self._draft.slates)
        if "final_obs" in info:
            final = info["final_obs"]
            if final.dtype == object:  # Gymnasium's own batches leave gaps in it
                final = [
                    own if last is None else last for last, own in zip(final, users, strict=True)
                ]
            info["final_obs"] = self._draft.begin(final)
        return self._draft.begin(users), rewards, terminated, truncated, info


class _Draft:
    """The slates so far."""

    def __init__(
        self, seen: spaces.Space[Any], slates: spaces.Space[Any], batch: tuple[int, ...]
    ) -> None:
        self._n, self._k = slate_shape(slates)
        so_far = [self._n + 1] * self._k
        self._by_id = isinstance(seen, spaces.Discrete)
        joined: spaces.Space[Any] = (
            spaces.MultiDiscrete([seen.n, *so_far])
            if isinstance(seen, spaces.Discrete)
            else spaces.Dict({"user": seen, "picks": spaces.MultiDiscrete(so_far)})
        )
        picks = spaces.Discrete(self._n, seed=slates.np_random)  # repeats if the slates' samples do
        self.spaces: tuple[spaces.Space[Any], spaces.Space[Any]] = joined, picks
        self.slates: Ids = np.zeros((*batch, self._k), np.int64)
        self._filled: int | None = None

    def seen(self) -> Any:
        if self._by_id:
            return np.concatenate([self._users[..., None], self.slates], axis=-1)
        return {"user": self._users.copy(), "picks": self.slates.copy()}

    def begin(self, users: Any) -> Any:
        self._users, self._filled = np.array(users), 0
        self.slates = np.full_like(self.slates, self._n)
        return self.seen()

    def add(self, picks: Any) -> bool:
        """Whether that completes the slates."""
        if self._filled is None:
            raise gym.error.ResetNeeded("call reset() before step()")
        self.slates[..., self._filled] = as_slates(picks, self._n, self.slates.shape[:-1])
        self._filled += 1
        return self._filled == self._k
