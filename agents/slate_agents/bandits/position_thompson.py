"""Thompson sampling, with an independent Bernoulli bandit at each position."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import ArrayLike
from scipy.special import betaincinv

from slate_agents.online import OnlineAgent, OnlineSettings
from slate_agents.problem import refuse_above
from slate_agents.settings import tunable
from slate_env.numerics.arrays import Array, Ids
from slate_env.numerics.checks import real_number
from slate_env.search.greedy import greedy_slates

_MOST_CELLS = 50_000_000
_FIRST_WIDTH = 1024  # columns
_SPARE = 32  # with fewer untried columns than this, the table doubles its width
_BLOCK = 2**20  # cells at a time


class PositionThompson(OnlineAgent):
    """Keeps a Beta posterior for each user, position and item, and ranks by one draw.

    Untried items share the prior, so a large catalogue's table gains columns only as needed.
    """

    @dataclass(frozen=True)
    class Settings(OnlineSettings):
        prior_clicks: float = tunable(7.5, 0.1, 50.0, log=True)
        prior_skips: float = tunable(4.5, 0.1, 50.0, log=True)
        evidence: float = tunable(16.0, 0.5, 16.0, log=True)  # a response's weight in the posterior

        def __post_init__(self) -> None:
            super().__post_init__()
            for name in ("prior_clicks", "prior_skips", "evidence"):
                real_number(name, getattr(self, name), 1e-3, 1e6)

    settings: Settings

    def setup(self) -> None:
        problem = self.problem
        rows, n = problem.n_users * problem.slate_size, problem.n_items
        least = n if problem.candidates else min(n, _SPARE + problem.slate_size)
        _require_room(rows * least)
        width = max(min(n, _FIRST_WIDTH, _MOST_CELLS // rows), least)
        self.items = np.arange(n) if width == n else self.rng.permutation(n)  # of the columns
        self.clicks = self.skips = np.empty((problem.n_users, problem.slate_size, 0))
        self._widen(width)

    def learn(self, envs: VectorEnv[Any, Any, Any]) -> None:
        self.problem.require_ids()
        positions, weight = np.arange(self.problem.slate_size), self.settings.evidence
        column_of = np.argsort(self.items)

        def choose(users: Ids) -> Ids:
            blocks = np.array_split(users, min(len(users) // self._rows() + 1, len(users)))
            columns = np.concatenate([self._best(self._draw(block), block) for block in blocks])
            slates: Ids = self.items[columns]
            return slates

        for _, users, slates, _, feedback in self.interact(envs, choose):
            cells = users[:, None], positions, column_of[slates]
            np.add.at(self.clicks, cells, weight * feedback.clicks)
            np.add.at(self.skips, cells, weight * ~feedback.clicks)

    def act(self, observations: ArrayLike) -> Ids:
        def choose(users: Ids) -> Ids:
            clicks = self.clicks[users]
            slates: Ids = self.items[self._best(clicks / (clicks + self.skips[users]), users)]
            return slates

        return self.act_in_blocks(self.problem.users(observations), choose, self._rows())

    def _draw(self, users: Ids) -> Array:
        """(B, k, columns) click rates from the posterior.

        One untried column stands for all the items with no column, and takes the maximum of their
        draws from the prior.
        """
        prior = self.settings.prior_clicks, self.settings.prior_skips
        clicks, skips = self.clicks[users], self.skips[users]
        rates = self.rng.beta(clicks, skips)
        if left_out := self.problem.n_items - rates.shape[2]:
            untried = (clicks == prior[0]) & (skips == prior[1])
            proxies = (untried * self.rng.random(untried.shape, np.float32)).argmax(axis=2)
            cells = *np.indices(proxies.shape), proxies
            best = betaincinv(*prior, self.rng.random(proxies.shape) ** (1 / left_out))
            rates[cells] = np.maximum(rates[cells], best * untried[cells])
            if (spare := untried.sum(axis=2).min()) < _SPARE:
                width, rows = self.clicks.shape[2], self.clicks[..., 0].size
                _require_room(rows * (width + (spare == 0)))
                self._widen(min(width, self.problem.n_items - width, _MOST_CELLS // rows - width))
        return rates

    def _widen(self, columns: int) -> None:
        if not columns:
            return
        more, settings = ((0, 0), (0, 0), (0, columns)), self.settings
        self.clicks = np.pad(self.clicks, more, constant_values=settings.prior_clicks)
        self.skips = np.pad(self.skips, more, constant_values=settings.prior_skips)

    def _rows(self) -> int:
        return int(_BLOCK // self.clicks[0].size + 1)

    def _best(self, rates: Array, users: Ids) -> Ids:
        if candidates := self.problem.candidates:
            everything = np.tile(self.items, (len(users), 1))
            rates = np.where(candidates.allow(everything, users)[:, None], rates, -1)
        k, repeats = self.problem.slate_size, self.problem.repeats
        return greedy_slates(lambda above: rates[:, above.shape[1]], len(users), k, repeats)


def _require_room(cells: int) -> None:
    what = "position-thompson has a cell for each user, position and item that it has tried"
    refuse_above(_MOST_CELLS, cells, what, "Use planner")
