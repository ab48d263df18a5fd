"""Terms of a click's logit that go by id: a value for each cell that the logs have shown."""

import math
from typing import NamedTuple, Self

import numpy as np

from slate_env.numerics.arrays import Array, Ids
from slate_env.numerics.compiled import inline_kernel, kernel

_ALONE, _ABOVE, _BELOW, _ANYWHERE, _SAME_ABOVE = range(5)
_FIELDS = ("user", "position", "item", "other position", "other item")
MOST_CELLS = 2**22  # in one family, a power of 2; past that, those that the logs show first
_FREE = -1
HIDDEN_ITEM = -1  # in a slate, it stands for an item that is in no cell


class Family(NamedTuple):
    fields: tuple[str, ...]  # which say what cell an impression is in
    others: int = _ALONE  # the other places of the slate that each add a term

    @property
    def personal(self) -> bool:
        return "user" in self.fields

    def sizes(self, n_items: int, slate_size: int, n_users: int) -> list[int]:
        counts = zip(_FIELDS, (n_users, *(slate_size, n_items) * 2), strict=True)
        return [count if field in self.fields else 1 for field, count in counts]

    def can_number(self, n_items: int, slate_size: int, n_users: int) -> bool:
        """Whether 64 bits tell its cells apart."""
        return math.prod(self.sizes(n_items, slate_size, n_users)) < 2**63

    @property
    def of_item_pairs(self) -> bool:
        return {"item", "other item"} <= {*self.fields}


FAMILIES = {
    "position": Family(("position",)),
    "item": Family(("item",)),
    "user": Family(("user",)),
    "user × item": Family(("user", "item")),
    "user × position": Family(("user", "position")),
    "item × position": Family(("position", "item")),
    "user × item × position": Family(("user", "position", "item")),
    "repeat": Family((), _SAME_ABOVE),
    "neighbour": Family(("other item",), _ANYWHERE),
    "placed neighbour": Family(_FIELDS[3:], _ANYWHERE),
    "pair": Family(("item", "other item"), _ANYWHERE),
    "placed pair, above": Family(_FIELDS[1:], _ABOVE),
    "placed pair, below": Family(_FIELDS[1:], _BELOW),
    "user × placed pair, above": Family(_FIELDS, _ABOVE),
}


