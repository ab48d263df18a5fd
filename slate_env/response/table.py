"""Smoothed click rates by item and position."""

import numpy as np

from slate_env.numerics.arrays import Bools, Floats, Ids


def position_rates(clicks: Bools) -> Floats:
    """(k,) click rates of (N, k) clicks, under a Jeffreys prior."""
    rates: Floats = (clicks.sum(axis=0) + 0.5) / (len(clicks) + 1)
    return rates


def position_logits(clicks: Bools) -> Floats:
    rates = position_rates(clicks)
    return np.log(rates / (1 - rates))


def cell_counts(slates: Ids, clicks: Bools, n_items: int) -> tuple[Ids, Ids]:
    """The (n, k) impressions and clicks of each item at each position, in (N, k) logs."""
    k = slates.shape[1]
    cells = slates * k + np.arange(k)
    shown, clicked = (np.bincount(c, minlength=n_items * k) for c in (cells.ravel(), cells[clicks]))
    return shown.reshape(-1, k), clicked.reshape(-1, k)


def smoothed_rates(
    shown: Ids, clicked: Ids, prior: Floats, cell_prior: float, item_prior: float
) -> Floats:
    """(n, k) posterior mean click rates, from (n, k) counts and prior rates.

    A cell is shrunk towards its prior rate times its item's lift over all positions. `cell_prior`
    and `item_prior` are the prior's pseudo-counts, in impressions, for the rate and for the lift.
    """
    prior_clicks = item_prior * prior.mean()
    lifts = (clicked.sum(axis=1) + prior_clicks) / ((shown * prior).sum(axis=1) + prior_clicks)
    expected = np.minimum(lifts[:, None] * prior, 1)
    rates: Floats = (clicked + cell_prior * expected) / (shown + cell_prior)
    return rates
