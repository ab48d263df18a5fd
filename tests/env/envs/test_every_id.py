"""What must hold for each registered environment."""

import copy
import inspect
import pickle
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_checker import check_env as check_for_sb3

import slate_env
from slate_env.worlds import distilled

IDS = [name for name in gym.registry if name.startswith("Slate")]
pytestmark = pytest.mark.parametrize("env_id", IDS)
SESSION = "SlateSession-v0"
# A fit takes a while, and its last digits depend on the processor. So a stored one stands in.
MODEL = str(Path(__file__).parents[2] / "files" / "model-1.safetensors")
BASE = {"SlateResponse-v0": {"model": MODEL, "n_items": 100}}


def make(env_id, **arguments):
    base = BASE.get(env_id, {})
    if base and arguments.keys() & {"slate_size", "n_users"}:
        base = {"n_items": 3}  # only a new fit can have other sizes
    return gym.make(env_id, **base | arguments)


# An id's numbers never change. If a change moves these, it needs a new version suffix.
PINNED = {
    "SlateSim-v0": (
        [(0, "1011000000"), (0, "0100000000"), (0, "0010001000")],
        3474,
        pytest.approx(3460.491688415, rel=1e-12),
    ),
    "SlateSimPersonal-v0": (
        [(20, "0100010110"), (39, "0000101010"), (42, "0111100010")],
        3592,
        pytest.approx(3577.157509863, rel=1e-12),
    ),
    "SlateAssortment-v0": (
        [(0, "0000001000"), (0, "0000000000"), (0, "0000000000")],
        pytest.approx(401.8766370395, rel=1e-12),
        pytest.approx(409.1283440633, rel=1e-12),
    ),
    SESSION: ([(2, "0" * 10)] * 3, 550, pytest.approx(497.85938513, rel=1e-9)),
    "SlateResponse-v0": (
        [(1, "0111110011"), (2, "0000101011"), (2, "1110101101")],
        4821,
        pytest.approx(4781.6034, rel=1e-6),
    ),
}
OTHER_VALUES = {
    "n_items": 70,
    "slate_size": 7,
    "mu": 0.8,
    "sigma": 0.2,
    "repeats": "ignore",
    "world_seed": 1,
    "n_users": 7,
    "model": MODEL,
    "preferences": np.ones(20),
    "prices": np.ones(20),
    "price_spread": 0.5,
}


