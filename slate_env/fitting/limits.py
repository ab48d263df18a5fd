"""What logs cannot tell, so that a world fitted to them does not answer it."""

import numpy as np

from slate_env import streams
from slate_env.counting import renumber, repeated
from slate_env.logs import Logs
from slate_env.worlds.world import Repeats


def repeats_of(logs: Logs) -> Repeats:
    """Allowed where a repeat got a response in one slate of 10,000 or more; fewer are strays."""
    answered = (repeated(logs.slates) & logs.clicks).any(axis=1)
    return "allow" if answered.mean() >= 1e-4 else "ignore"


def has_short_lists(logs: Logs) -> bool:
    """Whether returning users saw far fewer items than had their slates gone to anyone.

    So users who merely came too seldom to see much of the catalogue do not count.
    """
    returning = np.bincount(logs.users)[logs.users] > 1
    if logs.n_users == 1 or returning.mean() < 0.05:
        return False
    logs = logs[returning]
    anyone = logs.users[np.argsort(streams.for_purpose(0, "short lists", len(logs)))]
    own, mixed = (
        len(renumber(users[:, None] * logs.n_items + logs.slates, logs.n_users * logs.n_items)[0])
        for users in (logs.users, anyone)
    )
    return own < 0.75 * mixed
