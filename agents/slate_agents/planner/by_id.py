"""Planning with a click model by id, where the logs show no effect of an item on its neighbours."""

import functools

import numpy as np
from scipy.optimize import linear_sum_assignment

from slate_agents.problem import Problem
from slate_env.click_models.base import sigmoid
from slate_env.click_models.registry import CLICK_MODELS
from slate_env.core.candidates import Candidates
from slate_env.logs.limits import MAX_SLATE_SIZE
from slate_env.logs.logs import Logs
from slate_env.logs.support import Support
from slate_env.logs.visits import clearly_positive
from slate_env.numerics.arrays import Floats, Ids
from slate_env.numerics.counting import repeated
from slate_env.response.id_model import IdModel
from slate_env.search.ascent import coordinate_ascent
from slate_env.search.retrieval import top_k
from slate_env.training.click_selection import ClickSelection
from slate_env.training.id_fitting import fit_id_model
from slate_env.training.id_objective import Design
from slate_env.training.terms import Split, best_newton_step, empty_terms

_CAUTION = 0.25  # posterior deviations that a score is lowered by
_LOCKED = 0.2  # of impressions kept to some positions, above which neighbours cannot be told apart
_INDEPENDENT = ("independent", "position")  # the click models in which no click affects another
_SLIGHT = 0.005  # of the log-likelihood: a smaller lead of ubm may be neighbours' effects alone
_PROBES = ("neighbour", "pair", "placed pair, above")
_PROBED = 2**21  # pairs of positions, at most
_MOST_REFINED = 300  # users whose slates local search improves


