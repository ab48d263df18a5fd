"""The few items that are worth a search at each position."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import linear_sum_assignment

from slate_agents.planner.belief import Belief, sharpness
from slate_agents.planner.settings import PlannerSettings
from slate_agents.problem import Problem
from slate_env.numerics.arrays import Array, Ids
from slate_env.numerics.compiled import kernel
from slate_env.numerics.counting import groups, renumber
from slate_env.response import context
from slate_env.response.terms import HIDDEN_ITEM, MOST_CELLS
from slate_env.search.retrieval import top_k

_MOST_ENTRIES = 2**23  # in one search's table of pairs
_MOST_IN_ALL = 2**28  # in all users' tables
_SHORTEST = 4
_BLOCK = 2**15  # impressions at a time


def own_moments(belief: Belief, user: int | None, lists: Ids) -> tuple[Array, Array]:
    """(k, m) means and variances of the logits of (k, m) items, less what other items add.

    With no user, it is also less what users add. The network reads each column as a slate.
    """
    slates, users = np.ascontiguousarray(lists.T), np.full(lists.shape[1], user or 0)
    means, variances = belief.base(slates), np.zeros(slates.shape, np.float32)
    for name, terms in belief.terms.items():
        if not (terms.family.others or (user is None and terms.family.personal)):
            for total, values in zip(
                (means, variances), belief.state[belief.spans[name]].T, strict=True
            ):
                terms.add_to(total, slates, users, values)
    for start in range(0, len(slates) if belief.network else 0, _BLOCK // len(lists) + 1):
        rows = slice(start, start + _BLOCK // len(lists) + 1)
        means[rows] += belief.network_logits(slates[rows], users[rows])
    return means.T, variances.T


def _influence(belief: Belief, items: Ids, chances: Array) -> Array:
    """(k, m): roughly the clicks that each item adds at the other positions, whatever they hold."""
    k, users = len(chances), np.zeros(len(items), np.int64)
    received = np.zeros((len(items), k), np.float32)  # in a slate of k copies of the item
    for name, terms in belief.terms.items():
        if "other item" in terms.family.fields and not terms.family.of_item_pairs:
            copies = np.repeat(items[:, None], k, axis=1)
            terms.add_to(received, copies, users, belief.state[belief.spans[name], 0])
    best = chances.max(axis=1)
    found: Array = (received.sum(axis=1) - (k - 1) * received.T) * (best * (1 - best)).mean()
    return found


def shortlist(scores: Array, length: int, distinct: bool) -> Ids:
    """(k, length) columns of (k, m) scores. The first ones together are the best slate by them."""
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
    """Users whom the belief cannot tell apart share theirs."""

    owners: Ids  # a user for each different shortlist
    owner_of: Ids  # (n_users,) places among the owners
    lists: Ids  # (owners, k, m) items, best first. Where there are fewer than m, they start again

    @classmethod
    def draw_up(
        cls, problem: Problem, belief: Belief, slates: Ids, users: Ids, settings: PlannerSettings
    ) -> Self:
        """By each item's own effects. `slates` and `users` are those that the belief has seen."""
        k, candidates = problem.slate_size, problem.candidates
        by_network = "users" in (belief.network or ())
        families = [terms.family for terms in belief.terms.values()]
        personal = by_network or any(f.personal and "item" in f.fields for f in families)
        known = np.bincount(users, minlength=problem.n_users) > 0
        kinds = np.arange(1, problem.n_users + 1) * (bool(candidates) | (known & personal))
        _, owners, owner_of = np.unique(kinds, return_index=True, return_inverse=True)
        entries = min(_MOST_ENTRIES, _MOST_IN_ALL // len(owners))
        length = min(max(int(entries**0.5) // k, _SHORTEST), settings.shortlist, problem.n_items)

        def best(user: int, items: Ids) -> Ids:
            means, variances = own_moments(belief, user, np.tile(items, (k, 1)))
            scales = sharpness(variances.mean(axis=1, keepdims=True))
            chances = context.sigmoid((means - settings.caution * variances) * scales)
            scores = chances + _influence(belief, items, chances)
            found: Ids = items[shortlist(scores, length, problem.repeats == "ignore")]
            return found[:, np.arange(length) % found.shape[1]]

        everything = np.arange(problem.n_items)
        if problem.item_features is None or not belief.network:  # nothing speaks for unseen items
            seen = renumber(slates.ravel(), problem.n_items)[0]
            everything = seen if len(seen) >= k else np.union1d(seen, everything[:k])
        if candidates:
            lists = [best(user, candidates[user]) for user in owners]
        elif by_network or len(owners) == 1:
            lists = [best(user, everything) for user in owners]
        else:  # a user's terms are 0 for the items that they were not shown
            shared, _ = own_moments(belief, None, np.tile(everything, (k, 1)))
            liked = everything[np.unique(top_k(shared, max(length, k)))]
            rows_of = dict(groups(users))
            shown = (np.append(slates[rows_of.get(user, owners[:0])], liked) for user in owners)
            lists = [
                best(u, renumber(s, problem.n_items)[0]) for u, s in zip(owners, shown, strict=True)
            ]
        return cls(owners, owner_of, np.array(lists))

    def narrowed(self, slates: Ids, users: Ids) -> Self:
        """Cut until one table holds the pairs of listed items that these slates show."""
        ranks, (owners, k, length) = self._ranks(slates, users), self.lists.shape
        while owners * k * (k - 1) // 2 * length**2 > MOST_CELLS and length > _SHORTEST:
            listed = np.count_nonzero(ranks < length, axis=1)
            if listed @ (listed - 1) // 2 <= MOST_CELLS:
                break
            length = length * 7 // 8
        return type(self)(self.owners, self.owner_of, self.lists[:, :, :length])

    def hide_others(self, slates: Ids, users: Ids) -> Ids:
        return np.where(self._ranks(slates, users) < self.lists.shape[2], slates, HIDDEN_ITEM)

    def _ranks(self, slates: Ids, users: Ids) -> Ids:
        order = np.argsort(self.lists, axis=2, kind="stable")
        return _find(np.take_along_axis(self.lists, order, 2), order, slates, self.owner_of[users])


@kernel
def _find(items: Ids, ranks: Ids, slates: Ids, owners: Ids) -> Ids:
    """Where each item stands in its shortlist, or past the end. `items` are the lists, sorted."""
    length = items.shape[2]
    found = np.full(slates.shape, length)
    for row, owner in enumerate(owners):
        for i, item in enumerate(slates[row]):
            place, span = 0, length  # a bisection with no branch to mispredict
            while span > 1:
                half = span // 2
                place += half * (items[owner, i, place + half - 1] < item)
                span -= half
            if items[owner, i, place] == item:
                found[row, i] = ranks[owner, i, place]
    return found
