"""The planner's objective, and its maximisation over a user's shortlists."""

import functools

import numpy as np

from slate_agents.planner.posterior import Posterior, probit_scale
from slate_agents.planner.shortlists import unary_moments
from slate_agents.problem import Problem
from slate_env.numerics.arrays import Array, Floats, Ids
from slate_env.numerics.counting import repeated
from slate_env.response.context import sigmoid
from slate_env.search.annealing import anneal
from slate_env.search.ascent import coordinate_ascent

_RESTARTS = 8


class Search:
    """Maximises expected clicks, with each term at its mean minus `caution` times its variance.

    A positive `caution` is pessimism, and a negative one is optimism.
    """

    def __init__(self, problem: Problem, posterior: Posterior, caution: float) -> None:
        self.posterior, self.caution = posterior, caution
        self.distinct = problem.repeats == "ignore"
        self._pairs = [name for name, terms in posterior.terms.items() if terms.family.others]

    def values(self, slates: Ids, user: int, scales: Array | None = None) -> Floats:
        """The (B,) objective of (B, k) slates, with the same (k,) probit `scales` for all.

        With a scale for each slate, an unlikely click would gain from being uncertain.
        """
        means, variances = self.posterior.moments(slates, np.full(len(slates), user))
        scales = probit_scale(variances.mean(axis=0)) if scales is None else scales
        values: Floats = sigmoid((means - self.caution * variances) * scales).sum(axis=1)
        return values - slates.shape[1] * repeated(slates).sum(axis=1) if self.distinct else values

    def best(
        self,
        user: int,
        lists: Ids,
        sweeps: int,
        rng: np.random.Generator,
        incumbent: Ids | None = None,
    ) -> Ids:
        """The best (k,) slate that simulated annealing finds in the (k, m) shortlists.

        It is at least as good as their first column, and as `incumbent`.
        """
        slates = np.array([lists[:, 0]] if incumbent is None else [lists[:, 0], incumbent])
        value = functools.partial(self.values, user=user, scales=self._scales(user, lists))
        if self._pairs:
            unary, pairs, _ = self.tables(user, lists)
            found = anneal(
                lists, np.tile(unary, (_RESTARTS, 1, 1)), pairs, sweeps, self.distinct, rng
            )
            slates = np.vstack([slates, found])
        slate: Ids = slates[value(slates).argmax()]
        # Polish: the tables only approximate the network, and annealing has no swap move.
        if self.posterior.network or (self._pairs and self.distinct):
            return coordinate_ascent(value, np.unique(lists), slate[None], self.distinct)
        return slate

    def tables(self, user: int, lists: Ids) -> tuple[Array, Array, Array]:
        """The objective's logits as (k, m) unary terms and (k, k, m, m) pairwise terms.

        The third table holds the (k, m) standard deviations of the unary terms.
        """
        posterior, (k, m) = self.posterior, lists.shape
        means, variances = unary_moments(posterior, user, lists)
        pairs = np.zeros((k, k, m, m), np.float32)
        for name in self._pairs:
            posterior.terms[name].add_to_table(
                pairs, lists, user, posterior.state[posterior.spans[name]], self.caution
            )
        pairs *= (scales := self._scales(user, lists))[:, None, None, None]
        return (means - self.caution * variances) * scales[:, None], pairs, np.sqrt(variances)

    def _scales(self, user: int, lists: Ids) -> Array:
        _, variances = self.posterior.moments(
            np.ascontiguousarray(lists.T), np.full(lists.shape[1], user)
        )
        return probit_scale(variances.mean(axis=0))
