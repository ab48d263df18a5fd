import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.vec_env import DummyVecEnv

from slate_env.bridges import (
    BoxAction,
    OnePickPerStep,
    SB3VecEnv,
    VectorBoxAction,
    VectorOnePickPerStep,
)

ID, SIZE = "SlateSimPersonal-v0", {"n_items": 6, "slate_size": 3, "n_users": 4}
BRIEF = {"n_items": 6, "slate_size": 2, "fatigue": 0.4, "restore": 1, "max_steps": 3}
PAIRS = [
    (lambda env: env, lambda envs: envs),
    (BoxAction, VectorBoxAction),
    (OnePickPerStep, VectorOnePickPerStep),
]


@pytest.mark.parametrize(("single", "batched"), PAIRS)
@pytest.mark.parametrize("native", [True, False])
@pytest.mark.parametrize(("env_id", "size"), [(ID, SIZE), ("SlateSession-v0", BRIEF)])
def test_the_vec_env_equals_stable_baselines_own(single, batched, native, env_id, size):
    makers = [lambda: gym.make(env_id, **size)] * 5
    envs = (
        gym.make_vec(env_id, 5, **size)
        if native
        else SyncVectorEnv(makers, autoreset_mode=AutoresetMode.SAME_STEP)
    )
    ours, theirs = SB3VecEnv(batched(envs)), DummyVecEnv([lambda: single(makers[0]())] * 5)
    assert (ours.observation_space, ours.action_space) == (
        theirs.observation_space,
        theirs.action_space,
    )
    for each in (ours, theirs, ours.action_space):
        each.seed(3)
    np.testing.assert_equal(ours.reset(), theirs.reset())
    for _ in range(14):
        actions = np.array([ours.action_space.sample() for _ in range(5)])
        np.testing.assert_equal(ours.step(actions), theirs.step(actions))
    check_env(single(makers[0]()), skip_render_check=True)


def test_a_vector_means_the_item_nearest_in_direction():
    embeddings = [[1, 0], [0, 9], [-1, 0], [1, 1]]
    action = np.array([0.1, 0.09, 0.1, 0.09, -1, 0.1])
    for repeats, slate in {"allow": [3, 3, 2], "ignore": [3, 0, 2]}.items():
        env = BoxAction(
            gym.make("SlateSim-v0", n_items=4, slate_size=3, repeats=repeats), embeddings
        )
        assert env.action(action).tolist() == slate
    with pytest.raises(ValueError, match="NaN"):
        env.action(action * np.nan)
    with pytest.raises(ValueError, match=r"shape \(6,\), got shape \(5,\)"):
        env.action(action[1:])
    with pytest.raises(ValueError, match=r"shape \(100, d\)"):
        BoxAction(gym.make("SlateSim-v0"), embeddings)


def test_picks_add_up_to_the_slate():
    plain, picking = gym.make(ID, **SIZE), OnePickPerStep(gym.make(ID, **SIZE))
    user, seen = plain.reset(seed=0)[0], picking.reset(seed=0)[0]
    assert seen.tolist() == [user, 6, 6, 6]
    with pytest.raises(ValueError, match="got 6"):
        picking.step(6)
    no_clicks = {"clicks": [False] * 3}
    np.testing.assert_equal(picking.step(5), ([user, 5, 6, 6], 0, False, False, no_clicks))
    picking.step(0)
    np.testing.assert_equal(picking.step(2)[1:], plain.step([5, 0, 2])[1:])


def test_misuse_is_named():
    for bridge in (SB3VecEnv, VectorOnePickPerStep):
        with pytest.raises(ValueError, match="SAME_STEP"):
            bridge(gym.make_vec(ID, 2, autoreset_mode=AutoresetMode.NEXT_STEP))
    with pytest.raises(TypeError, match="make_vec"):
        SB3VecEnv(gym.make(ID))
    with pytest.raises(TypeError, match="whose action is a slate"):
        BoxAction(gym.make("CartPole-v1"))


def test_wrappers_inside_the_vec_env_are_seen_and_reached():
    envs = gym.make_vec(ID, 2, **SIZE)
    bridge = SB3VecEnv(gym.wrappers.vector.RecordEpisodeStatistics(envs))
    bridge.reset()
    _, rewards, _, infos = bridge.step(np.zeros((2, 3), int))
    assert [info["episode"]["r"] for info in infos] == rewards.tolist()
    bridge.set_attr("autoreset_mode", AutoresetMode.DISABLED)
    assert envs.autoreset_mode is AutoresetMode.DISABLED


def test_env_method_gives_each_environment_its_own_row():
    envs = gym.make_vec(ID, 2, render_mode="ansi", **SIZE)
    bridge = SB3VecEnv(envs)
    users = envs.reset(seed=1)[0]
    expected = [(user, {"clicks": [False] * 3}) for user in users]
    np.testing.assert_equal(bridge.env_method("reset", seed=1), expected)
    bridge.step(np.array([[0, 1, 2], [3, 4, 5]]))
    frames = list(envs.render())
    assert bridge.env_method("render") == frames
    assert bridge.env_method("render", indices=[1, 0]) == frames[::-1]
    assert bridge.env_method("render", indices=1) == frames[1:]
    with pytest.raises(ValueError, match="a part of it"):
        bridge.env_method("reset", indices=1)
    assert bridge.env_method("close") == [None, None]


def test_a_seed_and_options_hold_for_one_reset():
    bridge = SB3VecEnv(gym.make_vec(ID, 50, **SIZE))
    bridge.seed(0)
    first = bridge.reset()
    bridge.set_options({"reset_mask": np.zeros(50, bool)})
    assert np.array_equal(bridge.reset(), first)
    assert not np.array_equal(bridge.reset(), first)
