"""Logs aggregated into click counts, from which the posterior is updated."""

from typing import NamedTuple

import numpy as np

from slate_agents.problem import Problem
from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Array, Bools, Ids
from slate_env.numerics.counting import repeated
from slate_env.streams import hashes

_MAX_COPIES = 5  # times the mean


class ClickCounts(NamedTuple):
    """One row for each distinct pair of user and slate: the rarest first, and otherwise shuffled.

    Copies of a slate share all of their terms, so they must enter the posterior together.
    """

    slates: Ids
    users: Ids
    rates: Array  # (N, k): the share of the copies that were clicked
    impressions: Array  # (N, k): the number of copies, or 0 where no click was possible
    rows: Ids  # for each row of the logs, its row here


def count_clicks(problem: Problem, slates: Ids, users: Ids, clicks: Bools) -> ClickCounts:
    """Aggregate (B, k) slates and clicks of (B,) users."""
    firsts, rows, copies = _copies(slates, users)
    order = np.argsort(copies, kind="stable")
    firsts, rows, copies = firsts[order], np.argsort(order)[rows], copies[order]
    slates, users = slates[firsts], users[firsts]
    rates = np.column_stack([np.bincount(rows, column) / copies for column in clicks.T])
    impressions = copies[:, None] * clickable(problem, slates, users)
    return ClickCounts(
        slates, users, rates.astype(np.float32), impressions.astype(np.float32), rows
    )


def thin_duplicates(logs: Logs, rng: np.random.Generator) -> Logs:
    """Subsample the most frequent slates, which would dominate validation and calibration."""
    _, rows, copies = _copies(logs.slates, logs.users)
    kept = rng.random(len(logs)) * copies[rows] < _MAX_COPIES * copies.mean()
    return logs if kept.all() else logs[kept]


def _copies(slates: Ids, users: Ids) -> tuple[Ids, Ids, Ids]:
    """The first row of each distinct pair of user and slate, each row's pair, and the counts."""
    pairs = hashes(np.column_stack([users, slates]))
    return np.unique(pairs, return_index=True, return_inverse=True, return_counts=True)[1:]


def clickable(problem: Problem, slates: Ids, users: Ids) -> Bools:
    """(B, k): where the task's rules allow a click."""
    allowed = ~repeated(slates) if problem.repeats == "ignore" else np.ones(slates.shape, np.bool_)
    return allowed & problem.candidates.allow(slates, users) if problem.candidates else allowed
