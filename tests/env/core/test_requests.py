"""Observations with features and their own candidates, and slates shorter than k."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3 import PPO

from slate_agents import Agent, Problem, agent_class
from slate_env import collect_logs
from slate_env.bridges import BoxAction, OnePickPerStep, SB3VecEnv, VectorOnePickPerStep

pytestmark = pytest.mark.filterwarnings("ignore:.*Box observation space m..imum value is .*inf")


def test_an_action_names_places_and_an_empty_place_shows_nothing(shelves):
    seen = {"user": [[1.0, 0.0]], "candidates": [[7, 3, -1, -1, -1]]}
    first, second = shelves.item_features[[3, 7], 0] / 2
    assert shelves.click_probs([[1, 4, 0]], seen).tolist() == [[first, 0, second]]
    assert shelves.expected_reward([[1, 1, 1]], seen) == first
    with pytest.raises(ValueError, match="from 0 to 4, got 7"):
        shelves.click_probs([[7, 3, 0]], seen)


@pytest.mark.parametrize("mode", list(gym.vector.AutoresetMode)[:2])
def test_a_batch_equals_single_environments(shelves_id, mode):
    check_env(gym.make(shelves_id, render_mode="ansi").unwrapped)
    native = gym.make_vec(shelves_id, 6, autoreset_mode=mode)
    plain = gym.vector.SyncVectorEnv([lambda: gym.make(shelves_id)] * 6, autoreset_mode=mode)
    np.testing.assert_equal(native.reset(seed=3), plain.reset(seed=3))
    for _ in range(6):
        actions = native.action_space.sample()
        (*ours, our_info), (*theirs, their_info) = native.step(actions), plain.step(actions)
        np.testing.assert_equal(ours, theirs)
        for name in ("clicks", "shown"):
            np.testing.assert_equal(our_info[name], their_info.get("final_info", their_info)[name])


def test_logs_hold_items_places_and_what_was_shown(shelves):
    logs = collect_logs(shelves, 20_000)
    offered = logs.observations["candidates"]
    counts = (offered >= 0).sum(axis=1)
    assert np.array_equal(logs.shown, np.arange(3) < counts[:, None])
    named = np.take_along_axis(offered, logs.actions, axis=1)
    assert np.array_equal(named[logs.shown], logs.slates[logs.shown])
    left = np.maximum(counts[:, None] - np.arange(3), 1)
    np.testing.assert_allclose(logs.propensities, 1 / left)
    expected = shelves.expected_reward(logs.actions, logs.observations)
    assert logs.rewards.mean() == pytest.approx(expected.mean(), abs=0.02)


def test_an_agent_made_from_such_logs_acts_in_places_or_refuses_them(shelves, tmp_path):
    logs = collect_logs(shelves, 500)
    problem = Problem.from_logs(logs)
    assert (problem.n_places, problem.item_features.shape) == (5, (12, 2))
    (agent := agent_class("random")(problem)).fit(logs)
    agent.save(tmp_path / "agent")
    again = collect_logs(shelves, 500, policy=Agent.load(tmp_path / "agent"))
    assert np.array_equal(again.shown, logs.shown)
    np.testing.assert_allclose(again.propensities, logs.propensities)
    with pytest.raises(ValueError, match="not shown"):
        agent_class("position-table")(problem).fit(logs)


def test_the_bridges_take_requests(shelves_id):
    PPO("MultiInputPolicy", SB3VecEnv(gym.make_vec(shelves_id, 8)), n_steps=8).learn(64)
    picks = VectorOnePickPerStep(gym.make_vec(shelves_id, 50))
    counts = (picks.reset(seed=0)[0]["candidates"] >= 0).sum(axis=1)
    for _ in range(3):
        info = picks.step(picks.action_masks().argmax(axis=1))[4]
    assert np.array_equal(info["shown"].sum(axis=1), counts.clip(max=3))
    single = OnePickPerStep(gym.make(shelves_id))
    assert single.reset(seed=0)[0] in single.observation_space
    with pytest.raises(TypeError, match="candidates"):
        BoxAction(gym.make(shelves_id))
