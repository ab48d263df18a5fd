"""The action as one item at a time, for algorithms such as DQN and MaskablePPO."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space

from slate_env.bridges.catalogue import catalogues_of, slate_shape
from slate_env.core.candidates import Candidates
from slate_env.core.observations import NO_ITEM, candidates_of, copied, each, take
from slate_env.core.world import Repeats
from slate_env.numerics.arrays import Bools, Ids
from slate_env.numerics.checks import one_of
from slate_env.numerics.ids import as_slates


class OnePickPerStep(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """The action is `Discrete(n)`, and a slate takes k steps. Only the last one pays.

    The observation is the user's id and then the k picks, with n for a place that is still empty.
    Where it was an array, it is a `Dict` of that "user" and the "picks". A `Dict` gains "picks".
    With `repeats="allow"`, `action_masks` leaves the items that were already picked open.
    """

    def __init__(self, env: gym.Env[Any, Any], repeats: Repeats = "ignore") -> None:
        gym.utils.RecordConstructorArgs.__init__(self, repeats=repeats)
        super().__init__(env)
        self._partial = _PartialSlates(env.observation_space, env.action_space, (), repeats)
        self.observation_space, self.action_space = self._partial.spaces

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        user, info = self.env.reset(**options)
        return self._partial.begin(user), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        if not self._partial.add(action):
            return self._partial.seen(), 0.0, False, False, {"clicks": self._partial.no_clicks()}
        user, *outcome = self.env.step(self._partial.slates)
        return self._partial.begin(user), *outcome  # type: ignore[return-value]

    def action_masks(self) -> Bools:
        """(n,): True for each of the user's candidates that is not yet in the slate.

        Once all of them are, they are all open again, so that the slate can be filled.
        """
        return self._partial.masks([self.get_wrapper_attr("world").candidates])


class VectorOnePickPerStep(VectorWrapper):
    """`OnePickPerStep` for a vector environment. All of its slates fill in step."""

    def __init__(self, env: VectorEnv[Any, Any, Any], repeats: Repeats = "ignore") -> None:
        super().__init__(env)
        if env.metadata.get("autoreset_mode") is not AutoresetMode.SAME_STEP:
            raise ValueError("picks in step need autoreset_mode=AutoresetMode.SAME_STEP")
        self._partial = _PartialSlates(
            env.single_observation_space, env.single_action_space, (env.num_envs,), repeats
        )
        self.single_observation_space, self.single_action_space = self._partial.spaces
        self.observation_space = batch_space(self.single_observation_space, env.num_envs)
        self.action_space = batch_space(self.single_action_space, env.num_envs)

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        if "reset_mask" in (options.get("options") or ()):
            raise ValueError("the slates fill in step, so a part of them cannot be reset")
        users, info = self.env.reset(**options)
        return self._partial.begin(users), info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        if not self._partial.add(actions):
            going_on = np.zeros(self.num_envs, np.bool_)
            info: dict[str, Any] = {"clicks": self._partial.no_clicks(), "_clicks": ~going_on}
            return self._partial.seen(), np.zeros(self.num_envs), going_on, going_on.copy(), info
        users, rewards, terminated, truncated, info = self.env.step(self._partial.slates)
        if "final_obs" in info:
            final = info["final_obs"]
            if getattr(final, "dtype", None) == np.object_:  # Gymnasium's own batches leave gaps
                rows = (take(users, i) if last is None else last for i, last in enumerate(final))
                final = each(lambda *parts: np.array(parts), *rows)
            info["final_obs"] = self._partial.begin(final)
        return self._partial.begin(users), rewards, terminated, truncated, info

    def action_masks(self) -> Bools:
        """(num_envs, n): each row as `OnePickPerStep.action_masks` gives it."""
        return self._partial.masks(self._candidates)

    @cached_property
    def _candidates(self) -> list[Candidates | None]:
        return [catalogue.candidates for catalogue in catalogues_of(self.env)]


def _parts(observed: Any) -> dict[str, Any]:
    return dict(observed) if isinstance(observed, Mapping) else {"user": observed}


class _PartialSlates:
    """The slates so far."""

    def __init__(
        self,
        seen: spaces.Space[Any],
        slates: spaces.Space[Any],
        batch: tuple[int, ...],
        repeats: Repeats,
    ) -> None:
        self._repeats = one_of("repeats", repeats, ("allow", "ignore"))
        self._n, self._k = slate_shape(slates)
        so_far = [self._n + 1] * self._k
        self._by_id = isinstance(seen, spaces.Discrete)
        joined: spaces.Space[Any] = (
            spaces.MultiDiscrete([seen.n, *so_far])
            if isinstance(seen, spaces.Discrete)
            else spaces.Dict({**_parts(seen), "picks": spaces.MultiDiscrete(so_far)})
        )
        picks = spaces.Discrete(self._n, seed=slates.np_random)  # repeats if the slates' samples do
        self.spaces: tuple[spaces.Space[Any], spaces.Space[Any]] = joined, picks
        self.slates: Ids = np.zeros((*batch, self._k), np.int64)
        self._filled: int | None = None

    def seen(self) -> Any:
        if self._by_id:
            return np.concatenate([self._users[..., None], self.slates], axis=-1)
        return copied({**_parts(self._users), "picks": self.slates})

    def begin(self, users: Any) -> Any:
        self._users, self._filled = copied(users), 0
        self.slates = np.full_like(self.slates, self._n)
        return self.seen()

    def add(self, picks: Any) -> bool:
        """Whether that completes the slates."""
        if self._filled is None:
            raise gym.error.ResetNeeded("call reset() before step()")
        self.slates[..., self._filled] = as_slates(picks, self._n, self.slates.shape[:-1])
        self._filled += 1
        return self._filled == self._k

    def no_clicks(self) -> Bools:
        return np.zeros(self.slates.shape, np.bool_)

    def masks(self, candidates: list[Candidates | None]) -> Bools:
        """The items that each slate may take next, given its world's candidates."""
        if self._filled is None:
            raise gym.error.ResetNeeded("call reset() before action_masks()")
        offered = np.ones((len(candidates), self._n), np.bool_)
        if (own := candidates_of(self._users)) is not None:
            offered = np.reshape(own != NO_ITEM, offered.shape)
        for row, by_user in enumerate(candidates):
            if by_user is not None:
                if not self._by_id:
                    raise ValueError("masks need the user's id, and a wrapper below has changed it")
                offered[row] = False
                offered[row, by_user[self._users.item(row)]] = True
        if self._repeats == "ignore":
            unused, picked = offered.copy(), self.slates.reshape(-1, self._k)[:, : self._filled]
            np.put_along_axis(unused, picked, False, axis=1)
            if own is not None:  # a short request leaves its last positions empty
                offered = np.where(offered.all(axis=1, keepdims=True), offered, ~offered)
            offered = np.where(unused.any(axis=1, keepdims=True), unused, offered)
        return offered.reshape(*self.slates.shape[:-1], self._n)
