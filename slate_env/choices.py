"""Multinomial-logit preferences, fitted by maximum likelihood to real offers and choices."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from slate_env.click_models.multinomial_logit import ragged_choice_probs
from slate_env.lazy import naming_the_extra
from slate_env.numerics.arrays import Array, Floats, Ids

with naming_the_extra():
    from scipy.optimize import minimize
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import breadth_first_order


class Preferences(NamedTuple):
    item_ids: list[Hashable]
    values: Floats  # (n,) weights for `SlateAssortment-v0`, where the outside option's is 1
    log_likelihood: float


def fit_preferences(
    offers: Iterable[Iterable[Hashable]], choices: Iterable[Hashable], outside: Hashable = None
) -> Preferences:
    """Fit a multinomial logit to each customer's offered items and choice, by maximum likelihood.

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
        if isinstance(offer, str):
            raise TypeError(f"each offer must be a list of items, got the text {offer!r}")
        items = dict.fromkeys([*offer, None] if outside is None else offer)
        if choice not in items:
            raise ValueError(
                f"choices[{case}] is {choice!r}, which was not on offer among {list(items)[:10]}"
            )
        rows += [(case, numbers.setdefault(item, len(numbers)), item == choice) for item in items]
    cases, offered, chosen = np.array(rows, np.int64).reshape(-1, 3).T
    names, winners = list(numbers), offered[chosen > 0]
    _require_identifiable(names, winners[cases], offered)
    starts = np.append(0, np.cumsum(np.bincount(cases)))
    values = _maximum_likelihood(starts, offered, np.bincount(winners, minlength=len(names)))
    probs, _ = ragged_choice_probs(values[offered], starts)
    return Preferences(names[1:], values[1:], float(np.log(probs[chosen > 0]).sum()))


def _maximum_likelihood(starts: Ids, items: Ids, wins: Ids) -> Floats:
    """Trust-region Newton on the utilities, which are the logs of the preferences.

    Offer i is `items[starts[i] : starts[i + 1]]`, and `wins` counts each item's purchases.
    """
    cases = np.repeat(np.arange(len(starts) - 1), np.diff(starts))

    def choice_probs(utilities: Floats) -> tuple[Floats, Floats]:
        weights = np.exp(utilities - utilities.max()) * (wins > 0)
        probs, totals = ragged_choice_probs(weights[items], starts)
        return probs, np.log(totals) + utilities.max()

    def loss_and_gradient(utilities: Floats) -> tuple[float, Array]:
        probs, log_totals = choice_probs(utilities)
        return float(log_totals.sum() - wins @ utilities), np.bincount(items, probs) - wins

    def hessian_product(utilities: Floats, direction: Floats) -> Array:
        probs, along = choice_probs(utilities)[0], direction[items]
        return np.bincount(items, probs * (along - np.bincount(cases, probs * along)[cases]))

    first: Floats = np.zeros(len(wins))
    found = minimize(
        loss_and_gradient, first, method="trust-ncg", jac=True, hessp=hessian_product, tol=1e-9
    )
    values: Floats = np.exp(found.x - found.x[0]) * (wins > 0)
    return values


def _require_identifiable(names: list[Hashable], winners: Ids, losers: Ids) -> None:
    """Refuse choices for which the likelihood has no maximum.

    A preference is finite if a chain of choices ranks the outside option above its item. It is
    above 0 if another chain ranks the item above the outside option.
    """
    if names[0] is not None and 0 not in losers:
        raise ValueError(f"outside is {names[0]!r}, which is not among the items: {names[1:11]}")
    if 0 not in winners:
        hint = ": name the item that stands for no sale with outside=" * (names[0] is None)
        raise ValueError(f"no customer chose the outside option, so there is no scale{hint}")
    beats = csr_array((np.ones(len(winners)), (winners, losers)), (len(names),) * 2)
    for graph, fault in (
        (beats, "it was never passed over for the outside option, or for an item that was"),
        (beats.T, "it was never chosen over the outside option. List that in every offer"),
    ):
        reached = breadth_first_order(graph, 0, return_predecessors=False)
        if (free := np.setdiff1d(winners, reached)).size:
            item = names[free[0]]
            raise ValueError(f"the choices set no limit to the preference for {item!r}: {fault}")
