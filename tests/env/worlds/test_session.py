"""The session world against a plain loop, and each effect against its documented sign."""

import inspect
import itertools
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from hypothesis import given
from hypothesis import strategies as st

from slate_env import Logs, collect_logs, make_world, streams
from slate_env.worlds.session import SessionWorld

ID, MODELS = "SlateSession-v0", ["position", "cascade", "choice"]
D, TOPICS = 8, 8


def world_of(**arguments):
    return make_world(ID, **arguments)


def state_of(interest, boredom=0.0, patience=1.0):
    return np.r_[interest, np.broadcast_to(boredom, TOPICS), patience].astype(np.float32)[None]


def plain_probs(world, state, slate):
    """The docs' formulas, at the default constants."""
    vectors, utilities = world.item_features.astype(float), []
    for i, item in enumerate(slate):
        similarity = max([0, *(vectors[item] @ vectors[above] for above in slate[:i])])
        utility = -3 + 4 * state[:D] @ vectors[item] - 0.5 * world.quality[item]
        utility -= 2 * state[D + world.topics[item]] + similarity
        utilities.append(-np.inf if item in slate[:i] else utility)
    odds, examination = np.exp(utilities), 0.85 ** np.arange(len(slate))
    if world.click_model == "choice":
        return examination * odds / (1 + examination @ odds)
    alone = odds / (1 + odds)
    reached = np.cumprod([1, *(1 - alone[:-1])]) if world.click_model == "cascade" else 1
    return examination * alone * reached


def plain_step(world, state, slate, clicks):
    interest, boredom, patience = state[:D].astype(float), 0.9 * state[D:-1], state[-1] - 0.03
    for item in slate[clicks]:
        interest += 0.1 * (world.item_features[item] - interest)
        interest /= np.linalg.norm(interest)
        boredom[world.topics[item]] += 0.3 * (1 - boredom[world.topics[item]])
        patience += 0.04 * world.quality[item]
    return np.r_[interest, boredom, np.clip(patience, 0, 1)]


@given(st.sampled_from(MODELS), st.integers(1, 30), st.integers(1, 6), st.integers(0, 99))
def test_episodes_equal_a_plain_loop(model, n, k, seed):
    world = world_of(n_items=n, slate_size=k, click_model=model, world_seed=seed)
    logs = collect_logs(world, 40, seed)
    probs = world.click_probs(logs.slates, logs.observations)
    for row, (state, slate) in enumerate(zip(logs.observations, logs.slates, strict=True)):
        np.testing.assert_allclose(probs[row], plain_probs(world, state, slate), atol=1e-6)
        after = plain_step(world, state, slate, logs.clicks[row])
        np.testing.assert_allclose(logs.next_observations[row], after, atol=1e-5)
        assert logs.next_observations[row] in world.observation_space()
    assert np.array_equal(logs.rewards, logs.clicks.sum(axis=1))


@pytest.mark.parametrize("model", MODELS)
def test_clicks_come_at_their_chances(model):
    world, own = world_of(slate_size=4, click_model=model), streams.from_seed(0, 100_000)
    states = world.start(own[:1]).repeat(len(own), axis=0)
    slates = world.best_slates(states[:1]).repeat(len(own), axis=0)
    clicks = world._step(states, slates, own)[0]
    np.testing.assert_allclose(
        clicks.mean(axis=0), world.click_probs(slates, states)[0], atol=0.005
    )
    assert clicks.sum(axis=1).max() == (4 if model == "position" else 1)


def test_each_effect_on_the_appeal_has_its_sign():
    world = world_of(slate_size=2)
    vectors, similarity = world.item_features, world.item_features[1:] @ world.item_features[0]
    closest, furthest = 1 + similarity.argmax(), 1 + similarity.argmin()

    def prob(above, state=None, world=world):
        state = state_of(vectors[0]) if state is None else state
        return world.click_probs([[above, 0]], state)[0, 1]

    usual, bored = prob(furthest), np.eye(TOPICS)[world.topics[0]]
    assert prob(furthest, state_of(vectors[furthest])) < usual
    assert prob(furthest, state_of(vectors[0], bored)) < usual
    assert prob(furthest, state_of(vectors[0], 1 - bored)) == usual
    assert prob(closest) < usual
    assert usual < world.click_probs([[0, furthest]], state_of(vectors[0]))[0, 0]
    baited = prob(furthest, world=world_of(slate_size=2, clickbait=1))
    assert np.sign(baited - usual) == -np.sign(world.quality[0])


