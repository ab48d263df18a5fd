"""Checks that an agent can read a problem's observations, and that logs hold them."""

from typing import Any

import numpy as np
from gymnasium import spaces

from slate_agents.problem import Problem, UnsuitableError
from slate_env.core.observations import Observations, candidates_of
from slate_env.logs.logs import Logs

_ADVICE = "behaviour-cloning learns from logs of such a world"


def parts_of(space: spaces.Space[Any]) -> dict[str, spaces.Space[Any]]:
    """A `Dict`'s parts, sorted by name as a saved space is. Any other space is one part."""
    return dict(sorted(space.items())) if isinstance(space, spaces.Dict) else {"observation": space}


def has_request_candidates(problem: Problem) -> bool:
    return "candidates" in parts_of(problem.observation_space)


def require_plain_observations(problem: Problem, agent: str, *, dicts: bool = False) -> None:
    """Refuse per-request candidates, and all but an array of numbers or of ids counted from 0.

    With `dicts`, a `Dict` of such arrays is accepted too.
    """
    space = problem.observation_space
    if has_request_candidates(problem):
        raise UnsuitableError(
            f"{agent} picks from the whole catalogue, and here each request has its own "
            f"candidates. {_ADVICE}"
        )
    if isinstance(space, spaces.Dict) and not dicts:
        raise UnsuitableError(f"{agent} cannot read a Dict observation. Use ppo")
    for part in parts_of(space).values():
        if not _is_plain(part):
            raise UnsuitableError(
                f"{agent} reads a Box with one axis or more, or a Discrete or a flat "
                f"MultiDiscrete that starts at 0, got {part}"
            )


def _is_plain(space: spaces.Space[Any]) -> bool:
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return np.ndim(space.start) <= 1 and not np.any(space.start)
    return isinstance(space, spaces.Box) and bool(space.shape)


def logged_observations(problem: Problem, logs: Logs) -> Observations:
    """What the logging policy saw, checked against the problem's observation space."""
    if (candidates_of(logs.observations) is not None) != has_request_candidates(problem):
        raise UnsuitableError("the logs and the problem must both have candidates, or neither")
    if problem.sees_ids:
        after = logs.next_observations
        if isinstance(logs.observations, dict) or (after is not None and after.ndim > 1):
            raise UnsuitableError(
                "this problem's observations are user ids, and those of these logs are not: "
                "use Problem.from_logs(logs)"
            )
        return logs.users
    if logs.observations is None:
        raise UnsuitableError(f"these logs lack observations, of {problem.observation_space}")
    try:
        return problem.observations(logs.observations)
    except (ValueError, TypeError) as error:
        raise UnsuitableError(f"the logs' observations do not fit the problem: {error}") from None
