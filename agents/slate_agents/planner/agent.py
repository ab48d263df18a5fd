"""The planner agent, which learns offline from logs or online by acting."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import ArrayLike

from slate_agents.online import OnlineAgent
from slate_agents.planner.by_id import ById
from slate_agents.planner.explorer import Explorer
from slate_agents.planner.model_selection import fit_posterior
from slate_agents.planner.posterior import Posterior
from slate_agents.planner.search import Search
from slate_agents.planner.settings import PlannerSettings
from slate_agents.planner.shortlists import Shortlists
from slate_agents.seeding import fresh_seed
from slate_env.core.candidates import Candidates
from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Array, Ids

_ONLINE_SHORTLIST = 32


class Planner(OnlineAgent):
    """Fits a Bayesian click model, and searches it for each user's best slate."""

    Settings = PlannerSettings  # type: ignore[assignment]
    settings: PlannerSettings
    slates: Ids | None = None  # (n_users, k): the slate for each user
    history: tuple[Array, ...] = ()  # the slates, users and clicks that it has seen online
    posterior: Posterior
    transient = ("posterior",)

    def fit(self, logs: Logs) -> None:
        self.problem.require_ids()
        logs, self.history = self.problem.conform(logs), ()
        by_id = ById(self.problem, logs, fresh_seed(copy.deepcopy(self.rng)))
        if not (by_id.may_have_context() and self.fit_context(logs)):
            self.slates = by_id.best_slates()

    def fit_context(
        self, logs: Logs, allowed: Candidates | None = None, excluded: Ids | None = None
    ) -> bool:
        """Fit independent clicks with effects of neighbours or features, and search if any show."""
        problem, settings = self.problem, self.settings
        self.posterior, lists = fit_posterior(problem, logs, settings, self.rng, self.device)
        families = [terms.family for terms in self.posterior.terms.values()]
        if not (self.posterior.network or any(family.others for family in families)):
            return False
        if allowed or excluded is not None:
            problem = replace(problem, candidates=allowed or problem.candidates)
            lists = Shortlists.build(
                problem, self.posterior, logs.slates, logs.users, settings, excluded
            )
        self._search(lists)
        return True

    def learn(self, envs: VectorEnv[Any, Any, Any]) -> None:
        if self.slates is not None and not self.history:
            raise RuntimeError("learn would discard what fit found: use a new planner")
        self.problem.require_ids()
        explorer = Explorer(self.problem, self.settings, self.rng)
        steps = [self.history] if self.history else []
        if self.history:
            explorer.update(*self.history)
        if self.slates is None:
            self.slates = np.zeros((self.problem.n_users, self.problem.slate_size), np.int64)
        for _, users, slates, _, feedback in self.interact(envs, explorer.choose):
            self.slates[users] = slates
            steps.append((slates, users, feedback.clicks))
            explorer.update(*steps[-1])
        if steps:
            self.history = tuple(map(np.concatenate, zip(*steps, strict=True)))
            self._finalise(explorer)

    def act(self, observations: ArrayLike) -> Ids:
        if self.slates is None:
            raise RuntimeError("call fit(logs) or learn(envs) before act")
        return self.slates[self.problem.users(observations)]

    def _finalise(self, explorer: Explorer) -> None:
        """Choose the final slates by pessimistic search, which must beat each user's incumbent."""
        self.posterior, (slates, users, _) = explorer.posterior, self.history
        brief = replace(self.settings, shortlist=min(self.settings.shortlist, _ONLINE_SHORTLIST))
        self._search(Shortlists.build(self.problem, self.posterior, slates, users, brief), explorer)

    def _search(self, shortlists: Shortlists, explorer: Explorer | None = None) -> None:
        search = Search(self.problem, self.posterior, self.settings.caution)
        sweeps, found = round(self.settings.sweeps / len(shortlists.representatives) ** 0.5), []
        for user, lists in zip(shortlists.representatives.tolist(), shortlists.lists, strict=True):
            incumbent = explorer.incumbent(user) if explorer else None
            found.append(search.best(user, lists, sweeps, self.rng, incumbent))
        self.slates = np.array(found)[shortlists.group_of]
