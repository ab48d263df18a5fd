"""Worlds that are fitted to logs, against the worlds that wrote the logs."""

import itertools
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
import torch

from slate_env import Logs, OneStepWorld, collect_logs, make_world
from slate_env.core.candidates import Candidates
from slate_env.fitting.exploitation import check_exploitation
from slate_env.fitting.world import fit_world
from slate_env.importing.sessions import import_sessions
from slate_env.importing.slates import import_slates
from slate_env.logs import limits, splits
from slate_env.response import context
from slate_env.response.metrics import click_metrics
from slate_env.response.model import ResponseModel

QUICK = {"exploit_check": False, "steps": 40}
NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


class Independent(OneStepWorld):
    def __init__(self, n_items=30, slate_size=4):
        super().__init__(n_items, slate_size)

    def _click_probs(self, slates, users):
        return context.sigmoid(np.sin(slates) - np.arange(self.slate_size) / self.slate_size)


def world_of(model, **arguments):
    return make_world("SlateResponse-v0", model=model, **arguments)


def correlation(model, truth):
    fresh = collect_logs(truth, 5000, seed=1)
    values = (w.expected_reward(fresh.slates, fresh.users) for w in (world_of(model), truth))
    return np.corrcoef(*values)[0, 1]


def short_lists(rows=4000):
    """User u sees three different items of 5u to 5u + 5, and likes the later ones."""
    rng = np.random.default_rng(0)
    users, own = rng.integers(4, size=rows), rng.random((rows, 6)).argsort(axis=1)[:, :3]
    ids = {"item_ids": [f"{i:03}" for i in range(21)], "user_ids": list("abcd")}
    return Logs(5 * users[:, None] + own, rng.random((rows, 3)) < own / 6, users=users, **ids)


@pytest.fixture(scope="module", params=["context", "paper"])
def searches(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "search.safetensors"
    fit_world(short_lists(), request.param, exploit_check=False, steps=300).model.save(path)
    return path


def test_pair_terms_recover_the_simulator_and_only_from_above():
    truth = make_world("SlateSim-v0", n_items=20, slate_size=5)
    fit = fit_world(collect_logs(truth, 50_000), **QUICK)
    assert correlation(fit.model, truth) > 0.95
    assert "placed pair, above" in fit.model.parts
    assert "placed pair, below" not in fit.model.parts
    ours, table, positions = (found.log_loss for found in fit.measures.values())
    assert ours + 0.05 < table < positions
    assert fit.lead[0] == pytest.approx(table - ours)
    assert (fit.model.repeats, fit.model.candidates) == ("allow", None)


@pytest.mark.parametrize("k", [4, 50])
def test_independent_clicks_get_no_pair_terms(k):
    fit = fit_world(collect_logs(truth := Independent(slate_size=k), 60_000 // k), **QUICK)
    assert correlation(fit.model, truth) > 0.97
    assert not [part for part in fit.model.parts if "pair" in part]


def test_users_get_their_own_tastes():
    truth = make_world("SlateSimPersonal-v0", n_items=10, slate_size=2, n_users=5, sigma=0.2)
    assert correlation(fit_world(collect_logs(truth, 20_000), **QUICK).model, truth) > 0.9


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NO_GPU)])
def test_the_network_finds_what_pairs_are_too_rare_to_show(device):
    class Topics(OneStepWorld):
        def _click_probs(self, slates, users):
            sides = np.where(slates % 2, 1.0, -1.0)
            return context.sigmoid(3 * sides * sides[:, ::-1])

    truth = Topics(300, 2)
    model = fit_world(collect_logs(truth, 30_000), exploit_check=False, device=device).model
    assert "the network" in model.parts
    assert correlation(model, truth) > 0.9


def test_a_visits_slates_never_straddle_a_split():
    visits = np.random.default_rng(0).choice(10**12 * np.arange(200), 1000)
    logs = Logs(np.arange(1000)[:, None], np.ones((1000, 1)), visits=visits)
    rest, held_out = splits.hold_out(logs, 0, "test")
    assert sorted([*rest.slates[:, 0], *held_out.slates[:, 0]]) == list(range(1000))
    assert not set(rest.visits) & set(held_out.visits)
    assert len(set(held_out.visits)) == round(len(set(visits)) / 10)


