"""The planner online: each slate is the best for a hopeful draw from the belief."""

import numpy as np

from slate_agents.planner.belief import Belief
from slate_agents.planner.evidence import gather
from slate_agents.planner.search import Search, anneal
from slate_agents.planner.settings import PlannerSettings
from slate_agents.planner.shortlists import own_moments, shortlist
from slate_agents.problem import Problem
from slate_env.numerics.arrays import Bools, Ids
from slate_env.numerics.counting import groups
from slate_env.response.terms import FAMILIES, Terms
from slate_env.search.retrieval import Retrieval, directions

_SHARED = 0.1  # of a user's own variance, for the terms that all users have in common
_ROOM = 2**20  # cells in a family
_KEPT = 6  # items on a position's list, besides one for each slate that is wanted
_NEW = 24  # items that come up for the lists each time, besides two for each slate
_MOST_AT_ONCE = 32  # different slates for one user in one step
_MOST_ENTRIES = 2**20  # in a table of pairs
_NEAR = 0.2  # the spread of the directions in which to look, around a good item's features


class Explorer:
    """A user's shortlists live on from step to step, and new items compete for their places."""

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
        room = min((problem.budget or _ROOM) * problem.slate_size**2, _ROOM)
        terms = {n: Terms(n, *sizes, room) for n in priors if FAMILIES[n].can_number(*sizes)}
        self.belief = Belief(terms, priors, problem.slate_size)
        self._search = Search(problem, self.belief, -settings.optimism)
        features = problem.item_features
        self._near = None if features is None else Retrieval(directions(np.float32(1) * features))
        self._lists: dict[int, Ids] = {}
        self._shown: dict[int, Ids] = {}  # each user's last slates
        self._content: set[int] = set()  # users who clicked on all of those

    def choose(self, users: Ids) -> Ids:
        slates = np.empty((len(users), self.problem.slate_size), np.int64)
        for user, rows in groups(users):
            own = self._shown[user] if user in self._content else self._plan(user, len(rows))
            slates[rows] = own[np.arange(len(rows)) % len(own)]
        return slates

    def hear(self, slates: Ids, users: Ids, clicks: Bools) -> None:
        for terms in self.belief.terms.values():
            terms.admit(slates, users)
        self.belief.absorb(gather(self.problem, slates, users, clicks))
        for user, rows in groups(users):
            self._shown[user] = slates[rows[-_MOST_AT_ONCE:]]
            (self._content.add if clicks[rows].all() else self._content.discard)(user)

    def favourite(self, user: int) -> Ids | None:
        """The most promising of the user's last slates."""
        if (shown := self._shown.get(user)) is None:
            return None
        slate: Ids = shown[self._search.values(shown, user).argmax() if len(shown) > 1 else 0]
        return slate

    def _plan(self, user: int, count: int) -> Ids:
        k, rng, count = self.problem.slate_size, self.rng, min(count, _MOST_AT_ONCE)
        favourite, distinct = self.favourite(user), self._search.distinct
        new = self._new_items(user, max(_NEW, 2 * k) + 2 * count, favourite)
        pool = rng.permutation(np.unique(np.append(self._lists.get(user, new), new)))
        means, variances = own_moments(self.belief, user, np.tile(pool, (k, 1)))
        length = min(_KEPT + count, max(int(_MOST_ENTRIES**0.5) // k, 2))
        lists = pool[shortlist(means + self.settings.optimism * variances, length, distinct)]
        self._lists[user] = lists = lists if favourite is None else np.c_[favourite, lists]
        own, pairs, spreads = self._search.tables(user, lists)
        errors = rng.standard_normal((count, *own.shape), np.float32)
        return anneal(lists, own + self.settings.noise * spreads * errors, pairs, 0, distinct, rng)

    def _new_items(self, user: int, count: int, favourite: Ids | None) -> Ids:
        if candidates := self.problem.candidates:
            return self.rng.permutation(candidates[user])[:count]
        new = self.rng.integers(self.problem.n_items, size=count)
        if self._near and favourite is not None:
            around = self._near.items[self.rng.choice(favourite, count // 2)]
            around += self.rng.normal(0, _NEAR / around.shape[1] ** 0.5, around.shape)
            new[: len(around)] = self._near.best(around)
        return new
