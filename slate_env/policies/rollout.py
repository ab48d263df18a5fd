"""A batch of users, each played to the end of one episode."""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from slate_env.core.candidates import uniform_slates
from slate_env.core.world import World
from slate_env.numerics.arrays import Array, Bools, Floats, Ids
from slate_env.streams import Streams

# From all users' states, and the rows of those who are still there, to these users' checked slates
# and their propensities, if it knows them.
Chooser: TypeAlias = Callable[[Array, Ids], tuple[Ids, Floats | None]]


class Turn(NamedTuple):
    """One step of the users who are still there."""

    rows: Ids
    states: Array
    slates: Ids
    propensities: Floats | None
    clicks: Bools
    rewards: Floats
    following: Array  # states
    terminated: Bools
    truncated: Bools


def play(world: World, streams: Streams, choose: Chooser) -> Iterator[Turn]:
    """One user for each stream, which is advanced in place."""
    states, rows = world.start(streams), np.arange(len(streams))
    while len(rows):
        slates, propensities = choose(states, rows)
        before, own = states[rows], streams[rows]
        clicks, rewards, after, *ends = world._step(before, slates, own)
        states[rows], streams[rows] = after, own
        terminated, truncated = (np.full(len(rows), end) for end in ends)
        yield Turn(
            rows, before, slates, propensities, clicks, rewards, after, terminated, truncated
        )
        rows = rows[~(terminated | truncated)]


def uniformly(world: World, streams: Streams) -> Chooser:
    """A uniform item at each position, drawn from the streams that `play` is given."""

    def choose(_: Array, rows: Ids) -> tuple[Ids, Floats]:
        own = streams[rows]
        drawn = uniform_slates(own, rows, world.n_items, world.slate_size, None)
        streams[rows] = own
        return drawn

    return choose


def asking_for_all(ask: Callable[[Array, bool], tuple[Ids, Floats | None]]) -> Chooser:
    """An agent may remember its rows, so it is asked for those that have ended too.

    `ask` gets all the states, and whether they are the first.
    """
    turns = itertools.count()

    def choose(states: Array, rows: Ids) -> tuple[Ids, Floats | None]:
        slates, chances = ask(states, not next(turns))
        return slates[rows], None if chances is None else chances[rows]

    return choose