@pytest.mark.parametrize("good", [True, False])
def test_each_effect_of_a_click_has_its_sign(good):
    world = world_of(slate_size=1, fatigue=0.1)
    item = world.quality.argmax() if good else world.quality.argmin()
    states = world.start(own := streams.from_seed(0, 2000))
    states[:, D : D + TOPICS] = 0.5
    clicks, _, after, *_ = world._step(states, np.full((2000, 1), item), own)
    before, hit, topic = world.observe(states), clicks[:, 0], D + world.topics[item]
    change = world.observe(after) - before
    assert (change[hit, :D] @ world.item_features[item] > 0).all()
    assert (change[hit, topic] > 0).all()
    assert ((change[hit, -1] > -0.1) == good).all()
    assert 10 < hit.sum() < 1990
    assert not change[~hit, :D].any()
    assert (change[~hit, D:] < 0).all()  # boredom fades, and patience runs out


OTHER_VALUES = {
    **{"n_items": 70, "slate_size": 7, "n_topics": 3, "dimensions": 5, "max_steps": 9},
    **{"embeddings": np.eye(100), "click_model": "cascade", "observe": "clicks"},
    **dict.fromkeys(["match", "clickbait", "boredom", "redundancy"], 3.0),
    **dict.fromkeys(["position_decay", "drift", "fade", "restore", "fatigue"], 0.5),
    **{"repeats": "allow", "world_seed": 1},
}


@pytest.mark.parametrize("name", inspect.signature(SessionWorld).parameters)
def test_each_argument_changes_what_happens(name):
    usual, other = (collect_logs(world_of(**a), 2000) for a in ({}, {name: OTHER_VALUES[name]}))
    column = "observations" if name == "observe" else "clicks"
    assert not np.array_equal(getattr(usual, column)[:2000], getattr(other, column)[:2000])


@pytest.mark.parametrize(
    ("fatigue", "max_steps", "steps", "ends"),
    [(0.2, 9, 5, (True, False)), (0, 9, 9, (False, True)), (0.25, 4, 4, (True, False))],
)
def test_lost_patience_terminates_and_the_step_limit_truncates(fatigue, max_steps, steps, ends):
    env = gym.make(ID, fatigue=fatigue, restore=0, max_steps=max_steps)
    env.reset(seed=0)
    found = [env.step(range(10))[2:4] for _ in range(steps)]
    assert found == [(False, False)] * (steps - 1) + [ends]


@pytest.mark.parametrize("observe", ["state", "clicks"])
@pytest.mark.parametrize("mode", [AutoresetMode.SAME_STEP, AutoresetMode.NEXT_STEP])
def test_each_batched_user_lives_as_a_single_one(observe, mode):
    arguments = {"observe": observe, "fatigue": 0.2, "restore": 0.6, "max_steps": 6}
    ours = gym.make_vec(ID, 7, autoreset_mode=mode, **arguments)
    theirs = SyncVectorEnv([lambda: gym.make(ID, **arguments)] * 7, autoreset_mode=mode)
    np.testing.assert_equal(ours.reset(seed=3), theirs.reset(seed=3))
    ours.action_space.seed(0)
    partly = 0
    for _ in range(30):
        (*found, info), (*expected, other) = map(
            lambda envs, slates: envs.step(slates), (ours, theirs), [ours.action_space.sample()] * 2
        )
        np.testing.assert_equal(found, expected)
        for row in np.flatnonzero(other.get("_final_obs", [])):
            np.testing.assert_equal(info["final_obs"][row], other["final_obs"][row])
        partly += 0 < (found[2] | found[3]).sum() < 7
    assert partly > 5


def test_a_partial_observation_is_the_last_slate_and_its_clicks():
    env = gym.make(ID, observe="clicks", slate_size=3, match=0, clickbait=20)
    assert env.reset(seed=0)[0].tolist() == [100, 100, 100, 0, 0, 0]
    slate = np.argsort(env.unwrapped.world.quality)[[0, -1, -2]]
    assert env.step(slate)[0].tolist() == [*slate, 1, 0, 0]


@pytest.mark.parametrize("model", MODELS)
def test_the_myopic_oracle_is_next_to_enumeration(model):
    world = world_of(n_items=24, slate_size=3, click_model=model)
    states, slates = collect_logs(world, 60).observations, [*itertools.permutations(range(24), 3)]
    best = [world.expected_reward(slates, np.tile(s, (len(slates), 1))).max() for s in states]
    found = world.expected_reward(world.best_slates(states), states)
    assert found.mean() > 0.998 * np.mean(best)


@pytest.mark.parametrize("model", MODELS)
def test_the_long_term_matters(model):
    world = world_of(slate_size=5, click_model=model)
    policies = None, world.best_slates, lambda seen: world.best_slates(seen, 1 + world.quality)
    logs = [collect_logs(world, 5000, policy=policy) for policy in policies]
    uniform, myopic, far = (each.rewards.sum() / (each.visits[-1] + 1) for each in logs)
    assert 1.3 * uniform < myopic < far / 1.2
    assert logs[1].rewards.mean() > logs[2].rewards.mean()