class Terms:
    """One family's values. Few cells are a plain array, and many a hash table of those shown.

    The last value stays 0. It stands for every cell that is not in the table.
    """

    def __init__(self, name: str, n_items: int, slate_size: int, n_users: int, room: int) -> None:
        """Empty, and with room for that many cells, or for all where they are few."""
        self.family = FAMILIES[name]
        sizes = self.family.sizes(n_items, slate_size, n_users)
        strides = [math.prod(sizes[i + 1 :]) * (size > 1) for i, size in enumerate(sizes)]
        self._cells, self._room = math.prod(sizes), min(room, MOST_CELLS)
        slots = (
            2 ** math.ceil(math.log2(2 * self._room + 1))
            if self._room < MOST_CELLS
            else 2 * MOST_CELLS
        )
        self._keys = np.full(0 if self._cells <= slots else slots, _FREE)
        self._used = 0
        self._layout = np.array([*strides, self.family.others]), self._keys
        self.values = np.zeros((len(self._keys) or self._cells) + 1, np.float32)

    def admit(self, slates: Ids, users: Ids) -> Self:
        """Make a place for the cells of these slates, while there is room."""
        if len(self._keys):
            self._used = _admit(*self._layout, slates, users, self._used, self._room)
        return self

    def add_to(self, logits: Array, slates: Ids, users: Ids, values: Array | None = None) -> None:
        """Add the terms of checked slates and users to their (B, k) logits."""
        _add(*self._layout, slates, users, self.values if values is None else values, logits)

    def totals(self, slates: Ids, users: Ids, first: Array, second: Array) -> Array:
        """(cells, 2): the sums of two (B, k) quantities over the impressions of each cell."""
        sums = np.zeros((len(self.values), 2))
        _total(*self._layout, slates, users, first, second, sums)
        sums[-1] = 0
        return sums.astype(np.float32)

    def newton_changes(self, slates: Ids, users: Ids, totals: Array, precisions: Array) -> Array:
        """(B, k, P): what a Newton step would add to the logits, under each of P priors."""
        changes = np.zeros((*slates.shape, len(precisions)), np.float32)
        _newton_changes(*self._layout, slates, users, self.values, totals, precisions, changes)
        return changes

    def list_slots(self, slates: Ids, users: Ids, first: int, slots: Array) -> None:
        """Write where each term's value is, counting from `first`.

        `slots` is (B, k, 1), or (B, k, k) for a family with a term for other places. Entries
        that stand for no term stay as they are.
        """
        _list_slots(*self._layout, slates, users, len(self.values) - 1, first, slots)

    def add_to_table(
        self, table: Array, lists: Ids, user: int, state: Array, caution: float
    ) -> None:
        """Add to table[i, j, b, a] the term that item lists[j, b] puts on item lists[i, a].

        `state` has each slot's mean and variance, and a term is its mean less `caution` times that.
        """
        _add_to_table(*self._layout, lists, user, state, caution, table)

    def stored(self) -> tuple[Ids, Array]:
        """The cells whose value is not 0, in rising order, and those values."""
        slots = np.flatnonzero(self.values)
        cells = self._keys[slots] if len(self._keys) else slots
        order = np.argsort(cells)
        return cells[order], self.values[slots[order]]

    def restore(self, cells: Ids, values: Array) -> Self:
        known = (cells >= 0) & (cells < self._cells)
        if cells.dtype != np.int64 or cells.ndim != 1 or len(cells) > self._room or not known.all():
            raise ValueError("these cells are not of this family")
        self.values[_place(self._keys, cells) if len(self._keys) else cells] = values
        return self


@kernel
def _slot(keys: Ids, cell: int) -> int:
    """Where a cell is in the hash table, or the free slot that it would take."""
    mask = len(keys) - 1
    slot = int(np.int64(np.uint64(cell) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(40))) & mask
    while keys[slot] != cell and keys[slot] != _FREE:
        slot = (slot + 1) & mask
    return slot


@kernel
def _place(keys: Ids, cells: Ids) -> Ids:
    slots = np.empty_like(cells)
    for i in range(len(cells)):
        slots[i] = _slot(keys, cells[i])
        keys[slots[i]] = cells[i]
    return slots


@inline_kernel
def _places(others: int, i: int, k: int) -> tuple[int, int]:
    """The range of the places that can put a term on position i."""
    return i if others in (_ALONE, _BELOW) else 0, k if others in (_BELOW, _ANYWHERE) else i + 1


@inline_kernel
def _has_term(others: int, i: int, item: int, j: int, other: int) -> bool:
    return (j == i) == (others == _ALONE) and (others != _SAME_ABOVE or other == item)


@inline_kernel
def _cell(layout: Ids, user: int, i: int, item: int, j: int, other: int) -> int:
    own = user * layout[0] + i * layout[1] + item * layout[2]
    return int(own + j * layout[3] + other * layout[4])


@inline_kernel
def _slot_or_last(keys: Ids, cell: int) -> int:
    if not len(keys):
        return cell
    slot = _slot(keys, cell)
    return len(keys) if keys[slot] == _FREE else slot


@kernel
def _list_cells(layout: Ids, slates: Ids, users: Ids, row: int, found: Ids) -> int:
    """Fill `found` with the position and the cell of each of a slate's terms, and count them."""
    k, others, count = slates.shape[1], layout[5], 0
    for i in range(k):
        low, high = _places(others, i, k)
        for j in range(low, high if slates[row, i] != HIDDEN_ITEM else low):
            item, other = slates[row, i], slates[row, j]
            if other != HIDDEN_ITEM and _has_term(others, i, item, j, other):
                found[count, 0] = i
                found[count, 1] = _cell(layout, users[row], i, item, j, other)
                count += 1
    return count


