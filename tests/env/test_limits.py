"""Each stated limit holds at its value, and refuses what is past it."""

import gymnasium as gym
import numpy as np
import pytest

from slate_env import Logs, collect_logs, make_world


@pytest.mark.parametrize(
    ("name", "argument", "limit", "others"),
    [
        ("Sim", "n_items", 10**7, {}),
        ("Sim", "slate_size", 256, {}),
        ("SimPersonal", "n_users", 10**7, {"n_items": 10**7}),
        ("Assortment", "n_items", 10**7, {}),
        ("Assortment", "slate_size", 256, {}),
        ("Session", "slate_size", 256, {}),
        ("Session", "n_topics", 1024, {}),
        ("Session", "dimensions", 4096, {}),
        ("Session", "max_steps", 10**6, {}),
    ],
)
def test_a_world_steps_at_its_limit_and_is_refused_past_it(name, argument, limit, others):
    env = gym.make(f"Slate{name}-v0", **{argument: limit}, **others)
    env.reset(seed=0)
    observation, _, _, _, info = env.step(env.action_space.nvec - 1)
    assert observation in env.observation_space
    assert info["clicks"].shape == env.action_space.shape
    for past in (limit + 1, 10**30):
        with pytest.raises(ValueError, match=f"{argument} must be .* to {limit:,}, got {past}"):
            gym.make(f"Slate{name}-v0", **{argument: past})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: make_world("SlateAssortment-v0", n_items=10**7, n_users=10**7),
            "n_users × n_items",
        ),
        (lambda: make_world("SlateSession-v0", n_items=10**7, dimensions=4096), "× dimensions"),
        (lambda: make_world("SlateResponse-v0", n_users=10**7), "with no model, n_users"),
        (lambda: gym.make_vec("SlateResponse-v0", 10**12, model="never opened"), "num_envs"),
        (lambda: gym.make_vec("SlateSession-v0", 10**7, dimensions=4096), "num_envs .* to 24,"),
        (lambda: collect_logs(make_world("SlateSession-v0", dimensions=4096), 10**7), "n_slates"),
        (lambda: Logs([[0]], [[0]], n_items=10**12), "n_items"),
        (
            lambda: make_world("SlateSimPersonal-v0", n_users=10**7, slate_size=256).optimum(),
            r"for optimum\(\), n_users .* to 390,625",
        ),
    ],
)
def test_sizes_that_are_too_large_together_are_refused_before_any_work(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_catalogue_is_the_same_whatever_blocks_it_was_made_in(monkeypatch):
    whole = make_world("SlateSession-v0")
    monkeypatch.setattr("slate_env.worlds.catalogue._BLOCK", 56)
    in_blocks = make_world("SlateSession-v0")
    assert np.array_equal(whole.item_features, in_blocks.item_features)
    assert np.array_equal(whole.quality, in_blocks.quality)
