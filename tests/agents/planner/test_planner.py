"""The planner's parts against plain answers, and the whole on worlds of other kinds."""

import itertools
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from slate_agents import Problem, agent_class
from slate_agents.planner.counts import count_clicks
from slate_agents.planner.posterior import Posterior
from slate_agents.planner.recommending import recommend
from slate_agents.planner.search import Search
from slate_agents.planner.shortlists import Shortlists
from slate_env import Logs, collect_logs, make_world
from slate_env.envs.vector import SlateVectorEnv
from slate_env.numerics.counting import repeated
from slate_env.response.families import FAMILIES
from slate_env.response.terms import Terms

Planner = agent_class("planner")


def posterior_over(n, k, priors):
    return Posterior({name: Terms(name, n, k, 1, 10**4) for name in priors}, priors, k)


def logs_of(probs, n, k, rows, seed=0, **columns):
    """Slates with no repeat."""
    rng = np.random.default_rng(seed)
    slates = np.argsort(rng.random((rows, n)), axis=1)[:, :k]
    return Logs(slates, rng.random(slates.shape) < probs(slates), **columns)


def fitted(logs, repeats="ignore", **settings):
    agent = Planner(Problem.from_logs(logs, repeats), {"network_steps": 0} | settings)
    agent.fit(logs)
    return agent


@pytest.mark.parametrize(("hits", "misses"), [(1, 0), (0, 3), (7, 5), (900, 100)])
def test_one_terms_posterior_is_that_of_numerical_integration(hits, misses):
    grid = np.linspace(-12, 12, 20_001)
    log_density = hits * np.log(expit(grid)) + misses * np.log(expit(-grid)) - grid**2 / 4
    weights = np.exp(log_density - log_density.max())
    mean = np.average(grid, weights=weights)
    spread = np.average((grid - mean) ** 2, weights=weights) ** 0.5
    posterior, users = posterior_over(1, 1, {"item": 2.0}), np.zeros(hits + misses, np.int64)
    clicks = np.arange(len(users))[:, None] < hits
    posterior.update(count_clicks(Problem(1, 1), users[:, None].copy(), users, clicks))
    assert posterior.state[0, 0] == pytest.approx(mean, abs=0.25 * spread)
    assert posterior.state[0, 1] ** 0.5 == pytest.approx(spread, rel=0.15)


def test_passes_end_at_logistic_regression_and_count_no_slate_twice():
    from sklearn.linear_model import LogisticRegression

    effects = np.random.default_rng(0).normal(size=30)
    logs = logs_of(lambda s: expit(effects[s] - np.arange(3)), 30, 3, 3000)
    design = np.c_[np.eye(30)[logs.slates.ravel()], np.tile(np.eye(3), (len(logs), 1))]
    plain = LogisticRegression(C=1, fit_intercept=False).fit(design, logs.clicks.ravel())
    once, often = (posterior_over(30, 3, {"item": 1.0, "position": 1.0}) for _ in range(2))
    counts = count_clicks(Problem(30, 3), logs.slates, logs.users, logs.clicks)
    once.update(counts)
    often.update(counts, passes=8)
    found = often.moments(logs.slates, logs.users)[0]
    np.testing.assert_allclose(found.ravel(), plain.decision_function(design), atol=0.08)
    np.testing.assert_allclose(often.state[:30, 1], once.state[:30, 1], rtol=0.4)


@given(st.integers(0, 99), st.integers(3, 6), st.integers(1, 3), st.booleans())
def test_the_search_equals_enumeration(seed, n, k, distinct):
    names = [name for name, family in FAMILIES.items() if not family.personal]
    posterior, rng = posterior_over(n, k, dict.fromkeys(names, 1.0)), np.random.default_rng(seed)
    posterior.state[:] = rng.uniform([-1, 0], [1, 0.5], posterior.state.shape)
    problem = Problem(n, k, repeats="ignore" if distinct else "allow")
    search, lists = Search(problem, posterior, 0.3), (np.arange(k)[:, None] + np.arange(n)) % n
    slates = np.array(list(itertools.product(range(n), repeat=k)))
    slates = slates[~repeated(slates).any(axis=1)] if distinct else slates
    means, variances = posterior.moments(slates, np.zeros(len(slates), np.int64))
    values = expit((means - 0.3 * variances) * search._scales(0, lists)).sum(axis=1)
    found = slates.tolist().index(search.best(0, lists, 100, rng).tolist())
    assert values[found] == pytest.approx(values.max(), abs=1e-4)


def test_only_pairs_of_listed_items_are_kept():
    lists = Shortlists(np.array([0, 1]), np.array([0, 1, 0]), np.arange(8).reshape(2, 2, 2))
    hidden = lists.mask_unlisted(np.array([[1, 3], [5, 3], [4, 2]]), np.arange(3))
    assert hidden.tolist() == [[1, 3], [5, -1], [-1, 2]]