def test_a_visit_that_is_logged_many_times_cannot_flatter_the_model():
    rng, rows = np.random.default_rng(0), np.repeat(np.arange(400), 10)
    noise = rng.integers(500, size=(400, 3))[rows], (rng.random((400, 3)) < 0.5)[rows]
    honest, leaky = (fit_world(Logs(*noise, visits=v), **QUICK) for v in (rows, None))
    assert honest.measures["context model"].log_loss > 0.68
    assert leaky.measures["context model"].log_loss < 0.3


def test_the_exploit_check_tells_a_real_best_slate_from_noise():
    real = fit_world(collect_logs(truth := Independent(), 20_000), steps=40).exploit
    best = truth.expected_reward([[14] * 4])[0]
    assert (real.claimed, real.confirmed) == pytest.approx((best, best), abs=0.15)

    logs = collect_logs(truth, 5000)
    models = [fit_world(own, **QUICK).model for own in (logs, Logs(logs.slates, ~logs.clicks))]
    fake = check_exploitation(models, logs)  # what one model likes best, the other likes least
    assert fake.claimed > 2.5
    assert fake.confirmed == pytest.approx(4 - fake.claimed, abs=0.1)
    assert fake.logged == logs.rewards.mean()


def test_measures_equal_their_definitions():
    probs, clicks = np.array([[0.8, 0.4], [0.4, 0.1]]), np.array([[1, 1], [0, 0]]) > 0
    log_loss = -np.log([0.8, 0.4, 0.6, 0.9]).mean()
    perplexity = ((0.8 * 0.6) ** -0.5 + (0.4 * 0.9) ** -0.5) / 2
    expected = log_loss, 3.5 / 4, 0.5 / 4, 0.85, perplexity
    assert click_metrics(probs, clicks) == pytest.approx(expected)
    assert click_metrics(probs, clicks | True).auc is None


@pytest.mark.parametrize(
    ("logs", "options", "message"),
    [
        (Logs(np.zeros((50, 2), int), np.zeros((50, 2))), {}, "no positive response"),
        (Logs(np.zeros((500, 1), int), np.eye(500, 1)), {}, "too few positive responses"),
        (Logs(np.zeros((9, 2), int), np.ones((9, 2))), {}, "too few slates to hold any out: 9"),
        (Logs(np.zeros((50, 1), int), np.ones((50, 1)), visits=[3] * 50), {}, "too few visits"),
        (Logs(np.zeros((50, 15), int), np.ones((50, 15))), {"kind": "paper"}, "14 or less"),
        (Logs(np.zeros((50, 65), int), np.ones((50, 65))), {}, "from 1 to 64, got 65"),
    ],
)
def test_unusable_logs_are_refused_with_the_reason(logs, options, message):
    with pytest.raises(ValueError, match=message):
        fit_world(logs, **options)


@pytest.mark.parametrize("kind", ["context", "paper"])
def test_the_smallest_logs_fit(kind):
    fit = fit_world(Logs(np.arange(20)[:, None] % 2, np.ones((20, 1))), kind, steps=4)
    assert fit.sizes == (16, 2, 2)
    assert set(fit.model.parts) == ({"position", "item"} if kind == "context" else set())


def test_limits_follow_the_logs():
    personal = {"n_items": 1000, "slate_size": 3, "repeats": "ignore"}
    for n_users in (5, 3000):  # they see much of the catalogue, or come too seldom to
        logs = collect_logs(make_world("SlateSimPersonal-v0", n_users=n_users, **personal), 5000)
        assert (limits.has_short_lists(logs), limits.repeats_of(logs)) == (False, "ignore")
    assert limits.has_short_lists(short_lists())
    queries = np.arange(1100) % 1000  # few come back, and those see the same page
    assert limits.has_short_lists(
        Logs(3 * queries[:, None] + [0, 1, 2], np.ones((1100, 3)), users=queries)
    )
    model = fit_world(short_lists(), candidates=False, repeats="allow", **QUICK).model
    assert world_of(model).click_probs([[20, 20, 20]], 0).min() > 0


def test_a_world_answers_nothing_beyond_its_data(searches):
    envs = gym.make_vec("SlateResponse-v0", 20_000, model=searches)
    world, (users, _) = envs.world, envs.reset(seed=0)
    assert (world.item_ids[7], world.user_ids[3], world.repeats) == ("007", "d", "ignore")
    assert [world.candidates[u].tolist() for u in (0, 3)] == [[*range(6)], [*range(15, 21)]]
    slates = np.tile([5, 5, 9], (20_000, 1))
    probs, clicks = world.click_probs(slates, users), envs.step(slates)[4]["clicks"]
    for user, live in enumerate([[1, 0, 0], [1, 0, 1], [0, 0, 0], [0, 0, 0]]):
        assert (probs[users == user] > 0).tolist()[0] == live
        assert clicks[users == user].any(axis=0).tolist() == live
    np.testing.assert_allclose(clicks.mean(axis=0), probs.mean(axis=0), atol=0.01)


