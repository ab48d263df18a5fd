"""Parts of logs that share no visit."""

import numpy as np

from slate_env import streams
from slate_env.logs.logs import Logs
from slate_env.logs.visits import visits_of
from slate_env.numerics.counting import renumber

_MOST_HELD_OUT = 30_000  # slates, about; more would say little more


def hold_out(logs: Logs, seed: int, purpose: str, share: float = 0.1) -> tuple[Logs, Logs]:
    """The rest, and a tenth of the visits or fewer, but one at least."""
    return split(logs, min(share, _MOST_HELD_OUT / len(logs)), seed, purpose)


def split(logs: Logs, share: float, seed: int, purpose: str) -> tuple[Logs, Logs]:
    """The rest, and this share of the visits, drawn at random. Both are in a random order."""
    distinct, visits = renumber(visits_of(logs), int(visits_of(logs).max()) + 1)
    ranks = np.argsort(streams.for_purpose(seed, purpose, len(distinct)))[visits]
    order = np.argsort(ranks, kind="stable")
    cut = np.count_nonzero(ranks < max(round(share * len(distinct)), 1))
    return logs[order[cut:]], logs[order[:cut]]
