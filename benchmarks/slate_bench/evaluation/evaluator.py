"""What every judge finds, and how it asks an agent."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from slate_agents import Agent
from slate_bench.errors import AgentError
from slate_env import World
from slate_env.numerics.arrays import Array, Floats, Ids
from slate_env.numerics.ids import as_slates

T = TypeVar("T")
_FOUND: dict[str, Any] = {}


class Verdict(NamedTuple):
    score: float
    model_score: float | None  # by the response model that the paper's agents fit
    distinct_slates: int
    seconds_per_slate: float
    values: Floats  # of each slate, in a one-step world


class References(NamedTuple):
    """What a score stands between."""

    uniform: float
    optimum: float | None
    optimum_exact: bool
    myopic: float | None = None


def ask(agent: Agent, world: World, observations: Array, new: bool = True) -> Ids:
    agent.reset(np.full(len(observations), new))
    answer = agent.act(observations.copy())
    try:
        shape = len(observations), world.slate_size
        return as_slates(answer, world.n_items, shape).copy()  # it may reuse its array
    except (ValueError, TypeError, RuntimeError) as error:
        raise AgentError(f"act returned an invalid slate: {error}") from None


def once(key: str | None, find: Callable[[], T]) -> T:
    """What a search of a world gives. A process searches once for each key."""
    if key is None:
        return find()
    if key not in _FOUND:
        _FOUND[key] = find()
    found: T = _FOUND[key]
    return found


def distinct(hashes: Array) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(hashes))))