class ById:
    """Chooses a click model, fits it by id, and finds the best slates that the logs support."""

    def __init__(self, problem: Problem, logs: Logs, seed: int) -> None:
        logs = logs.changed(item_features=problem.item_features)
        self.problem, self.logs, self._supports = problem, logs, dict[bool, Support]()
        self.selection = ClickSelection(logs, problem.repeats, seed)

    @functools.cached_property
    def plausible(self) -> list[str]:
        return self.selection.plausible()

    @functools.cached_property
    def design(self) -> Design:
        return Design(self.logs, self.problem.repeats)

    @functools.cached_property
    def model(self) -> IdModel:
        """The chosen one, on all of the logs."""
        start = self.selection.model(self.plausible[0])
        return fit_id_model(self.design, type(start.click_model), start)

    def fitted_to(self, logs: Logs) -> IdModel:
        """The chosen click model, on a part of the logs alone."""
        design = Design(
            logs.changed(item_features=self.problem.item_features), self.problem.repeats
        )
        return fit_id_model(design, CLICK_MODELS[self.plausible[0]])

    @property
    def support(self) -> Support:
        return self._support(self._is_personal or self.problem.candidates is not None)

    @property
    def _is_personal(self) -> bool:
        return any("user" in name and "item" in name for name in self.model.effects)

    def may_have_context(self) -> bool:
        """Whether a model of independent clicks, with neighbours and features, is worth fitting."""
        logs, selection = self.logs, self.selection
        one_click = logs.slate_size > 1 and logs.clicks.sum(axis=1).max() < 2
        if one_click or self._support(self.problem.candidates is not None).share > _LOCKED:
            return False
        independent = selection.model("independent")
        if independent.trend and independent.trend.clear:
            return False
        # Effects of features, or of neighbours for each user, are beyond the quick test below.
        richer = (
            self.problem.item_features is not None
            or logs.n_users > 1
            or len(independent.effects) > 1
        )
        if richer and not all(
            selection.is_behind(name, "ubm", 4, _SLIGHT) for name in _INDEPENDENT
        ):
            return True
        return logs.slate_size <= MAX_SLATE_SIZE and self._neighbours_help()

    def best_slates(self, allowed: Candidates | None = None, excluded: Ids | None = None) -> Ids:
        """(n_users, k), of each user's `allowed` items, or else candidates, or any logged."""
        problem, model = self.problem, self.model
        personal, sets, support = self._is_personal, allowed or problem.candidates, self.support
        logged = model.effects["item"].cells
        if regression := model.effects["item"].regression:  # features speak for the others
            others = np.setdiff1d(
                np.arange(problem.n_items),
                np.append(logged, excluded if excluded is not None else logged[:0]),
            )
            logged = np.union1d(
                logged, others[np.argsort(-regression.means(others))[: 4 * problem.slate_size]]
            )
        if len(logged) < problem.slate_size:
            logged = np.union1d(logged, np.arange(min(problem.slate_size, problem.n_items)))
        logged = logged if excluded is None else np.setdiff1d(logged, excluded)
        if not (personal or sets):
            return np.tile(self._best(0, logged, support, True), (problem.n_users, 1))
        if sets is None:  # a user's own effects are 0 for the items that they were not shown
            sets = Candidates.shown(
                self.logs.slates, self.logs.users, problem.n_items, problem.n_users
            )
            own = model.effects["item"].at(logged[:, None], 0 * logged)[0].T
            liked = logged[top_k(own, 2 * problem.slate_size)[0]]
            pools = (
                np.intersect1d(np.append(sets[u], liked), logged) for u in range(problem.n_users)
            )
        else:
            pools = (sets[user] for user in range(problem.n_users))
        refine = problem.n_users <= _MOST_REFINED
        return np.array(
            [self._best(user, pool, support, refine) for user, pool in enumerate(pools)]
        )

    def _best(self, user: int, items: Ids, support: Support, refine: bool) -> Ids:
        """An assignment of items to positions, which local search then improves."""
        model, k = self.model, self.problem.slate_size
        distinct = self.problem.repeats == "ignore"

        def scores(slates: Ids) -> Floats:
            means, variances = model.moments(slates, users := np.full(len(slates), user))
            # Where the logs cannot tell, assume that clicks and the ranker both mean something.
            means += 2 * model.effects["item"].shared_errors(slates, users).sum(axis=0)
            return means - _CAUTION * np.sqrt(variances)

        everywhere = np.repeat(items[:, None], k, axis=1)
        table = sigmoid(own := scores(everywhere))
        typical = np.full((1, k), np.sort(own[:, 0])[-k:].mean())
        table *= (
            model.click_model.marginals(typical) / sigmoid(typical) * _decay(k)
        )  # each position's reach
        table -= ~support.allows(everywhere, user)
        chosen: Ids = table.argmax(axis=0)
        if distinct:
            rows, positions = linear_sum_assignment(table, maximize=True)
            chosen[:] = rows[positions.argmin()]  # with too few items, the first fills the rest
            chosen[positions] = rows
        if not refine or len(items) < k:
            return items.take(chosen)

        def value(slates: Ids) -> Floats:
            users, unsupported = np.full(len(slates), user), ~support.allows(slates, user)
            clicks = model.marginals(slates, users, None, scores(slates)) @ _decay(k)
            found: Floats = clicks - (unsupported | (repeated(slates) & distinct)).sum(axis=1)
            return found

        near = np.union1d(top_k(table.T, min(2 * k, 16)), chosen)
        return coordinate_ascent(value, items[near], items[chosen][None], distinct)

    def _support(self, by_user: bool) -> Support:
        if by_user not in self._supports:
            self._supports[by_user] = Support.of(self.logs, by_user)
        return self._supports[by_user]

    def _neighbours_help(self) -> bool:
        """By a score test under the chosen click model."""
        model, rows = self.selection.model(self.plausible[0]), _PROBED // self.logs.slate_size**2
        training, validation = (
            Split.under(model, Design(design.logs[:rows], design.repeats))
            for design in (self.selection.training, self.selection.validation)
        )
        for name in _PROBES:
            change = best_newton_step(empty_terms(name, training.logs), training, validation)[2]
            if clearly_positive(validation.gains(change), validation.logs, margin=3):
                return True
        return False


def _decay(k: int) -> Floats:
    """Where the logs leave the order open, the better item goes higher."""
    return np.linspace(1, 0.96, k)
