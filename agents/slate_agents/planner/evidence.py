"""Logs in the form that a belief learns from."""

from typing import NamedTuple

import numpy as np

from slate_agents.problem import Problem
from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Array, Bools, Ids
from slate_env.numerics.counting import repeated
from slate_env.streams import hashes

_MOST_COPIES = 5  # times the mean


class Evidence(NamedTuple):
    """Each different pair of user and slate once: the rarest first, and otherwise shuffled.

    Copies of a slate share all that is unknown about it, so they must be learned from together.
    """

    slates: Ids
    users: Ids
    rates: Array  # (N, k): the share of the copies that were clicked
    counts: Array  # (N, k): of the copies, or 0 where no click was possible
    rows: Ids  # where each of the logs' rows went


def gather(problem: Problem, slates: Ids, users: Ids, clicks: Bools) -> Evidence:
    firsts, rows, copies = _copies(slates, users)
    order = np.argsort(copies, kind="stable")
    firsts, rows, copies = firsts[order], np.argsort(order)[rows], copies[order]
    slates, users = slates[firsts], users[firsts]
    rates = np.column_stack([np.bincount(rows, column) / copies for column in clicks.T])
    counts = copies[:, None] * answerable(problem, slates, users)
    return Evidence(slates, users, rates.astype(np.float32), counts.astype(np.float32), rows)


def evened(logs: Logs, rng: np.random.Generator) -> Logs:
    """With fewer copies of the commonest slates, which say nothing of how to judge new ones."""
    _, rows, copies = _copies(logs.slates, logs.users)
    kept = rng.random(len(logs)) * copies[rows] < _MOST_COPIES * copies.mean()
    return logs if kept.all() else logs[kept]


def _copies(slates: Ids, users: Ids) -> tuple[Ids, Ids, Ids]:
    """The first row of each different pair of user and slate, each row's pair, and their counts."""
    pairs = hashes(np.column_stack([users, slates]))
    return np.unique(pairs, return_index=True, return_inverse=True, return_counts=True)[1:]


def answerable(problem: Problem, slates: Ids, users: Ids) -> Bools:
    """(B, k): where the task's rules allow a click."""
    allowed = ~repeated(slates) if problem.repeats == "ignore" else np.ones(slates.shape, np.bool_)
    return allowed & problem.candidates.allow(slates, users) if problem.candidates else allowed
