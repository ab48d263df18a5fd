"""Multinomial-logit preferences, fitted by maximum likelihood to real offers and choices."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from slate_env.arrays import Array, Bools, Floats, Ids

_MOST_ROUNDS = 20_000


class Preferences(NamedTuple):
    item_ids: list[Hashable]
    values: Floats  # for `SlateAssortment-v0`, where the outside option has 1
    log_likelihood: float


def fit_preferences(
    offers: Iterable[Iterable[Hashable]], choices: Iterable[Hashable], outside: Hashable = None
) -> Preferences:
    """From each customer's offered items, and their choice.

    Args:
        offers: The items that each customer could choose.
        choices: What each chose, or None for nothing.
        outside: The item that stands for buying nothing. By default it is the choice None, which
            is always on offer.
    """
    numbers: dict[Hashable, int] = {outside: 0}
    rows: list[tuple[int, int, bool]] = []
    offers, choices = list(offers), list(choices)
    if len(offers) != len(choices):
        raise ValueError(f"there are {len(offers):,} offers and {len(choices):,} choices")
    for case, (offer, choice) in enumerate(zip(offers, choices, strict=True)):
        items = dict.fromkeys([*offer, None] if outside is None else offer)
        if choice not in items:
            raise ValueError(f"customer {case} chose {choice!r}, which was not on offer")
        rows += [(case, numbers.setdefault(item, len(numbers)), item == choice) for item in items]
    cases, offered, chosen = np.array(rows, np.int64).reshape(-1, 3).T
    return _most_likely(list(numbers), cases, offered, chosen > 0)


def _most_likely(names: list[Hashable], cases: Ids, items: Ids, chosen: Bools) -> Preferences:
    """By minorise-maximise steps (Hunter, 2004), from a row for each offered item."""
    wins = np.bincount(items[chosen], minlength=len(names))
    _require_a_limit(names, cases, items, chosen, wins)
    values = np.ones(len(names))
    for _ in range(_MOST_ROUNDS):
        before, totals = values, np.bincount(cases, values[items])
        values = wins / np.bincount(items, 1 / totals[cases])
        values /= values[0]
        if np.allclose(values, before, rtol=1e-10, atol=0):
            break
    likelihood = np.log(values[items[chosen]] / np.bincount(cases, values[items])).sum()
    return Preferences(names[1:], values[1:], float(likelihood))


def _require_a_limit(
    names: list[Hashable], cases: Ids, items: Ids, chosen: Bools, wins: Array
) -> None:
    """A preference is finite only if a chain of choices ranks the outside option above it."""
    if not wins[0]:
        raise ValueError(
            f"no customer chose the outside option, {names[0]!r}, so there is no scale"
        )
    winners, bounded = items[chosen][cases], np.arange(len(names)) == 0
    while not bounded[beaten := items[bounded[winners]]].all():
        bounded[beaten] = True
    if (free := np.flatnonzero(~bounded & (wins > 0))).size:
        raise ValueError(
            f"the choices set no limit to the preference for {names[free[0]]!r}: it was never "
            "passed over for the outside option, or for an item that was"
        )
