"""Thompson sampling for each position on its own."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import ArrayLike

from slate_agents.filling import in_turn
from slate_agents.online import OnlineAgent, OnlineSettings
from slate_agents.settings import tunable
from slate_env.arrays import Array, Ids
from slate_env.checks import real_number, whole_number
from slate_env.counting import renumber

_MOST_CELLS = 50_000_000


class PositionThompson(OnlineAgent):
    """Keeps a Beta posterior for each user, position and item, and shows the best of one draw."""

    @dataclass(frozen=True)
    class Settings(OnlineSettings):
        prior_clicks: float = tunable(7.5, 0.1, 50.0, log=True)
        prior_skips: float = tunable(4.5, 0.1, 50.0, log=True)
        evidence: float = tunable(16.0, 0.5, 16.0, log=True)  # what one response counts for

        def __post_init__(self) -> None:
            super().__post_init__()
            for name in ("prior_clicks", "prior_skips", "evidence"):
                real_number(name, getattr(self, name), 1e-3, 1e6)

    settings: Settings

    def setup(self) -> None:
        shape = self.problem.n_users, self.problem.slate_size, self.problem.n_items
        whole_number("users × positions × items", int(np.prod(shape, dtype=float)), 1, _MOST_CELLS)
        self.clicks = np.full(shape, self.settings.prior_clicks)
        self.skips = np.full(shape, self.settings.prior_skips)

    def learn(self, envs: VectorEnv[Any, Any, Any]) -> None:
        users, _ = envs.reset()
        positions, weight = np.arange(self.problem.slate_size), self.settings.evidence
        for _ in self.rounds(envs):
            slates = self._best(self.rng.beta(self.clicks[users], self.skips[users]), users)
            cells = users[:, None], positions, slates
            users, _, _, _, info = envs.step(slates)
            np.add.at(self.clicks, cells, weight * info["clicks"])
            np.add.at(self.skips, cells, weight * ~info["clicks"])

    def act(self, observations: ArrayLike) -> Ids:
        users, numbers = renumber(self.problem.users(observations), self.problem.n_users)
        clicks = self.clicks[users]
        return self._best(clicks / (clicks + self.skips[users]), users)[numbers]

    def _best(self, rates: Array, users: Ids) -> Ids:
        if candidates := self.problem.candidates:
            everything = np.tile(np.arange(self.problem.n_items), (len(users), 1))
            rates = np.where(candidates.allow(everything, users)[:, None], rates, -1)
        k, repeats = self.problem.slate_size, self.problem.repeats
        return in_turn(lambda above: rates[:, above.shape[1]], len(users), k, repeats)
