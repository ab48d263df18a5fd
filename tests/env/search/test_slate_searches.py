import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slate_env.search.annealing import anneal
from slate_env.search.beam import beam_search, exhaustive_search
from slate_env.search.greedy import greedy_slates


@given(st.integers(0, 99), st.integers(1, 14), st.integers(1, 4))
def test_exhaustive_search_breaks_ties_from_the_last_position(seed, m, k):
    table, items = np.random.default_rng(seed).integers(3, size=(m,) * k), 3 * np.arange(m)
    found = exhaustive_search(lambda slates: 1.0 * table[tuple(slates.T // 3)], items, k)
    best = min(np.argwhere(table == table.max()).tolist(), key=lambda slate: slate[::-1])
    assert found.tolist() == items[best].tolist()


def test_greedy_decoding_is_a_beam_of_width_one():
    scores = np.random.default_rng(0).random((5, 4, 9))
    slates = greedy_slates(lambda above: scores[:, above.shape[1]].copy(), 5, 4, "allow")
    for own, slate in zip(scores, slates, strict=True):
        found = beam_search(lambda rows, own=own: own[rows.shape[1] - 1, rows[:, -1]], 9, 4, 1)
        assert found.tolist() == slate.tolist()


@pytest.mark.parametrize("seed", range(5))
def test_annealing_finds_the_optimum_of_small_tables(seed):
    rng, (k, m) = np.random.default_rng(seed), (3, 5)
    unary, pairwise = (rng.standard_normal(s, np.float32) for s in ((k, m), (k, k, m, m)))
    pairwise[np.arange(k), np.arange(k)] = 0

    def clicks(slate):
        logits = [unary[i, a] + pairwise[i, range(k), slate, a].sum() for i, a in enumerate(slate)]
        return (1 / (1 + np.exp(-np.array(logits)))).sum()

    found = anneal(np.tile(np.arange(m), (k, 1)), unary[None], pairwise, 300, False, rng)
    best = max(map(clicks, itertools.product(range(m), repeat=k)))
    assert clicks(found[0]) == pytest.approx(best, abs=1e-5)
