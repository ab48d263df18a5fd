"""What logs cannot tell, so that a model fitted to them does not answer it."""

import numpy as np

from slate_env import streams
from slate_env.candidates import Candidates
from slate_env.checks import one_of, whole_number
from slate_env.counting import renumber, repeated
from slate_env.fitting.measures import visits_of
from slate_env.logs import Logs
from slate_env.worlds.world import Repeats

MAX_SLATE_SIZE = 64
_FEWEST_VISITS = 20


def refuse_unusable(logs: Logs) -> None:
    whole_number("the size of the slates to fit", logs.slate_size, 1, MAX_SLATE_SIZE)
    if logs.next_observations is not None:
        raise ValueError("these are logs of episodes, and this model's users do not change")
    if not logs.clicks.any():
        raise ValueError("these logs hold no positive response, so there is nothing to fit")
    if (visits := len(np.unique(visits_of(logs)))) < _FEWEST_VISITS:
        what = "slates" if logs.visits is None else "visits"
        raise ValueError(
            f"these logs have too few {what} to hold any out: {visits}, where a fit needs "
            f"{_FEWEST_VISITS} or more"
        )


def limits_of(
    logs: Logs, repeats: Repeats | None, candidates: bool | None
) -> tuple[Repeats, Candidates | None]:
    """The rule for repeats, and users' candidates: as given, or else as the logs suggest."""
    rule: Repeats = one_of("repeats", repeats or repeats_of(logs), ("allow", "ignore"))
    short = has_short_lists(logs) if candidates is None else candidates
    return rule, shown_items(logs) if short else None


def shown_items(logs: Logs) -> Candidates:
    return Candidates.shown(logs.slates, logs.users, logs.n_items, logs.n_users)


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
