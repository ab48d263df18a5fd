import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from slate_env import OneStepWorld, collect_logs, streams
from slate_env.search.beam import beam_search
from slate_env.worlds.interaction import InteractionWorld, PersonalWorld
from slate_env.worlds.permutations import Permutations


def arguments(max_items, max_size):
    return st.fixed_dictionaries(
        {
            "n_items": st.integers(1, max_items),
            "slate_size": st.integers(1, max_size),
            "mu": st.floats(-1, 2),
            "sigma": st.floats(0, 2),
            "repeats": st.sampled_from(["allow", "ignore"]),
            "world_seed": st.integers(0, 2**70),
        }
    )


def plain_probs(world, slate):
    probs = []
    for i, item in enumerate(slate):
        p = world.attractiveness[item]
        for j in range(i + 1):
            p *= world.interaction(i, item, j, slate[j])
        ignored = world.repeats == "ignore" and item in slate[:i]
        probs.append(0 if ignored else min(max(p, 0), 1))
    return probs


@given(arguments(50, 8), st.integers(1, 600))
def test_click_probs_equal_a_plain_loop(arguments, rows):
    world = InteractionWorld(**arguments)
    slates = np.random.default_rng(rows).integers(world.n_items, size=(rows, world.slate_size))
    probs = world.click_probs(slates)
    for row in {0, rows // 2, rows - 1}:
        assert probs[row] == pytest.approx(plain_probs(world, slates[row].tolist()), rel=1e-12)
    assert world.expected_reward(slates) == pytest.approx(probs.sum(axis=1))


@given(arguments(300, 6), st.sampled_from([1, 7, 100_000]))
def test_a_user_answers_as_the_base_world_answers_their_permutation(arguments, n_users):
    base, world = InteractionWorld(**arguments), PersonalWorld(**arguments, n_users=n_users)
    rng = np.random.default_rng(0)
    users, slates = (
        rng.integers(n_users, size=5),
        rng.integers(0, base.n_items, (5, base.slate_size)),
    )
    permuted = [world.permutation(user)[slate] for user, slate in zip(users, slates, strict=True)]
    assert np.array_equal(world.click_probs(slates, users), base.click_probs(permuted))


def whole_w(seed, n=150, k=10):
    world = InteractionWorld(n, k, mu=2.0, sigma=3.0, world_seed=seed)
    return (world.interaction(*np.ogrid[:k, :n, :k, :n]) - 2.0) / 3.0


def test_w_is_normal_into_its_tails():
    z = whole_w(0).ravel()
    assert stats.kstest(z, "norm").pvalue > 0.001
    assert stats.normaltest(z).pvalue > 0.001
    for edge in (3, 4):
        assert (
            stats.binomtest((abs(z) > edge).sum(), z.size, 2 * stats.norm.sf(edge)).pvalue > 0.001
        )


def assert_unrelated(a, b):
    for x, y in ((a, b), (a * a, b * b)):
        assert abs(np.corrcoef(x.ravel(), y.ravel())[0, 1]) < 4 / np.sqrt(x.size)


@pytest.mark.parametrize("axis", range(4))
@pytest.mark.parametrize("lag", [1, 2, 4])
def test_w_is_uncorrelated_along_each_index(axis, lag):
    w = whole_w(1, n=80).swapaxes(0, axis)
    assert_unrelated(w[lag:], w[:-lag])


def test_w_is_uncorrelated_between_seeds_and_with_its_transpose():
    assert_unrelated(whole_w(2), whole_w(3))
    assert_unrelated(whole_w(0), whole_w(2**32))
    square = whole_w(2).reshape(1500, 1500)
    above = np.triu_indices(1500, 1)
    assert_unrelated(square[above], square.T[above])


def test_w_has_the_spectrum_of_independent_normals():
    # Any low-rank structure would push a singular value past the Marchenko-Pastur edge, 2√N.
    largest = np.linalg.norm(whole_w(4, n=80).reshape(800, 800), ord=2)
    assert largest == pytest.approx(2 * np.sqrt(800), rel=0.02)


def test_attractiveness_is_uniform_and_read_only():
    a, b = (InteractionWorld(200_000, world_seed=seed).attractiveness for seed in (0, 1))
    assert stats.kstest(a, "uniform").pvalue > 0.001
    assert_unrelated(a, b)
    assert_unrelated(a[1:], a[:-1])
    with pytest.raises(ValueError, match="read-only"):
        a[0] = 1


def test_clicks_are_independent_draws_from_the_probabilities():
    world = InteractionWorld(20, 4, sigma=0.1, world_seed=3)
    slate = np.argsort(abs(world.attractiveness - 0.5))[:4]
    logs = collect_logs(world, 400_000, policy=lambda users: np.tile(slate, (len(users), 1)))
    p = world.click_probs([slate])[0]
    expected = [np.where(r, p, 1 - p).prod() for r in itertools.product([0, 1], repeat=4)]
    counts = np.bincount(logs.clicks @ [8, 4, 2, 1], minlength=16)
    assert stats.chisquare(counts, np.multiply(expected, len(logs))).pvalue > 0.001
    assert np.array_equal(logs.rewards, logs.clicks.sum(axis=1))
    assert_unrelated(logs.rewards[1:], logs.rewards[:-1])


@given(arguments(50, 12), st.integers(1, 600))
def test_the_fused_step_equals_the_general_one(arguments, rows):
    world = PersonalWorld(**arguments)
    mine, general = streams.from_seed(1, rows), streams.from_seed(1, rows)
    users = world.start(streams.from_seed(2, rows))
    slates = streams.integers(streams.from_seed(3, rows), world.n_items, world.slate_size)
    steps = world._step(users, slates, mine), OneStepWorld._step(world, users, slates, general)
    np.testing.assert_equal(*steps)
    assert np.array_equal(mine, general)


@given(arguments(5, 4))
def test_the_optimum_equals_enumeration(arguments):
    world = PersonalWorld(**arguments, n_users=3)
    every = list(itertools.product(range(world.n_items), repeat=world.slate_size))
    best = world.optimum()
    assert best.exact
    assert best.rewards == pytest.approx([world.expected_reward(every, u).max() for u in range(3)])
    assert world.expected_reward(best.slates, [0, 1, 2]) == pytest.approx(best.rewards)


@pytest.mark.parametrize(("n_items", "seed"), [(100, 0), (100, 1), (100, 2), (1000, 0)])
def test_the_beam_finds_ten_sure_clicks(n_items, seed):
    world = InteractionWorld(n_items, world_seed=seed)
    best = world.optimum()
    assert best.exact
    assert plain_probs(world, best.slates[0].tolist()) == [1] * 10


def test_a_search_that_proves_nothing_is_not_called_exact():
    world = InteractionWorld(30, 6, mu=0.9, sigma=0.0)
    best = world.optimum()
    assert not best.exact
    assert best.rewards == pytest.approx(world.attractiveness.max() * sum(0.9 ** np.arange(1, 7)))


def test_the_beam_keeps_the_best_prefixes_across_blocks():
    def last_reward(prefixes):  # the third-best first item opens the only rich second position
        if prefixes.shape[1] == 1:
            return prefixes[:, 0] / 1e6
        return 1.0 * (prefixes == [399_997, 5]).all(axis=1)

    assert beam_search(last_reward, 400_000, 2, width=3).tolist() == [399_997, 5]
    assert beam_search(last_reward, 400_000, 2, width=2).tolist() == [399_999, 0]


@given(st.integers(1, 3000), st.sampled_from([2, 10**6]), st.integers(0, 2**62 - 1))
def test_permutations_are_one_to_one(n_items, n_users, key):
    permutations, users = Permutations(n_users, n_items, key), np.arange(2)
    items = np.tile(np.arange(n_items), (2, 1))
    permuted = permutations.apply(items, users)
    assert np.array_equal(np.sort(permuted), items)
    assert np.array_equal(permutations.invert(permuted, users), items)


def test_users_have_uniformly_random_permutations():
    users = np.arange(48_000)
    orders = Permutations(len(users), 4, 5).apply(np.tile(np.arange(4), (len(users), 1)), users)
    counts = np.unique(orders, axis=0, return_counts=True)[1]
    assert len(counts) == 24
    assert stats.chisquare(counts).pvalue > 0.001


def test_memory_grows_with_the_items_alone():
    PersonalWorld(2_000_000).click_probs([range(10)], 0)  # compiles
    tracemalloc.start()
    PersonalWorld(2_000_000, n_users=5000).click_probs([range(10)], 4999)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * 8 * 2_000_000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_items": 0}, "n_items .* from 1 to 10,000,000, got 0"),
        ({"n_items": 10**15}, "n_items .* got 1000000000000000"),
        ({"n_items": 2.5}, "n_items must be a whole number .* got 2.5"),
        ({"slate_size": 0}, "slate_size .* from 1 to 256, got 0"),
        ({"slate_size": True}, "slate_size .* got True"),
        ({"sigma": -0.1}, "sigma .* 0 or more, got -0.1"),
        ({"mu": float("nan")}, "mu must be a finite number, got nan"),
        ({"n_users": 10**12}, "n_users .* got 1000000000000"),
        ({"repeats": "never"}, "'allow', 'ignore', got 'never'"),
        ({"world_seed": None}, "world_seed .* got None"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        PersonalWorld(**arguments)


def test_bad_queries_are_named():
    world = PersonalWorld(5, 2, n_users=3)
    for call, message in [
        (lambda: world.click_probs([[0, 1]]), "3 users: pass users="),
        (lambda: world.click_probs([[0, 1]], [3]), "user id .* from 0 to 2, got 3"),
        (lambda: world.click_probs([[0, 1]], [0, 1]), r"shape \(1,\), got \(2,\)"),
        (lambda: world.click_probs([0, 1], [0]), r"shape \(B, 2\), got \(2,\)"),
        (lambda: world.interaction(2, 0, 0, 0), "position .* from 0 to 1, got 2"),
        (lambda: world.interaction(0, 0, 0, -1), "item id .* got -1"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
