"""The one loop in which a policy meets users: for logs, for evaluation and for online learning."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from slate_env.core.observations import Observations, batch_size, copied, take
from slate_env.numerics.arrays import Floats, Ids
from slate_env.numerics.ids import as_slates
from slate_env.policies.policy import (
    MemorylessPolicy,
    PolicyLike,
    as_policy,
    own_copy,
    with_propensities,
)
from slate_env.policies.uniform import Uniform
from slate_env.policies.users import Feedback, Users


class InvalidActionError(ValueError):
    """A policy's answer that is no batch of slates."""


class Transition(NamedTuple):
    """One step of the users who are still there."""

    rows: Ids  # their numbers in the batch
    observations: Observations
    actions: Ids  # (B, k)
    propensities: Floats | None  # (B, k), where the policy knows them
    feedback: Feedback


def rollout(users: Users, policy: PolicyLike, propensities: bool = False) -> Iterator[Transition]:
    """Ask the policy, show its slates, and yield what happened, until no user is left.

    A policy that may have memory is asked for the same rows at every step, ended or not.
    With `propensities`, it is also asked for those.
    """
    chooser, k = as_policy(policy), users.slate_size
    while len(rows := users.rows):
        everyone = users.observations
        active = slice(None) if len(rows) == len(users.streams) else rows
        observations = take(everyone, active)
        if isinstance(chooser, MemorylessPolicy):
            streams = users.streams[active]
            answer, probs = chooser.sample(observations, streams)
            users.streams[active] = streams  # which it has advanced
            shape, in_range = (len(rows), k), type(chooser) is Uniform
            actions = answer if in_range else _checked(answer, users.n_places, shape)
        else:
            chooser.reset(users.beginning.copy())
            answer, probs = map(own_copy, with_propensities(chooser.act(copied(everyone))))
            actions = _checked(answer, users.n_places, (batch_size(everyone), k))
            if propensities and probs is None:  # by its class, as an agent may reuse the name
                method = type(chooser).propensities
                probs = own_copy(method(chooser, copied(everyone), actions.copy()))
            actions, probs = actions[active], None if probs is None else np.asarray(probs)[active]
        probs = None if probs is None else np.asarray(probs)
        yield Transition(rows, observations, actions, probs, users.step(actions))


def _checked(answer: Any, n_places: int, shape: tuple[int, int]) -> Ids:
    try:
        return as_slates(answer, n_places, shape)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InvalidActionError(str(error)) from None
