"""The users whom a rollout serves: a world's, each for one episode, or a vector environment's."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from gymnasium.vector import VectorEnv

from slate_env.core.observations import Observations, each
from slate_env.core.world import World
from slate_env.numerics.arrays import Array, Bools, Floats, Ids
from slate_env.streams import Streams, from_seed

_BLOCK = 8192  # users in a world at a time, so that its scratch arrays stay small


class Feedback(NamedTuple):
    """What B slates led to."""

    clicks: Bools  # (B, k)
    rewards: Floats  # (B,)
    next_observations: Observations  # the episode's last one, where it has ended
    terminated: Bools
    truncated: Bools
    signals: dict[str, Array]  # (B, k) each, such as "shown" or "purchase"


class Users(Protocol):
    n_places: int
    slate_size: int
    rows: Ids  # of those who wait for a slate
    # These three have a row for every user, waiting or not.
    observations: Observations
    beginning: Bools  # whether the next slate is an episode's first
    streams: Streams

    def step(self, actions: Ids) -> Feedback:
        """Show a checked slate to each of `rows`."""


class Episodes:
    """A new user for each stream, who leaves when their episode ends.

    Args:
        world: Where they come from.
        streams: They are advanced in place.
        expected: Give each slate's expected reward in place of a drawn one, if the world knows it.
            That has the same mean, with less noise.
        reveal_states: For an oracle: its observations are the states themselves.
    """

    def __init__(
        self, world: World, streams: Streams, expected: bool = False, reveal_states: bool = False
    ) -> None:
        self._world, self.streams = world, streams
        self.n_places, self.slate_size = world.n_places, world.slate_size
        self._expected_reward = getattr(world, "expected_reward", None) if expected else None
        self._observe = world.full_view if reveal_states else world.observe
        self._states, self._steps = world.start(streams), 0
        self.rows, self.beginning = np.arange(len(streams)), np.ones(len(streams), np.bool_)
        self.observations: Observations = self._observe(self._states)

    def step(self, actions: Ids) -> Feedback:
        everyone = len(self.rows) == len(self.streams)
        active = slice(None) if everyone else self.rows
        states, streams = self._states[active], self.streams[active]
        drawn: tuple[Any, ...]
        if self._expected_reward and self._world.one_step:  # then nothing needs to be drawn
            ended = np.ones(len(states), np.bool_)
            drawn = np.zeros(actions.shape, np.bool_), np.empty(0), states, ended, ~ended, {}
        else:
            drawn = self._draw(states, actions, streams)
        clicks, rewards, after, terminated, truncated, signals = drawn
        if self._expected_reward:
            rewards = np.asarray(
                self._expected_reward(actions, self._world.full_view(states)), float
            )

        self.streams[active], self._steps = streams, self._steps + 1
        if everyone:
            self._states = after
        else:  # in a copy, as earlier observations may be views of the states
            self._states = self._states.copy()
            self._states[active] = after
        self.rows, self.beginning = self.rows[~(terminated | truncated)], self.beginning & False
        if len(self.rows) and self._steps >= self._world.max_steps:
            raise ValueError(
                f"{type(self._world).__name__} has not ended an episode by its max_steps, "
                f"{self._world.max_steps:,}: set that attribute, and truncate there"
            )
        self.observations = self._observe(self._states)
        return Feedback(clicks, rewards, self._observe(after), terminated, truncated, signals)

    def _draw(self, states: Array, actions: Ids, streams: Streams) -> tuple[Any, ...]:
        count, after, signals = len(states), states, []
        clicks, rewards = np.empty(actions.shape, np.bool_), np.empty(count)
        terminated, truncated = np.empty((2, count), np.bool_)
        for rows in (slice(start, start + _BLOCK) for start in range(0, count, _BLOCK)):
            step = self._world._step(before := states[rows], actions[rows], streams[rows])
            clicks[rows], rewards[rows], changed, terminated[rows], truncated[rows], *more = step
            if changed is not before:
                after = states.astype(changed.dtype) if after is states else after
                after[rows] = changed
            signals += more
        merged = each(lambda *parts: np.concatenate(parts), *signals) if signals else {}
        return clicks, rewards, after, terminated, truncated, merged


class Arrivals:
    """The users of a vector environment with `SAME_STEP` resets, for a number of steps.

    `seed` fixes the streams that a `MemorylessPolicy` draws from.
    """

    def __init__(self, envs: VectorEnv[Any, Any, Any], steps: int, seed: int = 0) -> None:
        self._envs, self._steps_left = envs, steps
        choices = getattr(envs.single_action_space, "nvec")  # noqa: B009
        self.n_places, self.slate_size = int(choices[0]), len(choices)
        self.observations, _ = envs.reset()
        self.rows = np.arange(envs.num_envs if steps else 0)
        self.beginning = np.ones(envs.num_envs, np.bool_)
        self.streams = from_seed(seed, envs.num_envs)

    def step(self, actions: Ids) -> Feedback:
        self.observations, rewards, terminated, truncated, info = self._envs.step(actions)
        self.beginning = ended = terminated | truncated
        self._steps_left -= 1
        self.rows = self.rows if self._steps_left else self.rows[:0]
        after = self.observations
        if (n_ended := np.count_nonzero(ended)) == len(ended):
            after = info["final_obs"]
        elif n_ended:
            after = each(lambda old, new: np.where(ended, old.T, new.T).T, info["final_obs"], after)
        signals = {name: info[name] for name in info if name[0] != "_" and name not in _NO_SIGNALS}
        return Feedback(info["clicks"], rewards, after, terminated, truncated, signals)


_NO_SIGNALS = {"clicks", "final_obs", "final_info", "episode"}
