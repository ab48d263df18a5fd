"""Rows in order within their groups, in linear time."""

import numpy as np

from slate_env.numerics.arrays import Array, Bools, Ids
from slate_env.numerics.compiled import long_kernel


@long_kernel
def grouped_order(groups: Ids, keys: Array, ties: Array) -> Ids:
    """The rows by group, then key, then tie, then as they stand. Groups are numbered from 0."""
    ends = np.cumsum(np.bincount(groups))
    order = np.empty(len(groups), np.int64)
    for row in range(len(groups) - 1, -1, -1):
        ends[groups[row]] -= 1
        order[ends[groups[row]]] = row
    starts = np.append(ends, len(groups))
    for group in range(len(ends)):
        for at in range(starts[group] + 1, starts[group + 1]):
            row, before = order[at], order[at - 1]
            if (keys[row], ties[row]) < (keys[before], ties[before]):
                rows = order[starts[group] : starts[group + 1]]
                rows[:] = rows[np.argsort(ties[rows], kind="mergesort")]
                rows[:] = rows[np.argsort(keys[rows], kind="mergesort")]
                break
    return order


@long_kernel
def first_in_group(groups: Ids, items: Array) -> Bools:
    """Whether each row is the first of its item in its group. A group's rows are together."""
    last_group = np.full(items.max() + 1, -1)
    first = np.empty(len(items), np.bool_)
    for row in range(len(items)):
        first[row] = last_group[items[row]] != groups[row]
        last_group[items[row]] = groups[row]
    return first


@long_kernel
def in_whole_runs(groups: Ids, length: int) -> Bools:
    """Whether each row falls in a full run, when each group is cut into runs of this length."""
    whole, start = np.zeros(len(groups), np.bool_), 0
    for row in range(len(groups)):
        if groups[row] != groups[start]:
            start = row
        if row - start + 1 == length:
            whole[start : row + 1] = True
            start = row + 1
    return whole


@long_kernel
def count_ties(order: Ids, groups: Ids, keys: Array, items: Array) -> tuple[int, int]:
    """Of the rows that follow another item in their group: those with its key, and all."""
    ties = followers = 0
    for at in range(1, len(order)):
        row, before = order[at], order[at - 1]
        if groups[row] == groups[before] and items[row] != items[before]:
            followers += 1
            ties += keys[row] == keys[before]
    return ties, followers