def test_topics_are_the_clusters_of_given_embeddings():
    rng, clusters = np.random.default_rng(0), np.arange(300) % 3
    embeddings = 1e200 * (np.eye(5)[clusters] + rng.normal(0, 0.1, (300, 5)))
    world = world_of(embeddings=embeddings, n_topics=3)
    assert len({*zip(clusters, world.topics, strict=True)}) == len({*world.topics}) == 3
    lengths = np.linalg.norm(embeddings / 1e200, axis=1, keepdims=True)
    np.testing.assert_allclose(world.item_features, embeddings / 1e200 / lengths, atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"embeddings": np.ones(5)}, r"embeddings must have shape .* got shape \(5,\)"),
        ({"embeddings": np.ones((5, 2)), "n_items": 6}, r"shape \(6, d\), got shape \(5, 2\)"),
        ({"embeddings": [[1, 2], [3]]}, "embeddings must be an array of numbers"),
        ({"embeddings": [[1, 2], [3, np.nan]]}, "embeddings .* row 1 holds a NaN"),
        ({"embeddings": [[0, 0], [3, 1]]}, "row 0 holds only zeros"),
        ({"click_model": "dbn"}, "click_model must be one of"),
        ({"drift": 2}, "drift must be a finite number from 0 to 1, got 2"),
    ],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        gym.make(ID, **arguments)


@pytest.mark.parametrize("observe", ["state", "clicks"])
def test_logs_hold_whole_episodes_and_open_again(observe, tmp_path):
    world = world_of(observe=observe, max_steps=30)
    collect_logs(world, 1000).save(tmp_path / "logs.parquet")
    logs = Logs.load(tmp_path / "logs.parquet")
    np.testing.assert_equal(vars(logs), vars(collect_logs(world, 1000)))
    ends = logs.terminated | logs.truncated
    assert 1000 <= len(logs) < 1030
    assert np.array_equal(ends, np.diff(logs.visits, append=logs.visits[-1] + 1))
    assert (np.bincount(logs.visits) == 30)[logs.visits[logs.truncated]].all()
    assert logs.terminated.any() & logs.truncated.any()
    going_on = np.flatnonzero(~ends)
    np.testing.assert_equal(logs.next_observations[going_on], logs.observations[going_on + 1])
    np.testing.assert_equal(logs.propensities, 0.01)
    np.testing.assert_equal(collect_logs(world, 100).slates[:100], logs.slates[:100])


def test_a_logging_agent_keeps_its_rows_and_gives_its_propensities():
    class Counter:
        def reset(self, mask):
            self.steps = np.zeros(len(mask), int) if mask.all() else self.steps

        def act(self, observations):
            self.steps += np.ones(len(observations), int)
            return self.steps[:, None] - 1, 1 / self.steps[:, None]

    logs = collect_logs(world_of(slate_size=1), 500, policy=Counter())
    steps = np.arange(len(logs)) - np.searchsorted(logs.visits, logs.visits)
    np.testing.assert_equal((logs.slates[:, 0], logs.propensities[:, 0]), (steps, 1 / (steps + 1)))


def test_rendering_shows_the_users_state():
    text, picture = (
        gym.make(ID, render_mode=mode, fatigue=0.5, restore=0) for mode in ("ansi", "rgb_array")
    )
    for env in (text, picture):
        env.reset(seed=0)
        seen = env.step(range(10))[0]
    lines = {name: levels for name, *levels in map(str.split, text.render().splitlines()[1:])}
    assert lines["boredom"] == [f"{level:.2f}" for level in seen[D:-1]]
    assert (lines["patience"], len(lines["interest"])) == (["0.50"], TOPICS)
    assert (picture.render()[-48:-8, 400, 1] < 128).mean() == pytest.approx(0.5, abs=0.05)


def test_a_second_process_loads_each_click_models_own_kernels_from_disk():
    program = (
        "import numpy as np, slate_env\n"
        "from slate_env.worlds.session_kernels import CLICK_MODELS, kernels_for\n"
        "for name in CLICK_MODELS:\n"
        f"    world = slate_env.make_world({ID!r}, click_model=name)\n"
        "    states = slate_env.collect_logs(world, 9).observations\n"
        "    print(world.expected_reward(world.best_slates(states), states).sum())\n"
        "    print(sum(len(kernel.stats.cache_misses) for kernel in kernels_for(name)))"
    )
    first, second = (subprocess.check_output([sys.executable, "-c", program]).split() for _ in "12")
    assert first[::2] == second[::2]
    assert len(set(second[::2])) == 3
    assert second[1::2] == [b"0"] * 3
