import itertools
import os
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

from slate_env import Logs, collect_logs, make_world
from slate_env.response.model import ResponseModel
from slate_env.response.paper import PaperModel
from slate_env.search.ascent import coordinate_ascent
from slate_env.training.paper import fit_paper_model
from slate_env.worlds.response import ResponseWorld

MODEL = Path(__file__).parents[2] / "files" / "model-1.safetensors"


@pytest.fixture(scope="module")
def small():
    world = make_world("SlateSimPersonal-v0", n_items=5, slate_size=3, n_users=2)
    return world, fit_paper_model(collect_logs(world, 50_000), steps=500)


def plain_probs(weights, slate, user):
    """Of each response, by its clicks."""
    x = np.concatenate([weights["items"][item] for item in slate]) @ weights["from_items"]
    x = np.maximum(x + weights["users"][user] @ weights["from_user"] + weights["bias_1"], 0)
    x = np.maximum(x @ weights["hidden"] + weights["bias_2"], 0)
    odds = np.exp(np.float64(x @ weights["out"] + weights["bias_out"]))
    responses = [clicks[::-1] for clicks in itertools.product([0, 1], repeat=len(slate))]
    return dict(zip(responses, odds / odds.sum(), strict=True))


def test_click_probs_are_the_softmaxs_marginals():
    world, rng = ResponseWorld(MODEL), np.random.default_rng(0)
    slates, users = rng.integers(20, size=(200, 10)), rng.integers(3, size=200)
    probs = world.click_probs(slates, users)
    for row in (0, 100, 199):
        responses = plain_probs(world.model.weights, slates[row], users[row])
        assert probs[row] == pytest.approx(
            sum(np.multiply(r, p) for r, p in responses.items()), abs=1e-5
        )


def test_the_fit_recovers_a_small_world(small):
    truth, model = small
    slates = list(itertools.product(range(5), repeat=3))
    for user in range(2):
        errors = ResponseWorld(model).click_probs(slates, user) - truth.click_probs(slates, user)
        assert abs(errors).mean() < 0.03
    assert np.linalg.norm(model.weights["items"], axis=1) == pytest.approx(1)


def test_clicks_that_come_together_are_learned_and_drawn_together():
    clicks = np.random.default_rng(0).integers(2, size=(20_000, 1)).repeat(2, axis=1)
    world = ResponseWorld(
        fit_paper_model(Logs(np.zeros_like(clicks), clicks), steps=50, joint_steps=1500)
    )
    drawn = collect_logs(world, 10_000).clicks
    assert (drawn[:, 0] == drawn[:, 1]).mean() > 0.95  # independent clicks: 0.5
    assert drawn.mean() == pytest.approx(0.5, abs=0.03)


def test_responses_are_drawn_by_the_softmax(small):
    logs = collect_logs(
        ResponseWorld(small[1]), 100_000, policy=lambda u: np.tile([0, 1, 2], (len(u), 1))
    )
    counts = np.bincount(logs.clicks[logs.users == 1] @ [1, 2, 4], minlength=8)
    probs = np.array(list(plain_probs(small[1].weights, [0, 1, 2], 1).values()))
    assert stats.chisquare(counts, probs * counts.sum()).pvalue > 0.001


def test_ignored_repeats_get_no_click(small):
    allowing, ignoring = ResponseWorld(small[1]), ResponseWorld(small[1], repeats="ignore")
    slates = [[1, 2, 1], [3, 3, 3]]
    assert np.array_equal(
        ignoring.click_probs(slates, 0), allowing.click_probs(slates, 0) * [[1, 1, 0], [1, 0, 0]]
    )
    logs = collect_logs(ignoring, 2000)
    assert not logs.clicks[logs.slates[:, 0] == logs.slates[:, 1], 1].any()


