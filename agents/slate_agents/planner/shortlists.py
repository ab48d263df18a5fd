"""Candidate generation: the items that the search considers at each position."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import linear_sum_assignment

from slate_agents.planner.posterior import Posterior, probit_scale
from slate_agents.planner.settings import PlannerSettings
from slate_agents.problem import Problem
from slate_env.numerics.arrays import Array, Ids
from slate_env.numerics.compiled import kernel
from slate_env.numerics.counting import groups, renumber
from slate_env.response import context
from slate_env.response.families import MASKED_ITEM
from slate_env.response.terms import MAX_CELLS
from slate_env.search.retrieval import top_k

_MAX_ENTRIES = 2**23  # in one search's table of pairs
_MAX_TOTAL_ENTRIES = 2**28  # in all users' tables
_MIN_LENGTH = 4
_BLOCK = 2**15  # impressions at a time


def unary_moments(posterior: Posterior, user: int | None, lists: Ids) -> tuple[Array, Array]:
    """(k, m) means and variances of the logits of (k, m) items, without interaction terms.

    With no user, per-user terms are left out too. The network reads each column as a slate.
    """
    slates, users = np.ascontiguousarray(lists.T), np.full(lists.shape[1], user or 0)
    means, variances = posterior.prior_mean(slates), np.zeros(slates.shape, np.float32)
    for name, terms in posterior.terms.items():
        if not (terms.family.others or (user is None and terms.family.personal)):
            for total, values in zip(
                (means, variances), posterior.state[posterior.spans[name]].T, strict=True
            ):
                terms.add_to(total, slates, users, values)
    for start in range(0, len(slates) if posterior.network else 0, _BLOCK // len(lists) + 1):
        rows = slice(start, start + _BLOCK // len(lists) + 1)
        means[rows] += posterior.network_logits(slates[rows], users[rows])
    return means.T, variances.T


def _influence(posterior: Posterior, items: Ids, probs: Array) -> Array:
    """(k, m): a first-order estimate of the clicks that each item adds at the other positions."""
    k, users = len(probs), np.zeros(len(items), np.int64)
    received = np.zeros((len(items), k), np.float32)  # in a slate of k copies of the item
    for name, terms in posterior.terms.items():
        if "other item" in terms.family.fields and not terms.family.is_pairwise:
            copies = np.repeat(items[:, None], k, axis=1)
            terms.add_to(received, copies, users, posterior.state[posterior.spans[name], 0])
    best = probs.max(axis=1)
    found: Array = (received.sum(axis=1) - (k - 1) * received.T) * (best * (1 - best)).mean()
    return found


def shortlist(scores: Array, length: int, distinct: bool) -> Ids:
    """(k, length) best columns of (k, m) scores.

    With `distinct`, the first column is the best assignment of distinct items to the positions.
    """
    lists = top_k(scores, min(length, scores.shape[1]))
    if distinct and scores.shape[1] > 1:
        near = np.unique(top_k(scores, len(scores)))
        positions, columns = linear_sum_assignment(scores[:, near], maximize=True)
        for position, item in zip(positions, near[columns], strict=True):
            rest = lists[position][lists[position] != item]
            lists[position] = np.append(item, rest)[: lists.shape[1]]
    return lists


@dataclass(frozen=True)
class Shortlists:
    """Shortlists for each group of users whom the posterior cannot tell apart."""

    representatives: Ids  # (groups,): one user of each group
    group_of: Ids  # (n_users,)
    lists: Ids  # (groups, k, m) items, best first, and repeated if there are fewer than m

    @classmethod
    def build(
        cls,
        problem: Problem,
        posterior: Posterior,
        slates: Ids,
        users: Ids,
        settings: PlannerSettings,
        excluded: Ids | None = None,
    ) -> Self:
        """Rank items by their unary effects. `slates` and `users` are the posterior's data."""
        k, candidates = problem.slate_size, problem.candidates
        by_network = "users" in (posterior.network or ())
        families = [terms.family for terms in posterior.terms.values()]
        personal = by_network or any(f.personal and "item" in f.fields for f in families)
        known = np.bincount(users, minlength=problem.n_users) > 0
        labels = np.arange(1, problem.n_users + 1) * (bool(candidates) | (known & personal))
        _, representatives, group_of = np.unique(labels, return_index=True, return_inverse=True)
        entries = min(_MAX_ENTRIES, _MAX_TOTAL_ENTRIES // len(representatives))
        length = min(max(int(entries**0.5) // k, _MIN_LENGTH), settings.shortlist, problem.n_items)

        def best(user: int, items: Ids) -> Ids:
            items = items if excluded is None else np.setdiff1d(items, excluded)
            means, variances = unary_moments(posterior, user, np.tile(items, (k, 1)))
            scales = probit_scale(variances.mean(axis=1, keepdims=True))
            probs = context.sigmoid((means - settings.caution * variances) * scales)
            scores = probs + _influence(posterior, items, probs)
            found: Ids = items[shortlist(scores, length, problem.repeats == "ignore")]
            return found[:, np.arange(length) % found.shape[1]]

        everything = np.arange(problem.n_items)
        if problem.item_features is None or not posterior.network:  # unseen items have no score
            seen = renumber(slates.ravel(), problem.n_items)[0]
            everything = seen if len(seen) >= k else np.union1d(seen, everything[:k])
        if excluded is not None and len(everything := np.setdiff1d(everything, excluded)) < k:
            everything = np.setdiff1d(np.arange(problem.n_items), excluded)
        if candidates:
            lists = [best(user, candidates[user]) for user in representatives]
        elif by_network or len(representatives) == 1:
            lists = [best(user, everything) for user in representatives]
        else:  # a user's terms are 0 for the items that they were not shown
            shared, _ = unary_moments(posterior, None, np.tile(everything, (k, 1)))
            popular = everything[np.unique(top_k(shared, max(length, k)))]
            rows_of = dict(groups(users))
            shown = (
                np.append(slates[rows_of.get(user, representatives[:0])], popular)
                for user in representatives
            )
            lists = [
                best(u, renumber(s, problem.n_items)[0])
                for u, s in zip(representatives, shown, strict=True)
            ]
        return cls(representatives, group_of, np.array(lists))

    def narrowed(self, slates: Ids, users: Ids) -> Self:
        """Shortened until the pairs of listed items in these slates fit in one table of terms."""
        ranks, (representatives, k, length) = self._ranks(slates, users), self.lists.shape
        while representatives * k * (k - 1) // 2 * length**2 > MAX_CELLS and length > _MIN_LENGTH:
            listed = np.count_nonzero(ranks < length, axis=1)
            if listed @ (listed - 1) // 2 <= MAX_CELLS:
                break
            length = length * 7 // 8
        return type(self)(self.representatives, self.group_of, self.lists[:, :, :length])

    def mask_unlisted(self, slates: Ids, users: Ids) -> Ids:
        """The (B, k) slates, with `MASKED_ITEM` for each item that is not on its shortlist."""
        return np.where(self._ranks(slates, users) < self.lists.shape[2], slates, MASKED_ITEM)

    def _ranks(self, slates: Ids, users: Ids) -> Ids:
        order = np.argsort(self.lists, axis=2, kind="stable")
        return _find(np.take_along_axis(self.lists, order, 2), order, slates, self.group_of[users])


@kernel
def _find(items: Ids, ranks: Ids, slates: Ids, representatives: Ids) -> Ids:
    """(B, k) ranks of items in their shortlists, or m if absent. `items` are the sorted lists."""
    length = items.shape[2]
    found = np.full(slates.shape, length)
    for row, group in enumerate(representatives):
        for i, item in enumerate(slates[row]):
            place, span = 0, length  # a bisection with no branch to mispredict
            while span > 1:
                half = span // 2
                place += half * (items[group, i, place + half - 1] < item)
                span -= half
            if items[group, i, place] == item:
                found[row, i] = ranks[group, i, place]
    return found
