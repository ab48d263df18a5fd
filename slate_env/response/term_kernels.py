"""The compiled loops of `Terms`.

`layout` holds the stride of each field in a cell's number, and then the family's `others`. `keys`
is an open-addressing hash table of cell numbers, or is empty where the values are a dense array.
"""

import numpy as np

from slate_env.numerics.arrays import Array, Ids
from slate_env.numerics.compiled import inline_kernel, kernel
from slate_env.response.families import ALONE, ANYWHERE, BELOW, MASKED_ITEM, SAME_ABOVE

FREE = -1  # the key of an empty slot


@kernel
def _slot(keys: Ids, cell: int) -> int:
    """Where a cell is in the hash table, or the free slot that it would take."""
    mask = len(keys) - 1
    slot = int(np.int64(np.uint64(cell) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(40))) & mask
    while keys[slot] != cell and keys[slot] != FREE:
        slot = (slot + 1) & mask
    return slot


@kernel
def insert(keys: Ids, cells: Ids) -> Ids:
    slots = np.empty_like(cells)
    for i in range(len(cells)):
        slots[i] = _slot(keys, cells[i])
        keys[slots[i]] = cells[i]
    return slots


@inline_kernel
def _other_positions(others: int, i: int, k: int) -> tuple[int, int]:
    """The range of the positions that can add a term to position i."""
    return i if others in (ALONE, BELOW) else 0, k if others in (BELOW, ANYWHERE) else i + 1


@inline_kernel
def _has_term(others: int, i: int, item: int, j: int, other: int) -> bool:
    return (j == i) == (others == ALONE) and (others != SAME_ABOVE or other == item)


@inline_kernel
def _cell(layout: Ids, user: int, i: int, item: int, j: int, other: int) -> int:
    own = user * layout[0] + i * layout[1] + item * layout[2]
    return int(own + j * layout[3] + other * layout[4])


@inline_kernel
def _slot_or_last(keys: Ids, cell: int) -> int:
    if not len(keys):
        return cell
    slot = _slot(keys, cell)
    return len(keys) if keys[slot] == FREE else slot


@kernel
def _list_cells(layout: Ids, slates: Ids, users: Ids, row: int, found: Ids) -> int:
    """Fill `found` with the position and the cell of each of a slate's terms, and count them."""
    k, others, count = slates.shape[1], layout[5], 0
    for i in range(k):
        low, high = _other_positions(others, i, k)
        for j in range(low, high if slates[row, i] != MASKED_ITEM else low):
            item, other = slates[row, i], slates[row, j]
            if other != MASKED_ITEM and _has_term(others, i, item, j, other):
                found[count, 0] = i
                found[count, 1] = _cell(layout, users[row], i, item, j, other)
                count += 1
    return count


@kernel
def fill_slots(
    layout: Ids, keys: Ids, slates: Ids, users: Ids, last: int, first: int, slots: Array
) -> None:
    k, others = slates.shape[1], layout[5]
    for row in range(len(slates)):
        for i in range(k):
            low, high = _other_positions(others, i, k)
            for j in range(low, high):
                item, other, slot = slates[row, i], slates[row, j], last
                if _has_term(others, i, item, j, other):
                    if item != MASKED_ITEM and other != MASKED_ITEM:
                        slot = _slot_or_last(keys, _cell(layout, users[row], i, item, j, other))
                    slots[row, i, 0 if others == ALONE else j] = first + slot


@kernel
def add_to_table(
    layout: Ids, keys: Ids, lists: Ids, user: int, state: Array, caution: float, table: Array
) -> None:
    (k, m), others = lists.shape, layout[5]
    for i in range(k):
        low, high = _other_positions(others, i, k)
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
def admit(layout: Ids, keys: Ids, slates: Ids, users: Ids, used: int, capacity: int) -> int:
    found = np.empty((slates.shape[1] ** 2, 2), np.int64)
    for row in range(len(slates)):
        for term in range(_list_cells(layout, slates, users, row, found)):
            if used >= capacity:
                return used
            slot = _slot(keys, found[term, 1])
            used += keys[slot] == FREE
            keys[slot] = found[term, 1]
    return used


@kernel
def add_terms(
    layout: Ids, keys: Ids, slates: Ids, users: Ids, values: Array, logits: Array
) -> None:
    found = np.empty((slates.shape[1] ** 2, 2), np.int64)
    for row in range(len(slates)):
        count = _list_cells(layout, slates, users, row, found)
        _look_up(keys, found, count)
        for term in range(count):
            logits[row, found[term, 0]] += values[found[term, 1]]


@kernel
def sum_by_cell(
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
def newton_changes(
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
            value, gradient, hessian = values[slot], totals[slot, 0], totals[slot, 1]
            for p in range(len(precisions)):
                changes[row, i, p] += (gradient - precisions[p] * value) / (hessian + precisions[p])