@kernel
def _list_slots(
    layout: Ids, keys: Ids, slates: Ids, users: Ids, last: int, first: int, slots: Array
) -> None:
    k, others = slates.shape[1], layout[5]
    for row in range(len(slates)):
        for i in range(k):
            low, high = _places(others, i, k)
            for j in range(low, high):
                item, other, slot = slates[row, i], slates[row, j], last
                if _has_term(others, i, item, j, other):
                    if item != HIDDEN_ITEM and other != HIDDEN_ITEM:
                        slot = _slot_or_last(keys, _cell(layout, users[row], i, item, j, other))
                    slots[row, i, 0 if others == _ALONE else j] = first + slot


@kernel
def _add_to_table(
    layout: Ids, keys: Ids, lists: Ids, user: int, state: Array, caution: float, table: Array
) -> None:
    (k, m), others = lists.shape, layout[5]
    for i in range(k):
        low, high = _places(others, i, k)
        for j in range(low, high):
            for a in range(m):
                for b in range(m):
                    if _has_term(others, i, lists[i, a], j, lists[j, b]):
                        cell = _cell(layout, user, i, lists[i, a], j, lists[j, b])
                        slot = _slot_or_last(keys, cell)
                        table[i, j, b, a] += state[slot, 0] - caution * state[slot, 1]


@kernel
def _look_up(keys: Ids, found: Ids, count: int) -> None:
    for term in range(count if len(keys) else 0):
        found[term, 1] = _slot_or_last(keys, found[term, 1])


@kernel
def _admit(layout: Ids, keys: Ids, slates: Ids, users: Ids, used: int, room: int) -> int:
    found = np.empty((slates.shape[1] ** 2, 2), np.int64)
    for row in range(len(slates)):
        for term in range(_list_cells(layout, slates, users, row, found)):
            if used >= room:
                return used
            slot = _slot(keys, found[term, 1])
            used += keys[slot] == _FREE
            keys[slot] = found[term, 1]
    return used


@kernel
def _add(layout: Ids, keys: Ids, slates: Ids, users: Ids, values: Array, logits: Array) -> None:
    found = np.empty((slates.shape[1] ** 2, 2), np.int64)
    for row in range(len(slates)):
        count = _list_cells(layout, slates, users, row, found)
        _look_up(keys, found, count)
        for term in range(count):
            logits[row, found[term, 0]] += values[found[term, 1]]


@kernel
def _total(
    layout: Ids, keys: Ids, slates: Ids, users: Ids, first: Array, second: Array, sums: Array
) -> None:
    found = np.empty((slates.shape[1] ** 2, 2), np.int64)
    for row in range(len(slates)):
        count = _list_cells(layout, slates, users, row, found)
        _look_up(keys, found, count)
        for term in range(count):
            sums[found[term, 1], 0] += first[row, found[term, 0]]
            sums[found[term, 1], 1] += second[row, found[term, 0]]


@kernel
def _newton_changes(
    layout: Ids,
    keys: Ids,
    slates: Ids,
    users: Ids,
    values: Array,
    totals: Array,
    precisions: Array,
    changes: Array,
) -> None:
    found = np.empty((slates.shape[1] ** 2, 2), np.int64)
    for row in range(len(slates)):
        count = _list_cells(layout, slates, users, row, found)
        _look_up(keys, found, count)
        for term in range(count):
            i, slot = found[term, 0], found[term, 1]
            value, slope, curvature = values[slot], totals[slot, 0], totals[slot, 1]
            for p in range(len(precisions)):
                changes[row, i, p] += (slope - precisions[p] * value) / (curvature + precisions[p])