def test_the_optimum_is_enumerated_or_else_a_local_optimum(small):
    world, every = ResponseWorld(small[1]), list(itertools.product(range(5), repeat=3))
    best = world.optimum()
    assert best.exact
    assert best.rewards == pytest.approx([world.expected_reward(every, u).max() for u in (0, 1)])
    found = coordinate_ascent(
        lambda s: -abs(s - [4, 0, 7]).sum(1), np.arange(9), np.zeros((1, 3), int), False
    )
    assert found.tolist() == [4, 0, 7]


def test_a_grown_catalogue_keeps_its_originals_and_adds_near_copies():
    world, grown = ResponseWorld(MODEL), ResponseWorld(MODEL, n_items=100_000)
    assert np.array_equal(grown.click_probs([range(10)], 0), world.click_probs([range(10)], 0))
    items = grown.model.weights["items"].reshape(-1, 20, 8)
    assert np.linalg.norm(items, axis=2) == pytest.approx(1, abs=1e-5)
    # Noise of variance 0.01 moves a unit vector in the 7 directions along the sphere.
    assert ((items[1:] - items[0]) ** 2).sum(axis=2).mean() == pytest.approx(0.07, rel=0.06)
    assert grown.item_ids[[7, 27]].tolist() == ["007", "007"]


def test_the_simulator_is_distilled_once_and_then_needs_no_pytorch(capsys):
    sizes = {"n_items": 6, "slate_size": 2, "world_seed": 1}
    slates = list(itertools.product(range(6), repeat=2))
    fitted, truth = (
        make_world(name, **sizes).expected_reward(slates)
        for name in ("SlateResponse-v0", "SlateSim-v0")
    )
    assert np.corrcoef(fitted, truth)[0, 1] > 0.98
    assert "Distilling" in capsys.readouterr().err

    program = (
        "import sys, slate_env; sys.modules['torch'] = None\n"
        f"world = slate_env.make_world('SlateResponse-v0', **{sizes})\n"
        f"print(world.expected_reward({slates}).tolist())\n"
        "slate_env.make_world('SlateResponse-v0', n_items=7)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.strip() == str(fitted.tolist())
    assert 'torch is not installed: run pip install ".[bench]"' in done.stderr.splitlines()[-1]


def test_the_default_world_ships_and_needs_no_pytorch(tmp_path):
    program = (
        "import sys, gymnasium as gym; sys.modules['torch'] = None\n"
        "world = gym.make('slate_env:SlateResponse-v0').unwrapped.world\n"
        "print(world.expected_reward([[54, 82, 94, 8, 29, 1, 94, 80, 54, 1]]).item())"
    )
    empty = os.environ | {"SLATE_ENV_CACHE": str(tmp_path)}
    value = float(subprocess.check_output([sys.executable, "-c", program], env=empty))
    assert value == pytest.approx(6.588864, abs=1e-5)


def test_broken_weights_are_refused(small):
    weights = small[1].weights
    for broken in (weights | {"items": np.nan * weights["items"]}, {"items": weights["items"]}):
        with pytest.raises(ValueError, match="missing, misshapen or not finite"):
            PaperModel(broken)


def test_a_model_comes_back_as_it_was_saved(small, tmp_path):
    small[1].save(tmp_path / "model.safetensors")
    np.testing.assert_equal(
        vars(ResponseModel.load(tmp_path / "model.safetensors")), vars(small[1])
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"slate_size": 15}, r"2\^k responses, so slate_size must be 14 or less, got 15"),
        ({"n_items": 10**9}, "n_items .* got 1000000000"),
        ({"model": MODEL, "n_items": 19}, "n_items .* from 20 to"),
        ({"model": MODEL, "slate_size": 5}, "this model's slate_size is 10, got 5"),
        ({"model": __file__}, "is not a slate-env model file, .* or it is cut off"),
        ({"model": MODEL.with_name("agent-1.safetensors")}, "is not a slate-env model file"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        gym.make("SlateResponse-v0", **arguments)
