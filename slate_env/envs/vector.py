"""Many users in one call: the environment that `gym.make_vec` returns."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from slate_env import streams as random
from slate_env.core.observations import Observations, copied, items_at
from slate_env.core.world import MAX_BATCH_NUMBERS, World
from slate_env.envs.building import build_world
from slate_env.envs.rendering import METADATA, Renderer
from slate_env.envs.signals import no_signals, typed_signals
from slate_env.numerics.arrays import Array, Bools, Floats, Ids
from slate_env.numerics.checks import one_of, whole_number
from slate_env.numerics.ids import as_slates


class SlateVectorEnv(VectorEnv[Any, Any, Any]):
    """A world as a natively batched environment.

    It gives what Gymnasium's `SyncVectorEnv` gives over single environments with the same seeds,
    except that `info["clicks"]` always answers the slates, even where `SAME_STEP` has reset a row.
    `max_episode_steps` truncates as Gymnasium's `TimeLimit` does.
    """

    metadata = {**METADATA, "autoreset_mode": AutoresetMode.SAME_STEP}  # noqa: RUF012

    def __init__(
        self,
        world: str | Callable[..., World],
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.SAME_STEP,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        **arguments: Any,
    ) -> None:
        whole_number("num_envs", num_envs, 1, MAX_BATCH_NUMBERS)  # a world may be slow to build
        self._step_limit = None
        if max_episode_steps not in (None, -1):  # to `gym.make`, -1 also means no limit
            self._step_limit = whole_number("max_episode_steps", max_episode_steps, 1)
        self.world = build_world(world, arguments)
        most = MAX_BATCH_NUMBERS // self.world.row_size()
        self.num_envs = whole_number("num_envs", num_envs, 1, most)
        if not isinstance(autoreset_mode, AutoresetMode):
            one_of("autoreset_mode", autoreset_mode, [mode.value for mode in AutoresetMode])
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = {**METADATA, "autoreset_mode": self.autoreset_mode}
        self._n_places = self.world.n_places
        self.single_action_space = self.world.action_space()
        self.single_observation_space = self.world.observation_space()
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.render_mode = render_mode
        self._renderer = (
            None if render_mode is None else Renderer(render_mode, num_envs, self.world)
        )
        self._streams = np.empty(0, np.uint64)
        self._states = np.empty(0)
        self._ended = np.zeros(self.num_envs, np.bool_)
        self._episode_steps = np.zeros(self.num_envs, np.int64)  # counted only under a limit

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        """Environment i gets the seed `seed + i`. `options={"reset_mask": mask}` resets some."""
        rows = np.ones(self.num_envs, np.bool_)
        if options and "reset_mask" in options:
            self._require_reset()
            rows = np.asarray(options["reset_mask"])
            if rows.shape != (self.num_envs,) or rows.dtype != np.bool_:
                raise ValueError(
                    f"reset_mask must be {self.num_envs} booleans, "
                    f"got shape {rows.shape} and type {rows.dtype}"
                )
        self._seed(seed, rows)
        self._restart(rows)
        if self._renderer:
            self._renderer.clear(self._states, rows)
        no_clicks = np.zeros((self.num_envs, self.world.slate_size), np.bool_)
        feedback = {"clicks": no_clicks} | no_signals(self.world, no_clicks.shape)
        return self._observations(), _masked(feedback, rows)

    def step(self, actions: ArrayLike) -> tuple[Any, Floats, Bools, Bools, dict[str, Any]]:
        """Show (num_envs, k) slates. A bad one raises a ValueError and changes nothing."""
        self._require_reset()
        slates = as_slates(actions, self._n_places, (self.num_envs, self.world.slate_size))
        waiting = self._ended
        n_waiting = np.count_nonzero(waiting)  # which takes a tenth of the time of any() or all()
        if n_waiting and self.autoreset_mode is AutoresetMode.DISABLED:
            raise gym.error.ResetNeeded(
                f"environment {waiting.argmax()} has ended, and autoreset is disabled: "
                'call reset(options={"reset_mask": terminated | truncated})'
            )
        playing = ~waiting
        shown = items_at(slates, self.world.observe(self._states)) if self._renderer else slates
        step = self._play(slates, playing if n_waiting else None)
        clicks, rewards, terminated, truncated, signals = step
        # A row that is reset in this step has clicks too, all False.
        info: dict[str, Any] = {
            "clicks": clicks,
            "_clicks": playing | waiting if n_waiting else playing,
        }
        if signals:
            info |= _masked(signals, playing | waiting)
        if self._step_limit:
            self._episode_steps += playing
            truncated |= playing & (self._episode_steps >= self._step_limit)
        self._ended = ended = terminated | truncated
        if self._renderer:
            self._renderer.show(shown, clicks, self._states)
        if self.autoreset_mode is not AutoresetMode.SAME_STEP:
            self._restart(waiting)
        elif n_ended := np.count_nonzero(ended):
            final_clicks = clicks.copy() if n_ended == self.num_envs else clicks & ended[:, None]
            info["final_obs"], info["_final_obs"] = self._observations(), ended.copy()
            info["final_info"] = {"clicks": final_clicks, "_clicks": ended.copy()}
            if signals:
                info["final_info"] |= _masked(copied(signals), ended)
            info["_final_info"] = ended.copy()
            self._restart(ended)
        if self._renderer:
            self._renderer.clear(self._states, waiting)
        return self._observations(), rewards, terminated, truncated, info

    @property
    def states(self) -> Array:
        """Those of the users who wait for a slate. Agents in the benchmark never see them."""
        return self._states

    def render(self) -> Any:
        return tuple(self._renderer.frames()) if self._renderer else None

    def _require_reset(self) -> None:
        if not len(self._states):
            raise gym.error.ResetNeeded("call reset() for all environments first")

    def _seed(self, seed: int | Sequence[int | None] | None, rows: Bools) -> None:
        if not len(self._streams):
            self._streams = random.from_seed(int(self.np_random.integers(2**63)), self.num_envs)
        if isinstance(seed, Sequence | np.ndarray):
            if len(seed) != self.num_envs:
                raise ValueError(f"expected one seed or {self.num_envs} of them, got {len(seed)}")
            for row, own in enumerate(seed):
                if own is not None and rows[row]:
                    self._streams[row] = random.from_seed(whole_number("seed", own, 0))[0]
        elif seed is not None:
            seed = whole_number("seed", seed, 0)
            super().reset(seed=seed)
            self._streams[rows] = random.from_seed(seed, self.num_envs)[rows]

    def _restart(self, rows: Bools) -> None:
        if (count := np.count_nonzero(rows)) == self.num_envs:
            self._states = self.world.start(self._streams)
        elif count:
            streams = self._streams[rows]
            self._states[rows] = self.world.start(streams)
            self._streams[rows] = streams
        self._ended = self._ended > rows
        if self._step_limit:
            self._episode_steps[rows] = 0

    def _play(
        self, slates: Ids, rows: Bools | None
    ) -> tuple[Bools, Floats, Bools, Bools, dict[str, Array]]:
        """Step these rows, or all. The others get no feedback, no reward and no end."""
        terminated, truncated = np.zeros(self.num_envs, np.bool_), np.zeros(self.num_envs, np.bool_)
        if rows is None:
            step = self.world._step(self._states, slates, self._streams)
            clicks, rewards, self._states, terminated[:], truncated[:], *more = step
            return clicks, rewards, terminated, truncated, typed_signals(*more) if more else {}
        clicks, rewards = np.zeros(slates.shape, np.bool_), np.zeros(len(rows))
        signals = no_signals(self.world, slates.shape)
        if rows.any():
            streams = self._streams[rows]
            step = self.world._step(self._states[rows], slates[rows], streams)
            clicks[rows], rewards[rows], self._states[rows] = step[:3]
            terminated[rows], truncated[rows], *more = step[3:]
            self._streams[rows] = streams
            for name, values in (typed_signals(*more) if more else {}).items():
                signals.setdefault(name, np.zeros(slates.shape, values.dtype))[rows] = values
        return clicks, rewards, terminated, truncated, signals

    def _observations(self) -> Observations:
        return copied(self.world.observe(self._states))


def _masked(feedback: dict[str, Array], rows: Bools) -> dict[str, Any]:
    """With the mask that Gymnasium's batches have beside each entry of `info`."""
    return feedback | {f"_{name}": rows.copy() for name in feedback}