WORLDS = {
    "noise": (lambda s: np.full(s.shape, 0.3), set()),
    "places": (lambda s: np.where((s + np.arange(3)) % 4, 0.2, 0.6), {"item × position"}),
    "halo": (lambda s: 0.2 + 0.4 * ((s == 5).any(1, keepdims=True) & (s != 5)), {"neighbour"}),
    "rivals": (lambda s: 0.7 - 0.5 * ((s[..., None] ^ 1) == s[:, None]).any(2), {"pair"}),
}


@pytest.mark.parametrize("name", WORLDS)
def test_it_selects_the_effects_that_a_world_has_and_finds_its_best_slate(name):
    probs, families = WORLDS[name]
    agent = fitted(logs_of(probs, 12, 3, 8000))
    chosen = agent.posterior.terms if hasattr(agent, "posterior") else {}  # none if ids suffice
    assert chosen.keys() - {"position", "item"} == families
    everything = np.array(list(itertools.permutations(range(12), 3)))
    assert probs(agent.act([0])).sum() == pytest.approx(probs(everything).sum(axis=1).max())


def test_pairs_take_it_past_the_table_in_the_simulator():
    world = make_world("SlateSim-v0", n_items=30, slate_size=6)
    logs = collect_logs(world, 20_000)
    found = [fitted(logs, "allow", pairs=pairs).act([0]) for pairs in (True, False)]
    with_pairs, without = world.expected_reward(np.concatenate(found))
    assert with_pairs > max(5.8, without)


def test_features_speak_for_items_that_were_never_shown():
    features = np.random.default_rng(0).normal(size=(5000, 3))
    features[:300] = features[:300].clip(max=1.5)
    logs = logs_of(lambda s: expit(features[s, 0] - 1), 300, 2, 3000, n_items=5000)
    agent = Planner(Problem(5000, 2, item_features=features.tolist()), {"network_steps": 100})
    agent.fit(logs)
    assert (agent.act([0]) >= 300).any()
    assert features[agent.act([0]), 0].min() > 2


def test_a_proven_slate_beats_strays_and_unseen_items():
    slates = np.tile(np.arange(5), (5000, 1))
    slates[np.arange(40), np.arange(40) % 5] = 5 + np.arange(40)
    clicks = (np.random.default_rng(0).random(slates.shape) < 0.02) & (slates < 5)
    assert set(fitted(Logs(slates, clicks, n_items=90)).act([0])[0]) == set(range(5))


def test_an_item_that_lifts_its_neighbours_is_not_repeated():
    logs = logs_of(lambda s: 0.1 + 0.4 * ((s == 0).any(1, keepdims=True) & (s != 0)), 9, 5, 4000)
    assert (fitted(logs).act([0]) == 0).sum() == 1


def test_it_refuses_to_discard_a_fit():
    world = make_world("SlateSim-v0", n_items=5, slate_size=2)
    with pytest.raises(RuntimeError, match="discard what fit found"):
        fitted(collect_logs(world, 100)).learn(SlateVectorEnv(lambda: world, 2))


@pytest.fixture
def no_network(monkeypatch):
    monkeypatch.setattr("slate_agents.planner.model_selection._AMPLE", 0)


def test_an_estimate_of_noise_is_the_base_rate_however_lucky_the_slate_looked(no_network):
    found = [recommend(logs_of(WORLDS["noise"][0], 200, 3, 1500, seed))[0] for seed in range(20)]
    assert np.mean([each.estimate for each in found]) == pytest.approx(0.9, abs=0.06)
    assert sum(each.ci_low <= 0.9 <= each.ci_high for each in found) >= 18


def test_intervals_cover_the_truth_and_say_something(no_network):
    covered, widths = 0, []
    for seed in range(20):
        world = make_world("SlateSim-v0", n_items=30, slate_size=5, world_seed=seed)
        ((_, slate, _, low, high),) = recommend(collect_logs(world, 3000, seed))
        covered += low <= world.expected_reward([slate])[0] <= high
        widths.append(high - low)
    assert covered >= 18
    assert np.mean(widths) < 1.8


def test_no_estimate_passes_one_click_where_users_stop_at_the_first(no_network):
    logs = logs_of(lambda s: (s + 1) / 50, 30, 5, 6000)
    (found,) = recommend(Logs(logs.slates, logs.clicks & (logs.clicks.cumsum(axis=1) == 1)))
    assert 0.9 < found.estimate <= found.ci_high <= 1


def test_it_imports_no_worlds_code():
    program = (
        "import sys, slate_agents.planner.recommending\n"
        "print([name for name in sys.modules if name.startswith('slate_env.worlds.')])"
    )
    found = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert found == "[]\n"


@pytest.mark.parametrize(("n", "k"), [(7, 1), (5, 2), (4, 3)])
def test_ample_logs_of_a_small_world_give_its_optimum(n, k):
    for seed in range(6):
        world = make_world("SlateSim-v0", n_items=n, slate_size=k, world_seed=seed)
        slate = fitted(collect_logs(world, 10_000), "allow", sweeps=50).act([0])
        assert world.expected_reward(slate)[0] > 0.95 * world.optimum().rewards[0]
