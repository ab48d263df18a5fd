"""Exact maximum inner-product search over the catalogue."""

import functools
from typing import TYPE_CHECKING

import numpy as np

from slate_env.core.candidates import Candidates
from slate_env.core.world import Repeats
from slate_env.lazy import naming_the_extra
from slate_env.numerics.arrays import Array, Floats, Ids
from slate_env.numerics.compiled import kernel
from slate_env.numerics.counting import groups

if TYPE_CHECKING:
    from scipy.spatial import KDTree

_BLOCK_SCORES = 2**17  # held at a time, so that they are still in cache when they are compared
_BLOCK_ITEMS = 4096


def directions(vectors: Array) -> Array:
    """(..., d) vectors scaled to unit length. A zero vector stays zero."""
    units: Array = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)
    return units


def top_k(scores: Array, k: int) -> Ids:
    """(B, k) columns with the highest of (B, n) scores, best first. If n < k, they repeat."""
    n = scores.shape[1]
    kept = np.sort(np.argpartition(-scores, min(k, n) - 1, axis=1)[:, :k], axis=1)
    order = np.argsort(-np.take_along_axis(scores, kept, axis=1), axis=1, kind="stable")
    return np.take_along_axis(kept, order, axis=1)[:, np.arange(k) % n]


class Retrieval:
    """Finds the items of an (n, d) table that have the largest dot product with a query.

    Among unit vectors that is the nearest neighbour, which a k-d tree finds faster than a matrix
    product once there are about 2^(d + 7) of them. `tree` overrides that choice.
    """

    def __init__(self, items: Array, tree: bool | None = None) -> None:
        self.items = items
        n, d = items.shape
        wanted = n >= 2 ** (d + 7) if tree is None else tree
        self.by_tree = wanted and np.allclose(np.einsum("nd,nd->n", items, items), 1, 0, 1e-6)

    def slates(self, queries: Array, repeats: Repeats) -> Ids:
        """(B, k) ids for (B, k, d) queries. With "ignore", a position skips the items above it."""
        flat = queries.reshape(-1, queries.shape[2])
        slates: Ids = self.best(flat).reshape(queries.shape[:2])
        for position in range(1, slates.shape[1] if repeats == "ignore" else 1):
            above = slates[:, : min(position, len(self.items) - 1)]
            if len(rows := _rows_holding(above, slates[:, position])):
                slates[rows, position] = self.best(queries[rows, position], above[rows])
        return slates

    def slates_among(
        self, candidates: Candidates | None, users: Ids, queries: Array, repeats: Repeats
    ) -> Ids:
        """As `slates`, but restricted to the candidates of the (B,) users, if there are any."""
        if candidates is None:
            return self.slates(queries, repeats)
        slates = np.empty(queries.shape[:2], np.int64)
        for user, rows in groups(users):
            own = candidates[user]
            slates[rows] = own[Retrieval(self.items[own], False).slates(queries[rows], repeats)]
        return slates

    def best(self, queries: Array, excluded: Ids | None = None) -> Ids:
        """(B,) ids for (B, d) queries, none of them in its row of the (B, m) excluded ids."""
        excluded = np.empty((len(queries), 0), np.int64) if excluded is None else excluded
        return (self._nearest if self.by_tree else self._largest)(queries, excluded)

    def near(self, queries: Array, count: int, candidates: Candidates | None, users: Ids) -> Ids:
        """(B, k, count) ids for (B, k, d) queries, best first. Too few items are repeated."""
        if candidates is not None:
            found = np.empty((*queries.shape[:2], count), np.int64)
            for user, rows in groups(users):
                own = candidates[user]
                found[rows] = own[
                    Retrieval(self.items[own], False).near(queries[rows], count, None, rows)
                ]
            return found
        flat = queries.reshape(-1, queries.shape[2])
        if self.by_tree and count <= len(self.items):
            found = self._neighbours(flat, count)
        else:
            blocks = np.array_split(
                flat, min(len(flat) * len(self.items) // _BLOCK_SCORES, len(flat) - 1) + 1
            )
            found = np.concatenate([top_k(block @ self.items.T, count) for block in blocks])
        return found.reshape(*queries.shape[:2], count)

    @functools.cached_property
    def _tree(self) -> "tuple[KDTree, Ids]":
        """A k-d tree, built twice: it is faster with each leaf's items contiguous in memory."""
        with naming_the_extra():
            from scipy.spatial import KDTree

        order = KDTree(self.items, 1024, compact_nodes=False, balanced_tree=False).indices
        return KDTree(self.items[order], 32, balanced_tree=False), order

    def _neighbours(self, queries: Array, count: int) -> Ids:
        tree, order = self._tree
        points = directions(np.nan_to_num(queries.astype(float)))
        # Queries that lie near each other go together, while their leaves are in cache.
        visit_order = type(tree)(points, 1).indices if len(points) > 256 else slice(None)
        found = np.empty((len(points), count), np.int64)
        found[visit_order] = order[tree.query(points[visit_order], np.arange(count) + 1)[1]]
        return found

    def _nearest(self, queries: Array, excluded: Ids) -> Ids:
        nearest = self._neighbours(queries, excluded.shape[1] + 1)
        taken = (nearest[:, :, None] == excluded[:, None, :]).any(axis=2)
        found: Ids = nearest[np.arange(len(nearest)), taken.argmin(axis=1)]
        return found

    @functools.cached_property
    def _columns(self) -> list[Array]:
        starts = range(0, len(self.items), _BLOCK_ITEMS)
        return [np.ascontiguousarray(self.items[at : at + _BLOCK_ITEMS].T) for at in starts]

    def _largest(self, queries: Array, excluded: Ids) -> Ids:
        best, top = np.zeros(len(queries), np.int64), np.full(len(queries), -np.inf)
        for number, columns in enumerate(self._columns):
            height, first = max(_BLOCK_SCORES // columns.shape[1], 1), number * _BLOCK_ITEMS
            for start in range(0, len(queries), height):
                rows = slice(start, start + height)
                scores = queries[rows] @ columns
                if excluded.size:
                    local = excluded[rows] - first
                    inside = (local >= 0) & (local < columns.shape[1])
                    scores[inside.nonzero()[0], local[inside]] = -np.inf
                _keep_best(scores, scores.argmax(axis=1), first, best[rows], top[rows])
        return best


@kernel
def _keep_best(scores: Array, argmaxes: Ids, first: int, best: Ids, top: Floats) -> None:
    for row, argmax in enumerate(argmaxes):
        if scores[row, argmax] > top[row]:
            best[row], top[row] = first + argmax, scores[row, argmax]


@kernel
def _rows_holding(slates: Ids, items: Ids) -> Ids:
    held = np.zeros(len(items), np.bool_)
    for row, item in enumerate(items):
        for other in slates[row]:
            held[row] |= other == item
    return np.flatnonzero(held)