@pytest.mark.parametrize("n_items", [None, 200])
def test_uniform_logs_keep_to_the_candidates(searches, n_items):
    logs = collect_logs(world_of(searches, n_items=n_items), 20_000)
    own = [item for item in range(n_items or 21) if 5 <= item % 21 <= 10]
    shown, counts = np.unique(logs.slates[logs.users == 1], return_counts=True)
    assert shown.tolist() == own
    assert counts.min() > 0.7 * counts.mean()
    assert set(logs.propensities[logs.users == 1].ravel()) == {1 / len(own)}


@pytest.mark.parametrize("limit", [0, 10**6])
def test_the_optimum_equals_enumeration(searches, limit, monkeypatch):
    monkeypatch.setattr("slate_env.worlds.response._ENUMERATION_LIMIT", limit)
    world, slates = world_of(searches), list(itertools.product(range(21), repeat=3))
    best = [world.expected_reward(slates, user).max() for user in range(4)]
    found = world.optimum()
    assert (found.rewards.tolist(), found.exact) == (pytest.approx(best, abs=1e-5), bool(limit))


def test_new_items_inherit_terms_and_keep_their_parents_length():
    rng = np.random.default_rng(0)
    model = fit_world(collect_logs(Independent(), 5000), **QUICK).model
    slates, world = rng.integers(300_000, size=(100, 4)), world_of(model, n_items=300_000)
    assert not model.has_network
    assert np.array_equal(world.click_probs(slates), world_of(model).click_probs(slates % 30))
    new, parents = world.item_features[30:], np.tile(model.weights["items"], (9999, 1))
    lengths = np.linalg.norm(parents, axis=1)
    np.testing.assert_allclose(np.linalg.norm(new, axis=1), lengths, rtol=1e-5)
    assert ((new * parents).sum(axis=1) / lengths**2).mean() == pytest.approx(0.966, abs=0.003)
    assert world_of(model).item_features is None


def test_a_saved_model_steps_without_pytorch(searches):
    program = (
        "import sys, gymnasium as gym\n"
        "env = gym.make('slate_env:SlateResponse-v0', model=sys.argv[1])\n"
        "env.reset(); env.step([0, 1, 2]); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program, searches], check=True)


@pytest.mark.parametrize(
    ("starts", "items"), [([0, 0, 1], [1]), ([0, 2, 3], [2, 1, 0]), ([0, 1], [1])]
)
def test_misshapen_candidates_are_refused(starts, items):
    with pytest.raises(ValueError, match="candidate"):
        Candidates(np.array(starts), np.array(items)).checked(n_items=3, n_users=2)


def test_the_default_model_beats_the_table_in_the_shop_and_matches_it_in_search(
    real_data, tmp_path
):
    shop = import_sessions(real_data / "yoochoose-buying-sessions.csv.gz")[0]
    search = import_slates(real_data / "yandex-search-slates.csv.gz")[0]
    for logs, pairs in ((shop, None), (search, 1024)):
        fit = fit_world(logs, exploit_check=False)
        lead, error = fit.lead
        assert lead > (2 if logs is shop else -2) * error
        fit.model.save(tmp_path / "model.safetensors")
        model = ResponseModel.load(tmp_path / "model.safetensors")
        assert (model.repeats, model.candidates and len(model.candidates.items)) == (
            "ignore",
            pairs,
        )


def test_small_logs_of_noise_keep_their_own_rate_and_are_not_trusted():
    rng, ratios, significant = np.random.default_rng(0), [], 0
    for _ in range(12):
        logs = Logs(rng.integers(200, size=(400, 5)), rng.random((400, 5)) < 0.05)
        fit = fit_world(logs, steps=2, exploit_check=False)
        probs = fit.model.click_probs(rng.integers(200, size=(400, 5)), logs.users)
        ratios.append(probs.mean() / logs.clicks.mean())
        significant += fit.beats_position
    assert np.mean(ratios) == pytest.approx(1, abs=0.05) and max(ratios) < 1.2
    assert significant <= 2
