"""Smoothed click rates per user, position and item."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from slate_agents.agent import Agent
from slate_agents.counting import renumber
from slate_agents.filling import in_turn, top_k
from slate_agents.settings import tunable
from slate_env.arrays import Bools, Floats, Ids
from slate_env.checks import real_number
from slate_env.logs import Logs


class PositionTable(Agent):
    """Fills each position with the item whose click rate there is highest.

    A cell's rate is shrunk towards a prior rate times the item's lift over all positions. For all
    users together, the prior is the position's rate. For one user, it is the rate of all users.
    """

    @dataclass(frozen=True)
    class Settings:
        # The weight of the prior, in impressions, for a cell's rate and for an item's lift.
        cell_prior: float = tunable(25.0, 0.1, 300.0, log=True)
        item_prior: float = tunable(300.0, 0.1, 300.0, log=True)

        def __post_init__(self) -> None:
            real_number("cell_prior", self.cell_prior, 1e-9)
            real_number("item_prior", self.item_prior, 1e-9)

    settings: Settings
    slates: Ids | None = None

    def fit(self, logs: Logs) -> None:
        logs = self.problem.conform(logs)
        k = logs.slate_size
        # The first k items are candidates even if unseen, so that a slate need not repeat.
        spare = np.arange(min(k, logs.n_items))
        items, numbers = renumber(np.append(logs.slates, spare), logs.n_items)
        slates = numbers[: -len(spare)].reshape(-1, k)
        position_rates = (logs.clicks.sum(axis=0) + 0.5) / (len(logs) + 1)
        pooled = self._rates(slates, logs.clicks, np.tile(position_rates, (len(items), 1)))
        self.slates = np.tile(items[self._best(pooled)], (logs.n_users, 1))
        if logs.n_users == 1:
            return

        favourites = np.unique(top_k(pooled.T, k))
        order = np.argsort(logs.users, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(logs.users[order])) + 1):
            own, numbers = renumber(np.append(slates[rows], favourites), len(items))
            rates = self._rates(
                numbers[: -len(favourites)].reshape(-1, k), logs.clicks[rows], pooled[own]
            )
            self.slates[logs.users[rows[0]]] = items[own[self._best(rates)]]

    def act(self, observations: ArrayLike) -> Ids:
        if self.slates is None:
            raise RuntimeError("call fit(logs) before act")
        return self.slates[self.problem.users(observations)]

    def _rates(self, slates: Ids, clicks: Bools, prior: Floats) -> Floats:
        """(m, k) click rates of slates over m items, given (m, k) prior rates."""
        k, weight = self.problem.slate_size, self.settings.cell_prior
        cells = slates * k + np.arange(k)
        shown = np.bincount(cells.ravel(), minlength=prior.size).reshape(-1, k)
        clicked = np.bincount(cells[clicks], minlength=prior.size).reshape(-1, k)
        prior_clicks = self.settings.item_prior * prior.mean()
        lifts = (clicked.sum(axis=1) + prior_clicks) / ((shown * prior).sum(axis=1) + prior_clicks)
        rates: Floats = (clicked + weight * np.minimum(lifts[:, None] * prior, 1)) / (
            shown + weight
        )
        return rates

    def _best(self, rates: Floats) -> Ids:
        k, repeats = self.problem.slate_size, self.problem.repeats
        slate: Ids = in_turn(lambda above: rates[None, :, above.shape[1]].copy(), 1, k, repeats)[0]
        return slate
