"""What logs cannot tell, so that a model fitted to them does not answer it."""

import numpy as np

from slate_env import streams
from slate_env.core.candidates import Candidates
from slate_env.core.observations import candidates_of
from slate_env.core.world import Repeats
from slate_env.logs.logs import Logs
from slate_env.logs.visits import clearly_positive, visits_of
from slate_env.numerics.arrays import Array, Bools
from slate_env.numerics.checks import one_of, whole_number
from slate_env.numerics.counting import renumber, repeated

MAX_SLATE_SIZE = 64
_FEWEST_VISITS = 20
_USUAL_SHARE = 0.01  # of slates hold a repeat, at least, where repeats are not strays


def refuse_unusable(logs: Logs) -> None:
    whole_number("the size of the slates to fit", logs.slate_size, 1, MAX_SLATE_SIZE)
    if logs.next_observations is not None:
        raise ValueError("these are logs of episodes, and this model's users do not change")
    refuse_partial_or_requests(logs)
    if not logs.clicks.any():
        raise ValueError("these logs hold no positive response, so there is nothing to fit")
    if (visits := len(np.unique(visits_of(logs)))) < _FEWEST_VISITS:
        what = "slates" if logs.visits is None else "visits"
        raise ValueError(
            f"these logs have too few {what} to hold any out: {visits}, where a fit needs "
            f"{_FEWEST_VISITS} or more"
        )


def refuse_partial_or_requests(logs: Logs) -> None:
    """For a model of whole slates from the whole catalogue, which would misread other logs."""
    if not logs.all_shown:
        raise ValueError(
            "these logs have positions that were not shown, and this model needs whole slates: "
            "keep those with logs[logs.shown.all(axis=1)]"
        )
    if candidates_of(logs.observations) is not None:
        raise ValueError("these logs' requests have their own candidates, which this model ignores")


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
    """The rule is "allow" only where repeats are a plain part of the traffic, and shown to pay."""
    logs = logs if logs.all_shown else logs[np.asarray(logs.shown.all(axis=1))]
    is_repeat = repeated(logs.slates)
    rows = np.asarray(is_repeat.any(axis=1))
    if rows.sum() < max(_USUAL_SHARE * len(logs), _FEWEST_VISITS):
        return "ignore"
    return "allow" if _repeats_pay(logs, is_repeat, rows) else "ignore"


def _repeats_pay(logs: Logs, is_repeat: Bools, rows: Bools) -> bool:
    """Whether a repeat clearly adds half of the clicks that its item would get there alone.

    A click on a repeat is not enough: users may pick either copy and click no more in all, and
    some logs mark every copy of an item that was clicked once.
    """
    first = ~is_repeat
    overall = logs.clicks[first].mean()
    slates, clicks, is_repeat = logs.slates[rows], logs.clicks[rows], is_repeat[rows]
    is_copy, unclicked_copy = np.zeros((2, *slates.shape), np.bool_)
    for position in range(logs.slate_size):
        same = (slates == slates[:, position, None]) & (np.arange(logs.slate_size) != position)
        is_copy |= same
        unclicked_copy |= same & ~clicks[:, position, None]
    if not overall or 50 * (clicks & unclicked_copy).sum() <= (clicks & is_copy).sum():
        return False

    # An item's rate comes from the impressions with no copy beside them. Where those are few, it
    # leans towards the rate that the item would have if its repeats added nothing.
    alone = np.ones_like(first)
    alone[rows] = ~is_copy
    rates = ((logs.clicks & alone).sum(axis=0) + overall) / (alone.sum(axis=0) + 1)

    def by_item(values: Array) -> Array:
        return np.bincount(logs.slates.ravel(), values.ravel(), logs.n_items)

    prior = by_item(logs.clicks) / np.maximum(by_item(first * rates), 1e-12)
    lifts = (by_item(logs.clicks & alone) + prior) / (by_item(alone * rates) + 1)
    expected = lifts[slates] * rates * np.where(is_repeat, 0.5, 1)
    return clearly_positive(((clicks - expected) * is_copy).sum(axis=1), logs[rows])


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
