import gymnasium as gym
import numpy as np
import polars as pl
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from slate_env import World, collect_logs, streams
from slate_env.envs.single import SlateEnv
from slate_env.envs.vector import SlateVectorEnv
from slate_env.worlds.interaction import InteractionWorld, PersonalWorld


class Countdown(World):
    """Episodes of uneven length with a vector state, which end in both ways and pay prices."""

    def __init__(self):
        super().__init__(n_items=4, slate_size=2)

    def observation_space(self):
        return gym.spaces.Box(-9, 9, (2,), np.int64)

    def start(self, rng):
        return streams.integers(rng, 3, 2) + 1

    def observe(self, states):
        return states

    def _step(self, states, slates, rng):
        clicks = streams.uniforms(rng, 2) < 0.5
        states = states - clicks
        return clicks, 0.5 * (slates * clicks).sum(1), states, states[:, 0] == 0, states[:, 1] == 0


def assert_same_step(ours, theirs):
    np.testing.assert_equal(ours[:4], theirs[:4])
    assert [part.dtype for part in ours[:4]] == [part.dtype for part in theirs[:4]]
    info, expected = dict(ours[4]), dict(theirs[4])
    if "final_obs" in expected:
        ended = expected["_final_obs"]
        assert np.array_equal(info.pop("final_obs")[ended], list(expected.pop("final_obs")[ended]))
        # Ours also has the clicks of the ended rows at the top.
        expected["clicks"] = expected["clicks"] | expected["final_info"]["clicks"]
    np.testing.assert_equal(info, expected)


@pytest.mark.parametrize("world", [InteractionWorld, PersonalWorld, Countdown])
@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("seed", [3, [5, 1, 5, 2**70]])
def test_it_equals_gymnasiums_sync_vector_env(world, mode, seed):
    ours = SlateVectorEnv(world, 4, autoreset_mode=mode)
    theirs = SyncVectorEnv([lambda: SlateEnv(world)] * 4, autoreset_mode=mode)
    assert_same_run(ours, theirs, mode, seed)


@pytest.mark.parametrize("env_id", ["SlateSim-v0", "SlateSession-v0"])
@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("limit", [-1, 1, 3])
def test_max_episode_steps_truncates_as_in_gymnasiums_sync_vector_env(env_id, mode, limit):
    arguments = {"max_episode_steps": limit}
    if env_id == "SlateSession-v0":  # some users leave before the limit
        arguments |= {"fatigue": 0.5, "restore": 1}
    ours = gym.make_vec(env_id, 4, autoreset_mode=mode, **arguments)
    theirs = gym.make_vec(env_id, 4, "sync", {"autoreset_mode": mode}, **arguments)
    assert_same_run(ours, theirs, mode, seed=0)
    assert_same_run(gym.make_vec(ours.spec), theirs, mode, seed=1)


def assert_same_run(ours, theirs, mode, seed):
    assert (ours.action_space, ours.observation_space) == (
        theirs.action_space,
        theirs.observation_space,
    )
    np.testing.assert_equal(ours.reset(seed=seed), theirs.reset(seed=seed))
    ours.action_space.seed(0)
    for _ in range(40):
        slates = ours.action_space.sample()
        step = ours.step(slates)
        assert_same_step(step, theirs.step(slates))
        step[0][:] = 0  # what callers do to their copy must not reach the state
        ended = step[2] | step[3]
        if mode is AutoresetMode.DISABLED and ended.any():
            np.testing.assert_equal(
                *(env.reset(options={"reset_mask": ended}) for env in (ours, theirs))
            )


def test_make_vec_is_native_and_every_step_pays():
    envs = gym.make_vec("SlateSimPersonal-v0", num_envs=5000, n_users=5)
    assert type(envs) is SlateVectorEnv
    assert envs.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP
    users, _ = envs.reset(seed=0)
    assert np.bincount(users) == pytest.approx([1000] * 5, rel=0.1)
    best = envs.world.optimum()
    for _ in range(3):
        users, rewards, *_ = envs.step(best.slates[users])
        assert (rewards == 10).all()


def test_episode_statistics_count_one_slate_an_episode():
    envs = gym.wrappers.vector.RecordEpisodeStatistics(gym.make_vec("SlateSim-v0", 3))
    envs.reset(seed=0)
    for _ in range(3):
        _, rewards, _, _, info = envs.step(envs.action_space.sample())
        np.testing.assert_equal((info["episode"]["r"], info["episode"]["l"]), (rewards, [1] * 3))


def test_each_environment_is_rendered():
    envs = gym.make_vec("SlateSim-v0", 2, slate_size=1, render_mode="ansi")
    envs.reset(seed=0)
    envs.step([[41], [52]])
    assert [frame.split()[0].strip("[]") for frame in envs.render()] == ["41", "52"]


def test_misuse_is_named():
    envs = gym.make_vec("SlateSim-v0", 2, slate_size=1, autoreset_mode="Disabled")
    with pytest.raises(gym.error.ResetNeeded):
        envs.step([[0], [0]])
    envs.reset()
    for call, message in [
        (lambda: envs.step([[0]]), r"shape \(2, 1\), got shape \(1, 1\)"),
        (lambda: envs.step(np.array([[0], [100]])), "got 100"),
        (lambda: envs.reset(seed=[1]), "2 of them, got 1"),
        (lambda: envs.reset(options={"reset_mask": [0, 1]}), "must be 2 booleans"),
        (lambda: gym.make_vec("SlateSim-v0", 0), "num_envs .* got 0"),
        (lambda: gym.make_vec("SlateSim-v0", max_episode_steps=0), "max_episode_steps .* got 0"),
        (lambda: gym.make_vec("SlateSim-v0", 10**8), "to 10,000,000, got"),
        (lambda: gym.make_vec("SlateSim-v0", autoreset_mode="x"), "'SameStep'.* got 'x'"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    envs.step([[0], [0]])
    with pytest.raises(gym.error.ResetNeeded, match="environment 0 has ended"):
        envs.step([[0], [0]])


@pytest.mark.parametrize(
    "form",
    [np.asfortranarray, np.int16, lambda a: tuple(map(tuple, a)), lambda a: pl.Series(a.tolist())],
)
def test_any_form_of_a_batch_is_the_same_batch(form):
    envs, slates = gym.make_vec("SlateSim-v0", 2), np.arange(20).reshape(2, 10)
    steps = [(envs.reset(seed=0), envs.step(given)) for given in (slates, form(slates))]
    np.testing.assert_equal(*steps)
    assert np.array_equal(collect_logs(envs.world, 2, policy=lambda _: form(slates)).slates, slates)
