"""The agent."""

from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import ArrayLike

from slate_agents.online import OnlineAgent
from slate_agents.planner.belief import Belief
from slate_agents.planner.explorer import Explorer
from slate_agents.planner.search import Search
from slate_agents.planner.settings import PlannerSettings
from slate_agents.planner.shortlists import Shortlists
from slate_agents.planner.trust import fit_belief
from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Array, Ids

_ONLINE_SHORTLIST = 32


class Planner(OnlineAgent):
    """Learns a click model with its uncertainty, and searches it for each user's best slate."""

    Settings = PlannerSettings  # type: ignore[assignment]
    settings: PlannerSettings
    slates: Ids | None = None  # each user's
    history: tuple[Array, ...] = ()  # the slates, users and clicks that it has met online
    belief: Belief
    transient = ("belief",)

    def fit(self, logs: Logs) -> None:
        problem, settings, logs = self.problem, self.settings, self.problem.conform(logs)
        self.belief, lists = fit_belief(problem, logs, settings, self.rng, self.device)
        self.history = ()
        self._search(lists)

    def learn(self, envs: VectorEnv[Any, Any, Any]) -> None:
        if self.slates is not None and not self.history:
            raise RuntimeError("learn would discard what fit found: use a new planner")
        explorer = Explorer(self.problem, self.settings, self.rng)
        steps = [self.history] if self.history else []
        if self.history:
            explorer.hear(*self.history)
        if self.slates is None:
            self.slates = np.zeros((self.problem.n_users, self.problem.slate_size), np.int64)
        users, _ = envs.reset()
        for _ in self.rounds(envs):
            self.slates[users] = slates = explorer.choose(users)
            following, _, _, _, info = envs.step(slates)
            steps.append((slates, users, info["clicks"]))
            explorer.hear(*steps[-1])
            users = following
        if steps:
            self.history = tuple(map(np.concatenate, zip(*steps, strict=True)))
            self._settle(explorer)

    def act(self, observations: ArrayLike) -> Ids:
        if self.slates is None:
            raise RuntimeError("call fit(logs) or learn(envs) before act")
        return self.slates[self.problem.users(observations)]

    def _settle(self, explorer: Explorer) -> None:
        """A cautious search, in which each user's favourite slate takes part."""
        self.belief, (slates, users, _) = explorer.belief, self.history
        brief = replace(self.settings, shortlist=min(self.settings.shortlist, _ONLINE_SHORTLIST))
        self._search(Shortlists.draw_up(self.problem, self.belief, slates, users, brief), explorer)

    def _search(self, shortlists: Shortlists, explorer: Explorer | None = None) -> None:
        search = Search(self.problem, self.belief, self.settings.caution)
        sweeps, found = round(self.settings.sweeps / len(shortlists.owners) ** 0.5), []
        for user, lists in zip(shortlists.owners.tolist(), shortlists.lists, strict=True):
            rival = explorer.favourite(user) if explorer else None
            found.append(search.best(user, lists, sweeps, self.rng, rival))
        self.slates = np.array(found)[shortlists.owner_of]
