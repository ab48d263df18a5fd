"""The weights of one family of terms, with a value for each cell that the logs have shown."""

import math
from typing import Self

import numpy as np

from slate_env.numerics.arrays import Array, Ids
from slate_env.response import term_kernels as kernels
from slate_env.response.families import FAMILIES

MAX_CELLS = 2**22  # in one family, a power of 2; beyond it, the first logged cells are kept


class Terms:
    """One family's weights: a dense array if it has few cells, and else a hash table.

    A slot is an index into `values`. The last value stays 0, and stands for every cell that is not
    in the table. Slates are (B, k) and users are (B,), and their ids must have been checked.
    """

    def __init__(
        self, name: str, n_items: int, slate_size: int, n_users: int, capacity: int
    ) -> None:
        """All zero, with slots for `capacity` cells, or for all cells if they are few."""
        self.family = FAMILIES[name]
        sizes = self.family.sizes(n_items, slate_size, n_users)
        strides = [math.prod(sizes[i + 1 :]) * (size > 1) for i, size in enumerate(sizes)]
        self._cells, self._capacity = math.prod(sizes), min(capacity, MAX_CELLS)
        slots = (
            2 ** math.ceil(math.log2(2 * self._capacity + 1))
            if self._capacity < MAX_CELLS
            else 2 * MAX_CELLS
        )
        self._keys = np.full(0 if self._cells <= slots else slots, kernels.FREE)
        self._used = 0
        self._layout = np.array([*strides, self.family.others]), self._keys
        self.values = np.zeros((len(self._keys) or self._cells) + 1, np.float32)

    def admit(self, slates: Ids, users: Ids) -> Self:
        """Give a slot to each cell of these slates, until the table is full."""
        if len(self._keys):
            self._used = kernels.admit(*self._layout, slates, users, self._used, self._capacity)
        return self

    def add_to(self, logits: Array, slates: Ids, users: Ids, values: Array | None = None) -> None:
        """Add these slates' terms to their (B, k) logits, in place."""
        values = self.values if values is None else values
        kernels.add_terms(*self._layout, slates, users, values, logits)

    def totals(self, slates: Ids, users: Ids, first: Array, second: Array) -> Array:
        """(slots, 2): the sums of two (B, k) quantities over the impressions of each cell."""
        sums = np.zeros((len(self.values), 2))
        kernels.sum_by_cell(*self._layout, slates, users, first, second, sums)
        sums[-1] = 0
        return sums.astype(np.float32)

    def newton_changes(self, slates: Ids, users: Ids, totals: Array, precisions: Array) -> Array:
        """(B, k, P): what a Newton step would add to the logits, under each of P priors.

        `totals` holds each slot's gradient and negated Hessian, and `precisions` is (P,).
        """
        changes = np.zeros((*slates.shape, len(precisions)), np.float32)
        kernels.newton_changes(
            *self._layout, slates, users, self.values, totals, precisions, changes
        )
        return changes

    def fill_slots(self, slates: Ids, users: Ids, first: int, slots: Array) -> None:
        """Write each term's slot, plus the offset `first`, into `slots`.

        `slots` is (B, k, 1), or (B, k, k) for a family with terms from other positions. Entries
        that have no term are left as they are.
        """
        kernels.fill_slots(*self._layout, slates, users, len(self.values) - 1, first, slots)

    def add_to_table(
        self, table: Array, lists: Ids, user: int, state: Array, caution: float
    ) -> None:
        """Add to table[i, j, b, a] the term that item lists[j, b] adds to item lists[i, a].

        `lists` is (k, m). `state` is (slots, 2) means and variances, and a term counts as its mean
        minus `caution` times its variance.
        """
        kernels.add_to_table(*self._layout, lists, user, state, caution, table)

    def stored(self) -> tuple[Ids, Array]:
        """The cells whose value is not 0, in rising order, and those values."""
        slots = np.flatnonzero(self.values)
        cells = self._keys[slots] if len(self._keys) else slots
        order = np.argsort(cells)
        return cells[order], self.values[slots[order]]

    def restore(self, cells: Ids, values: Array) -> Self:
        known = (cells >= 0) & (cells < self._cells)
        fits = cells.dtype == np.int64 and cells.ndim == 1 and len(cells) <= self._capacity
        if not (fits and known.all()):
            raise ValueError("these cells are not of this family")
        self.values[kernels.insert(self._keys, cells) if len(self._keys) else cells] = values
        return self
