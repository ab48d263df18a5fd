"""Smoothed click rates per user, position and item."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from slate_agents.agent import Agent
from slate_agents.counting import renumber
from slate_agents.filling import in_turn
from slate_agents.settings import tunable
from slate_env.arrays import Bools, Floats, Ids
from slate_env.checks import real_number
from slate_env.logs import Logs


class PositionTable(Agent):
    """Fills each position with the logged item whose click rate there is highest.

    A cell's rate is shrunk towards the position's rate times the item's lift over all positions.
    A user with no logs gets the slate of all users together.
    """

    @dataclass(frozen=True)
    class Settings:
        # The weight of the prior, in impressions, for a cell's rate and for an item's lift.
        cell_prior: float = tunable(32.0, 0.1, 300.0, log=True)
        item_prior: float = tunable(4.3, 0.1, 300.0, log=True)

        def __post_init__(self) -> None:
            real_number("cell_prior", self.cell_prior, 1e-9)
            real_number("item_prior", self.item_prior, 1e-9)

    settings: Settings
    slates: Ids | None = None

    def fit(self, logs: Logs) -> None:
        logs = self.problem.conform(logs)
        position_rates = (logs.clicks.sum(axis=0) + 0.5) / (len(logs) + 1)
        pooled = self._best_slate(logs.slates, logs.clicks, position_rates)
        self.slates = np.tile(pooled, (logs.n_users, 1))
        if logs.n_users > 1:
            order = np.argsort(logs.users, kind="stable")
            for rows in np.split(order, np.flatnonzero(np.diff(logs.users[order])) + 1):
                own = self._best_slate(logs.slates[rows], logs.clicks[rows], position_rates)
                self.slates[logs.users[rows[0]]] = own

    def act(self, observations: ArrayLike) -> Ids:
        if self.slates is None:
            raise RuntimeError("call fit(logs) before act")
        return self.slates[self.problem.users(observations)]

    def _best_slate(self, slates: Ids, clicks: Bools, position_rates: Floats) -> Ids:
        k = self.problem.slate_size
        items, numbers = renumber(slates, self.problem.n_items)
        cells = numbers * k + np.arange(k)
        shown = np.bincount(cells.ravel(), minlength=len(items) * k).reshape(-1, k)
        clicked = np.bincount(cells[clicks], minlength=shown.size).reshape(-1, k)

        prior_clicks = self.settings.item_prior * position_rates.mean()
        lifts = (clicked.sum(axis=1) + prior_clicks) / (shown @ position_rates + prior_clicks)
        priors = np.minimum(np.outer(lifts, position_rates), 1)
        rates = (clicked + self.settings.cell_prior * priors) / (shown + self.settings.cell_prior)
        best = in_turn(lambda above: rates[None, :, above.shape[1]], 1, k, self.problem.repeats)
        slate: Ids = items[best[0]]
        return slate
