"""Smoothed click rates per user, position and item."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from slate_agents.agent import Agent
from slate_agents.settings import tunable
from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Bools, Floats, Ids
from slate_env.numerics.checks import real_number
from slate_env.numerics.counting import groups, renumber
from slate_env.response import table
from slate_env.search.greedy import greedy_slates
from slate_env.search.retrieval import top_k


class PositionTable(Agent):
    """Fills each position with the item whose click rate there is highest.

    A cell's rate is shrunk towards a prior rate times the item's lift over all positions. For all
    users together, the prior is the position's rate. For one user, it is the rate of all users.
    """

    @dataclass(frozen=True)
    class Settings:
        # The prior's pseudo-counts, in impressions, for a cell's rate and for an item's lift.
        cell_prior: float = tunable(25.0, 0.1, 300.0, log=True)
        item_prior: float = tunable(300.0, 0.1, 300.0, log=True)

        def __post_init__(self) -> None:
            real_number("cell_prior", self.cell_prior, 1e-9)
            real_number("item_prior", self.item_prior, 1e-9)

    settings: Settings
    slates: Ids | None = None

    def fit(self, logs: Logs) -> None:
        logs = self.problem.conform(logs)
        k, candidates = logs.slate_size, self.problem.candidates
        # The first k items can be chosen even if unseen, so that a slate need not repeat.
        spare = candidates.items if candidates else np.arange(min(k, logs.n_items))
        items, numbers = renumber(np.append(logs.slates, spare), logs.n_items)
        slates = numbers[: -len(spare)].reshape(-1, k)
        prior = np.tile(table.position_rates(logs.clicks), (len(items), 1))
        pooled = self._rates(slates, logs.clicks, prior)
        self.slates = np.tile(items[self._best(pooled)], (logs.n_users, 1))
        if logs.n_users == 1 and not candidates:
            return

        top_items, rows_of = np.unique(top_k(pooled.T, k)), dict(groups(logs.users))
        for user in range(logs.n_users) if candidates else rows_of:
            rows = rows_of.get(user, spare[:0])
            others = np.searchsorted(items, candidates[user]) if candidates else top_items
            own, numbers = renumber(np.append(slates[rows], others), len(items))
            shown = numbers[: -len(others)].reshape(-1, k)
            rates = self._rates(shown, logs.clicks[rows], pooled[own])
            choices = numbers[-len(others) :] if candidates else slice(None)
            self.slates[user] = items[own[choices][self._best(rates[choices])]]

    def act(self, observations: ArrayLike) -> Ids:
        if self.slates is None:
            raise RuntimeError("call fit(logs) before act")
        return self.slates[self.problem.users(observations)]

    def _rates(self, slates: Ids, clicks: Bools, prior: Floats) -> Floats:
        """(m, k) click rates of slates over m items, given (m, k) prior rates."""
        counts, settings = table.cell_counts(slates, clicks, len(prior)), self.settings
        return table.smoothed_rates(*counts, prior, settings.cell_prior, settings.item_prior)

    def _best(self, rates: Floats) -> Ids:
        k, repeats = self.problem.slate_size, self.problem.repeats
        slates = greedy_slates(lambda above: rates[None, :, above.shape[1]].copy(), 1, k, repeats)
        slate: Ids = slates[0]
        return slate