def play(env, seed=0, steps=30, rewards=False):
    """Observations and clicks under a fixed policy, which repeats items and uses the last one."""
    n, k = env.action_space.nvec[0], len(env.action_space)
    record = []
    for step in range(steps):
        observation, _ = env.reset(seed=seed if step == 0 else None)
        _, reward, _, _, info = env.step(slate := (step * 7 - np.arange(k) // 2) % n)
        prices = env.unwrapped.world.prices
        if not getattr(env.unwrapped.world, "price_spread", 0):
            assert reward == (info["clicks"] * (1 if prices is None else prices[slate])).sum()
        record.append((round(observation.sum()), "".join(map(str, info["clicks"].astype(int)))))
        record += [reward] * rewards
    return record


def test_the_checkers_pass_without_a_warning(env_id):
    check_env(make(env_id).unwrapped)
    check_for_sb3(make(env_id), warn=True, skip_render_check=True)


def test_its_numbers_hold_still(env_id):
    env = make(env_id, n_items=1000, world_seed=3)
    logs = slate_env.collect_logs(env.unwrapped.world, 1000, seed=4)
    seen = logs.observations if env_id == SESSION else logs.users
    value = env.unwrapped.world.expected_reward(logs.slates, seen).sum()
    assert (play(env, 5, 3), logs.rewards.sum(), value) == PINNED[env_id]


def test_the_same_seed_gives_the_same_run_and_leaves_global_generators_alone(env_id):
    before = np.random.get_state()  # noqa: NPY002
    env = make(env_id)
    assert play(env, 1) == play(env, 1) == play(make(env_id), 1) != play(env, 2)
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002


def test_unseeded_runs_differ_and_an_assigned_generator_counts(env_id):
    first, second = make(env_id), make(env_id)
    assert play(first, None) != play(second, None)
    first.np_random, second.np_random = np.random.default_rng(1), np.random.default_rng(1)
    assert play(first, None) == play(second, None)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_as_the_original_does(env_id, clone):
    env, envs = make(env_id), gym.make_vec(env_id, 5, **BASE.get(env_id, {}))
    play(env, steps=3)
    assert play(clone(env), None) == play(env, None)
    envs.reset(seed=0)
    slates = envs.action_space.sample()
    np.testing.assert_equal(clone(envs).step(slates), envs.step(slates))


def test_each_argument_changes_behaviour(env_id, monkeypatch, tmp_path):
    if env_id == SESSION:
        pytest.skip("most of its arguments act over whole episodes: see test_session.py")
    monkeypatch.setenv("SLATE_ENV_CACHE", str(tmp_path))
    monkeypatch.setattr(distilled, "_SLATES", 2000)
    env = gym.make(env_id, n_items=20)
    for name in inspect.signature(type(env.unwrapped.world)).parameters:
        other = gym.make(env_id, **{"n_items": 20, name: OTHER_VALUES[name]})
        assert play(other, rewards=True) != play(env, rewards=True), name


@pytest.mark.parametrize(("n", "k"), [(1, 1), (1, 4), (5, 1)])
def test_the_smallest_sizes_work(env_id, n, k):
    env = make(env_id, n_items=n, slate_size=k)
    check_env(env.unwrapped)
    assert {len(clicks) for _, clicks in play(env)} == {k}
    assert env_id == SESSION or env.unwrapped.world.optimum().exact


def test_one_slate_is_one_episode_but_in_a_session(env_id):
    env = make(env_id)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(range(10))
    np.testing.assert_equal(env.reset(seed=0)[1], {"clicks": np.zeros(10, bool)})
    _, reward, terminated, truncated, info = env.step(range(10))
    assert (type(reward), list(info)) == (float, ["clicks"])
    assert (terminated, truncated) == (env_id != SESSION, False)
    assert env.spec.max_episode_steps is None


@pytest.mark.parametrize(
    "form",
    [
        *(list, tuple, np.uint8, np.int32, np.uint64, np.float16, np.ma.array, torch.tensor),
        lambda a: np.repeat(a, 2)[::2],
        lambda a: a.astype(">i8"),
        lambda a: a.astype(object),
        lambda a: np.frombuffer(a.tobytes(), a.dtype),  # read-only
        lambda a: torch.tensor(a, dtype=torch.bfloat16, requires_grad=True),
        lambda a: list(torch.tensor(a, dtype=torch.float32, requires_grad=True)),
    ],
)
def test_any_form_of_a_slate_is_the_same_slate(env_id, form):
    env, slate = make(env_id), np.arange(10)
    env.reset(seed=0)
    expected = env.step(slate)
    env.reset(seed=0)
    np.testing.assert_equal(env.step(form(slate)), expected)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ([0, 100], "from 0 to 99, got 100"),
        (np.array([-1, 0]), "got -1"),
        (np.array([0, -(2**63)]), "got -9223372036854775808"),
        (np.array([0, 2**63], np.uint64), "got 9223372036854775808"),
        ([0, 2**70], "from 0 to 99"),
        ([0, 1.5], "got 1.5"),
        ([0, np.nan], "got nan"),
        (["0", "1"], "got '0'"),
        ([True, False], "got True"),
        (None, "got None"),
        ([0.0, None], "got None"),
        (np.ma.array([0, 1], mask=[0, 1]), "masked"),
        ([0, [1, 2]], "rows of one length"),
        ([0, 1, 2], r"shape \(2,\), got shape \(3,\)"),
        ([[0, 1]], r"got shape \(1, 2\)"),
        (0, r"got shape \(\)"),
    ],
)
def test_a_bad_slate_is_named_and_changes_nothing(env_id, action, message):
    env = make(env_id, n_items=100, slate_size=2)
    play(env, steps=2)
    untouched = copy.deepcopy(env)
    with pytest.raises(ValueError, match=message):
        env.step(action)
    assert play(env, None) == play(untouched, None)


def test_rendering_shows_the_slate_and_its_clicks(env_id):
    lively = {"match": 0, "clickbait": 20} if env_id == SESSION else {}
    text, picture = (make(env_id, render_mode=mode, **lively) for mode in ("ansi", "rgb_array"))
    for env in (text, picture):
        env.reset(seed=0)
        clicks = env.step(range(30, 40))[4]["clicks"]
    assert 0 < clicks.sum() < 10
    words = [f"[{30 + i}]" if hit else str(30 + i) for i, hit in enumerate(clicks)]
    assert text.render().splitlines()[0].split() == [
        *words,
        str(clicks.sum()),
        "of",
        "10",
        "clicked",
    ]
    corners = picture.render()[70, 16::80]
    assert np.array_equal(corners[:, 0] < 100, clicks)  # a clicked tile is dark
    text.reset()
    assert text.render().split()[:10] == ["-"] * 10


def test_it_steps_without_an_import_and_never_loads_pytorch(env_id):
    program = (
        "import sys, gymnasium as gym\n"
        f"env = gym.make('slate_env:{env_id}', **{BASE.get(env_id, {})})\n"
        "env.reset(); env.step(env.action_space.sample())\n"
        "print({'torch', 'polars', 'slate_agents', 'slate_bench'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
