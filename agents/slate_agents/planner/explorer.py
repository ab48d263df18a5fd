"""The planner's online policy: Thompson sampling with an optimism bonus."""

import numpy as np

from slate_agents.planner.counts import count_clicks
from slate_agents.planner.posterior import Posterior
from slate_agents.planner.search import Search
from slate_agents.planner.settings import PlannerSettings
from slate_agents.planner.shortlists import shortlist, unary_moments
from slate_agents.problem import Problem
from slate_env.numerics.arrays import Bools, Ids
from slate_env.numerics.counting import groups
from slate_env.response.families import FAMILIES
from slate_env.response.terms import Terms
from slate_env.search.annealing import anneal
from slate_env.search.retrieval import Retrieval, directions

_SHARED = 0.1  # the prior variance of terms that all users share, relative to per-user terms
_CAPACITY = 2**20  # cells in a family
_KEPT = 6  # items on a position's shortlist, plus one for each slate that is wanted
_NEW = 24  # fresh items that compete for the shortlists in a step, plus two for each slate
_MAX_DISTINCT = 32  # distinct slates for one user in one step
_MAX_ENTRIES = 2**20  # in a table of pairs
_PERTURBATION = 0.2  # the noise on a good item's features, when retrieving its neighbours


class Explorer:
    """Searches a posterior sample for each slate.

    Each user's shortlists persist between steps, and fresh items compete to enter them.
    """

    def __init__(
        self, problem: Problem, settings: PlannerSettings, rng: np.random.Generator
    ) -> None:
        self.problem, self.settings, self.rng = problem, settings, rng
        priors = {"item": settings.own_prior / 4, "item × position": settings.own_prior}
        priors |= {"placed pair, above": settings.pair_prior} if settings.pairs else {}
        if problem.n_users > 1:
            own = {f"user × {name}": variance for name, variance in priors.items()}
            priors = {name: _SHARED * variance for name, variance in priors.items()} | own
        priors["position"] = settings.own_prior
        sizes = problem.n_items, problem.slate_size, problem.n_users
        capacity = min((problem.budget or _CAPACITY) * problem.slate_size**2, _CAPACITY)
        terms = {n: Terms(n, *sizes, capacity) for n in priors if FAMILIES[n].has_cell_ids(*sizes)}
        self.posterior = Posterior(terms, priors, problem.slate_size)
        self._search = Search(problem, self.posterior, -settings.optimism)
        features = problem.item_features
        self._retrieval: Retrieval | None = None
        if features is not None:
            self._retrieval = Retrieval(directions(np.float32(1) * features))
        self._lists: dict[int, Ids] = {}
        self._shown: dict[int, Ids] = {}  # each user's last slates
        self._satisfied: set[int] = set()  # users who clicked on all of those

    def choose(self, users: Ids) -> Ids:
        """(B, k) slates for (B,) users."""
        slates = np.empty((len(users), self.problem.slate_size), np.int64)
        for user, rows in groups(users):
            own = self._shown[user] if user in self._satisfied else self._plan(user, len(rows))
            slates[rows] = own[np.arange(len(rows)) % len(own)]
        return slates

    def update(self, slates: Ids, users: Ids, clicks: Bools) -> None:
        """Condition the posterior on the (B, k) clicks of (B, k) slates and (B,) users."""
        for terms in self.posterior.terms.values():
            terms.admit(slates, users)
        self.posterior.update(count_clicks(self.problem, slates, users, clicks))
        for user, rows in groups(users):
            self._shown[user] = slates[rows[-_MAX_DISTINCT:]]
            (self._satisfied.add if clicks[rows].all() else self._satisfied.discard)(user)

    def incumbent(self, user: int) -> Ids | None:
        """The (k,) slate with the highest optimistic value among the user's latest, if any."""
        if (shown := self._shown.get(user)) is None:
            return None
        slate: Ids = shown[self._search.values(shown, user).argmax() if len(shown) > 1 else 0]
        return slate

    def _plan(self, user: int, count: int) -> Ids:
        k, rng, count = self.problem.slate_size, self.rng, min(count, _MAX_DISTINCT)
        incumbent, distinct = self.incumbent(user), self._search.distinct
        new = self._new_items(user, max(_NEW, 2 * k) + 2 * count, incumbent)
        pool = rng.permutation(np.unique(np.append(self._lists.get(user, new), new)))
        means, variances = unary_moments(self.posterior, user, np.tile(pool, (k, 1)))
        length = min(_KEPT + count, max(int(_MAX_ENTRIES**0.5) // k, 2))
        lists = pool[shortlist(means + self.settings.optimism * variances, length, distinct)]
        self._lists[user] = lists = lists if incumbent is None else np.c_[incumbent, lists]
        own, pairs, stds = self._search.tables(user, lists)
        errors = rng.standard_normal((count, *own.shape), np.float32)
        return anneal(lists, own + self.settings.noise * stds * errors, pairs, 0, distinct, rng)

    def _new_items(self, user: int, count: int, incumbent: Ids | None) -> Ids:
        if candidates := self.problem.candidates:
            return self.rng.permutation(candidates[user])[:count]
        new = self.rng.integers(self.problem.n_items, size=count)
        if self._retrieval and incumbent is not None:
            around = self._retrieval.items[self.rng.choice(incumbent, count // 2)]
            around += self.rng.normal(0, _PERTURBATION / around.shape[1] ** 0.5, around.shape)
            new[: len(around)] = self._retrieval.best(around)
        return new
