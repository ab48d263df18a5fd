import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slate_env.core.candidates import Candidates
from slate_env.response.paper import unit
from slate_env.search.retrieval import Retrieval


def by_a_plain_loop(items, vectors, repeats, among):
    slate = []
    for vector in vectors:
        free = [i for i in among if repeats == "allow" or i not in slate]
        slate.append(free[np.argmax(items[free] @ vector)])
    return slate


@given(st.sampled_from([4, 50, 9000]), st.sampled_from(["allow", "ignore"]), st.booleans())
def test_the_tree_and_the_product_equal_a_plain_loop(n, repeats, tree):
    rng = np.random.default_rng(n)
    items = unit(rng.normal(size=(n, 3)))
    queries = 7 * rng.normal(size=(3, 1, 3)) + rng.normal(0, 0.01, (3, 4, 3))  # so that they clash
    retrieval = Retrieval(items, tree)
    assert retrieval.by_tree == tree
    expected = [by_a_plain_loop(items, vectors, repeats, range(n)) for vectors in queries]
    assert retrieval.slates(queries, repeats).tolist() == expected


def test_the_tree_serves_only_many_unit_vectors_of_few_dimensions():
    items = np.random.default_rng(0).normal(size=(40_000, 32)).astype(np.float32)
    choices = unit(items[:, :8]), unit(items[:10_000, :8]), unit(items), items[:, :8]
    assert [Retrieval(each).by_tree for each in choices] == [True, False, False, False]


@pytest.mark.parametrize("repeats", ["allow", "ignore"])
def test_each_user_gets_the_best_of_their_candidates(repeats):
    rng = np.random.default_rng(0)
    items, queries = rng.normal(size=(30, 4)), rng.normal(size=(20, 3, 4))
    candidates = Candidates(np.array([0, 4, 9]), np.array([1, 5, 6, 29, 0, 2, 5, 7, 11]))
    users = rng.integers(2, size=20)
    found = Retrieval(items).slates_among(candidates, users, queries, repeats)
    assert found.tolist() == [
        by_a_plain_loop(items, vectors, repeats, candidates[user])
        for user, vectors in zip(users, queries, strict=True)
    ]
