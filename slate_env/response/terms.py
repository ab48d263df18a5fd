"""Terms of a click's logit that go by id: a value for each cell that the logs have shown."""

import math
from typing import NamedTuple, Self

import numpy as np

from slate_env.arrays import Array, Ids
from slate_env.compiled import kernel

_ALONE, _ABOVE, _BELOW, _ANYWHERE, _SAME_ABOVE = range(5)
_FIELDS = ("user", "position", "item", "other position", "other item")
_MOST_CELLS = 2**22  # in one family; past that, those that the logs show first
_FREE = -1


class Family(NamedTuple):
    fields: tuple[str, ...]  # which say what cell an impression is in
    others: int = _ALONE  # the other places of the slate that each add a term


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
    "pair": Family(("item", "other item"), _ANYWHERE),
    "placed pair, above": Family(_FIELDS[1:], _ABOVE),
    "placed pair, below": Family(_FIELDS[1:], _BELOW),
}


class Terms:
    """One family's values. Few cells are a plain array, and many a hash table of those shown.

    The last value stays 0. It stands for every cell that is not in the table.
    """

    def __init__(self, name: str, n_items: int, slate_size: int, n_users: int, room: int) -> None:
        """Empty, and with room for that many cells, or for all where they are few."""
        self.family = FAMILIES[name]
        counts = dict(zip(_FIELDS, (n_users, *(slate_size, n_items) * 2), strict=True))
        sizes = [counts[field] if field in self.family.fields else 1 for field in _FIELDS]
        strides = [math.prod(sizes[i + 1 :]) * (size > 1) for i, size in enumerate(sizes)]
        self._cells, self._room = math.prod(sizes), min(room, _MOST_CELLS)
        slots = 2 ** math.ceil(math.log2(2 * self._room + 1)) if self._room < _MOST_CELLS else 2**23
        self._keys = np.full(0 if self._cells <= slots else slots, _FREE)
        self._layout = np.array([*strides, self.family.others]), self._keys
        self.values = np.zeros((len(self._keys) or self._cells) + 1, np.float32)

    def admit(self, slates: Ids, users: Ids) -> Self:
        """Make a place for the cells of these slates, while there is room."""
        if len(self._keys):
            _admit(*self._layout, slates, users, self._room)
        return self

    def add_to(self, logits: Array, slates: Ids, users: Ids, values: Array | None = None) -> None:
        """Add the terms of checked slates and users to their (B, k) logits."""
        _add(*self._layout, slates, users, self.values if values is None else values, logits)

    def totals(self, slates: Ids, users: Ids, first: Array, second: Array) -> Array:
        """(2, cells): the sums of two (B, k) quantities over the impressions of each cell."""
        sums = np.zeros((len(self.values), 2))
        _total(*self._layout, slates, users, first, second, sums)
        sums[-1] = 0
        return np.ascontiguousarray(sums.T, np.float32)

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


@kernel
def _list_cells(layout: Ids, slates: Ids, users: Ids, row: int, found: Ids) -> int:
    """Fill `found` with the position and the cell of each of a slate's terms, and count them."""
    k, others, count = slates.shape[1], layout[5], 0
    for i in range(k):
        own = users[row] * layout[0] + i * layout[1] + slates[row, i] * layout[2]
        low = i if others in (_ALONE, _BELOW) else 0
        high = k if others in (_BELOW, _ANYWHERE) else i + 1
        for j in range(low, high):
            if (j == i) != (others == _ALONE):
                continue
            if others != _SAME_ABOVE or slates[row, j] == slates[row, i]:
                found[count, 0] = i
                found[count, 1] = own + j * layout[3] + slates[row, j] * layout[4]
                count += 1
    return count


@kernel
def _look_up(keys: Ids, found: Ids, count: int) -> None:
    for term in range(count if len(keys) else 0):
        slot = _slot(keys, found[term, 1])
        found[term, 1] = len(keys) if keys[slot] == _FREE else slot


@kernel
def _admit(layout: Ids, keys: Ids, slates: Ids, users: Ids, room: int) -> None:
    found, used = np.empty((slates.shape[1] ** 2, 2), np.int64), np.count_nonzero(keys != _FREE)
    for row in range(len(slates)):
        for term in range(_list_cells(layout, slates, users, row, found)):
            if used >= room:
                return
            slot = _slot(keys, found[term, 1])
            used += keys[slot] == _FREE
            keys[slot] = found[term, 1]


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
