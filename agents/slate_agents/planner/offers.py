"""The items that a user of `recommend` allows."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from slate_env.core.candidates import Candidates
from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Array, Ids
from slate_env.numerics.ids import as_texts, ids_or_numbers, places_among


def allowed_items(
    logs: Logs,
    candidates: Candidates | None,
    among: Collection[Any] | Mapping[Any, Collection[Any]] | None,
    exclude: Collection[Any],
    fewest: int,
) -> tuple[Candidates | None, Ids | None]:
    """Each user's items where users differ in them, and else the items that all must do without.

    Items that all users share must number `fewest` at least.
    """
    if isinstance(exclude, Mapping):
        raise TypeError("exclude is one list for all users: give each their own items with among")
    if among is None and not len(exclude):
        return None, None
    items, users = (
        ids_or_numbers(logs.item_ids, logs.n_items),
        ids_or_numbers(logs.user_ids, logs.n_users),
    )
    open_items = np.ones(logs.n_items, np.bool_)
    if among is not None and not isinstance(among, Mapping):
        open_items = np.isin(np.arange(logs.n_items), _numbers(among, items, "item"))
    open_items[_numbers(exclude, items, "item")] = False
    if candidates is None and not isinstance(among, Mapping):
        if (left := open_items[np.unique(logs.slates)].sum()) < fewest:
            raise ValueError(f"only {left} logged items are left, for slates of {logs.slate_size}")
        return None, np.flatnonzero(~open_items)

    given: dict[int, Ids] = {}
    if isinstance(among, Mapping):
        if any(isinstance(own, str) for own in among.values()):
            raise TypeError("expected a list of item ids for each user, got a text")
        numbers = _numbers([item for own in among.values() for item in own], items, "item")
        parts = np.split(numbers, np.cumsum([len(own) for own in among.values()])[:-1])
        given = dict(zip(_numbers(list(among), users, "user").tolist(), parts, strict=False))
    sets, everything = [], np.arange(logs.n_items)
    for user in range(logs.n_users):
        own = candidates[user] if candidates else everything
        if user in given and candidates and len(strange := np.setdiff1d(given[user], own)):
            raise ValueError(
                f"the user {users[user]!r} was never shown {items[strange[0]]!r}, and these logs "
                "keep each user to their own items: pass candidates=False to allow others"
            )
        own = np.unique(given[user]) if user in given else own
        sets.append(own[open_items[own]])
        if not len(sets[-1]):
            advice = ": say --candidates no to allow those never shown to them" * bool(candidates)
            raise ValueError(f"no item is left for the user {users[user]!r}{advice}")
    return Candidates(np.cumsum([0, *map(len, sets)]), np.concatenate(sets)), None


def _numbers(given: Collection[Any], ids: Array, what: str) -> Ids:
    if isinstance(given, str):
        raise TypeError(f"expected a list of {what} ids, got the text {given!r}")
    texts: Any = as_texts([str(value) for value in given])
    if (numbers := places_among(texts, ids)).min(initial=0) < 0:
        raise ValueError(f"the logs have no {what} {texts[numbers.argmin()]!r}")
    return numbers
