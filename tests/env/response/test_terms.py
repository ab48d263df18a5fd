from collections import defaultdict

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from slate_env.response import terms
from slate_env.response.families import FAMILIES
from slate_env.response.terms import Terms

# For each family: the cells of the item d at position i of slate s, for user u.
CELLS = {
    "position": lambda u, i, d, s: [i],
    "item": lambda u, i, d, s: [d],
    "user": lambda u, i, d, s: [u],
    "user × item": lambda u, i, d, s: [(u, d)],
    "user × position": lambda u, i, d, s: [(u, i)],
    "item × position": lambda u, i, d, s: [(d, i)],
    "user × item × position": lambda u, i, d, s: [(u, d, i)],
    "repeat": lambda u, i, d, s: [() for e in s[:i] if e == d],
    "neighbour": lambda u, i, d, s: s[:i] + s[i + 1 :],
    "placed neighbour": lambda u, i, d, s: [(j, e) for j, e in enumerate(s) if j != i],
    "pair": lambda u, i, d, s: [(d, e) for e in s[:i] + s[i + 1 :]],
    "placed pair, above": lambda u, i, d, s: [(i, d, j, e) for j, e in enumerate(s) if j < i],
    "placed pair, below": lambda u, i, d, s: [(i, d, j, e) for j, e in enumerate(s) if j > i],
    "user × placed pair, above": lambda u, i, d, s: [(u, i, d, j, e) for j, e in enumerate(s[:i])],
}


def impressions(name, slates, users):
    for row, (slate, user) in enumerate(zip(slates.tolist(), users.tolist(), strict=True)):
        for position, item in enumerate(slate):
            yield from (((row, position), c) for c in CELLS[name](user, position, item, slate))


@pytest.mark.parametrize("name", FAMILIES)
@given(st.sampled_from([1, 4, 10_000_000]), st.integers(1, 4), st.sampled_from([1, 3, 5000]))
def test_a_family_equals_a_dict_before_and_after_storing(name, n, k, n_users):
    assume(FAMILIES[name].has_cell_ids(n, k, n_users))
    rng = np.random.default_rng(k)
    slates = rng.choice([0, n // 3, n // 2, n - 1], (30, k))
    users, amounts = rng.choice([0, n_users - 1], 30), rng.random((15, k), np.float32)
    sums, expected = defaultdict(float), np.zeros((30, k))
    for place, cell in impressions(name, slates[:15], users[:15]):
        sums[cell] += amounts[place]
    for place, cell in impressions(name, slates, users):  # the later half has unseen cells
        expected[place] += sums[cell]

    fitted = Terms(name, n, k, n_users, capacity=15 * k * k).admit(slates[:15], users[:15])
    fitted.values = fitted.totals(slates[:15], users[:15], amounts, amounts)[:, 0].copy()
    cells, values = fitted.stored()
    for table in (fitted, Terms(name, n, k, n_users, len(cells)).restore(cells, values)):
        table.add_to(found := np.zeros((30, k), np.float32), slates, users)
        np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_a_full_table_keeps_the_cells_that_came_first():
    slates, users = 1000 * np.arange(50)[:, None], np.zeros(50, np.int64)
    table = Terms("item", 10**6, 1, 1, capacity=8).admit(slates, users)
    table.values = table.totals(slates, users, *np.ones((2, 50, 1), np.float32))[:, 0].copy()
    assert table.stored()[0].tolist() == slates[:8, 0].tolist()
    with pytest.raises(ValueError, match="not of this family"):
        terms.Terms("item", 10, 1, 1, capacity=8).restore(np.array([10]), np.ones(1))


def test_newton_changes_equal_adding_each_priors_step():
    rng, precisions = np.random.default_rng(0), np.float32([0.3, 30])
    slates, users = rng.integers(5, size=(40, 3)), np.zeros(40, np.int64)
    table = Terms("pair", 5, 3, 1, capacity=360)
    table.values[:-1] = rng.normal(size=25)
    totals = table.totals(slates, users, *rng.random((2, 40, 3), np.float32))
    changes = table.newton_changes(slates, users, totals, precisions)
    for found, precision in zip(np.moveaxis(changes, 2, 0), precisions, strict=True):
        step = (totals[:, 0] - precision * table.values) / (totals[:, 1] + precision)
        table.add_to(expected := np.zeros((40, 3), np.float32), slates, users, step)
        np.testing.assert_allclose(found, expected, atol=1e-6)
