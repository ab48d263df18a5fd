"""Parts of logs that share no visit."""

from collections.abc import Iterator

import numpy as np

from slate_env import streams
from slate_env.logs.logs import Logs
from slate_env.logs.visits import visits_of
from slate_env.numerics.counting import renumber

_MOST_HELD_OUT = 30_000  # slates, about; more would say little more


def hold_out(
    logs: Logs, seed: int, purpose: str, share: float = 0.1, latest: bool = True
) -> tuple[Logs, Logs]:
    """The rest, and a tenth of the visits or fewer, but one at least."""
    return split(logs, min(share, _MOST_HELD_OUT / len(logs)), seed, purpose, latest)


def split(
    logs: Logs, share: float, seed: int, purpose: str, latest: bool = True
) -> tuple[Logs, Logs]:
    """The rest, and this share of the visits: the latest, or with no times a random draw.

    Both are in a random order.
    """
    distinct, visits = renumber(visits_of(logs), int(visits_of(logs).max()) + 1)
    ranks = np.argsort(streams.for_purpose(seed, purpose, len(distinct)))[visits]
    order = np.argsort(ranks, kind="stable")
    if latest and logs.times is not None:
        starts = np.full(len(distinct), np.inf)
        np.minimum.at(starts, visits, logs.times)
        ties = np.empty(len(distinct), np.int64)
        ties[visits] = ranks
        ranks = np.argsort(np.lexsort((ties, -starts)))[visits]
    held_out = ranks[order] < max(round(share * len(distinct)), 1)
    return logs[order[~held_out]], logs[order[held_out]]


def folds(logs: Logs, count: int, seed: int, purpose: str) -> Iterator[tuple[Logs, Logs]]:
    """The rest and the held-out part, for each of `count` random parts of the visits.

    Logs of one visit are both parts of one fold.
    """
    distinct, visits = renumber(visits_of(logs), int(visits_of(logs).max()) + 1)
    ranks = np.argsort(streams.for_purpose(seed, purpose, len(distinct)))[visits]
    for fold in range(min(count, len(distinct))):
        held_out = ranks % count == fold
        yield logs if held_out.all() else logs[~held_out], logs[held_out]
