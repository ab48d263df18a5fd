"""Fitted worlds click as their logs' users do."""

import gymnasium as gym
import numpy as np
import pytest

from slate_bench.experiments.known_users import KnownUsers
from slate_env import Logs, collect_logs, make_world
from slate_env.fitting.world import fit_world
from slate_env.importing.slates import import_slates
from slate_env.logs.splits import hold_out

QUICK = {"exploit_check": False, "steps": 10}


@pytest.mark.parametrize(("kind", "name"), [("cascade", "cascade"), ("always-one", "choice")])
def test_users_who_click_once_get_a_world_that_does(kind, name, tmp_path):
    logs = KnownUsers(kind, 0).logs(10_000)
    fit = fit_world(logs, steps=10)
    assert fit.model.click_model == name
    assert max(fit.exploit) <= 1 + 1e-9
    fit.model.save(path := tmp_path / "model.safetensors")
    world = gym.make("SlateResponse-v0", model=path).unwrapped.world
    shares = [own.histogram() / len(own) for own in (collect_logs(world, 50_000), logs)]
    assert not shares[0][2:].any()
    assert np.abs(shares[0] - shares[1]).sum() / 2 < 0.02
    # An ignored repeat is not on the page, so it takes no clicks from the others.
    probs = world.click_probs([[1, 1, 1, 1, 1]])[0]
    assert not probs[1:].any() and (name == "cascade" or probs[0] == pytest.approx(1))


@pytest.mark.parametrize("kind", ["position", "dbn", "ubm"])
def test_a_saved_world_gives_slates_their_true_values(kind, tmp_path):
    users = KnownUsers(kind, 1)
    fit_world(users.logs(20_000), **QUICK).model.save(path := tmp_path / "model.safetensors")
    world, slates = make_world("SlateResponse-v0", model=path), users.logs(500).slates
    assert np.abs(world.expected_reward(slates) - users.value(slates)).mean() < 0.025
    drawn = collect_logs(world, 50_000)
    np.testing.assert_allclose(
        drawn.clicks.mean(0), world.click_probs(drawn.slates).mean(0), atol=0.006
    )


def test_the_report_objects_to_a_click_model_that_gets_the_traffic_wrong():
    logs = KnownUsers("choice", 0).logs(10_000)
    right, wrong = (fit_world(logs, click_model=name, **QUICK) for name in (None, "independent"))
    assert "are like the real ones" in right.model.verdict
    assert "clearly unlike" in wrong.model.verdict
    assert wrong.simulated.clicks_a_slate[2] > 0.05
    assert max(wrong.click_models, key=wrong.click_models.get) == "choice"


def test_with_times_the_latest_slates_are_held_out_and_the_world_is_todays():
    users = KnownUsers("trend", 0)
    logs = users.logs(20_000)[np.random.default_rng(0).permutation(20_000)]
    rest, latest = hold_out(logs, 0, "test")
    assert rest.times.max() < latest.times.min()
    world = make_world("SlateResponse-v0", model=fit_world(logs, **QUICK).model)
    assert world.expected_reward(latest.slates).mean() == pytest.approx(
        users.value(latest.slates).mean(), rel=0.15
    )


def test_other_logs_are_scored_by_their_own_ids_and_new_ones_as_the_population():
    users, ids = KnownUsers("position", 0), np.array([f"item {i}" for i in range(100)])
    logs, other = (users.logs(count) for count in (10_000, 3000))
    logs = Logs(logs.slates, logs.clicks, item_ids=ids)

    def scored(slates, item_ids):
        test = Logs(slates, other.clicks, item_ids=item_ids)
        return fit_world(logs, click_model="position", test=test, **QUICK).other_logs

    plain, renumbered = scored(other.slates, ids), scored(99 - other.slates, ids[::-1])
    assert plain.measures == renumbered.measures and plain.beats_position
    strangers = scored(other.slates, np.char.add("new ", ids))
    assert (strangers.new_items, strangers.beats_position) == (1, False)
    ours, _, by_position = (own.log_loss for own in strangers.measures.values())
    assert ours == pytest.approx(by_position, rel=0.02)


def test_the_yandex_world_has_the_traffic_of_its_logs(real_data):
    logs = import_slates(real_data / "yandex-search-slates.csv.gz")[0]
    order, cut = np.random.default_rng(0).permutation(len(logs)), len(logs) * 4 // 5
    found = fit_world(logs[order[:cut]], test=logs[order[cut:]], **QUICK).other_logs
    assert found.real.distance(found.simulated) < 0.02
    assert found.measures["context model"].perplexity < 1.3868
