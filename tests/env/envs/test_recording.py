"""Specs as JSON, and Minari's datasets, which hold one."""

from pathlib import Path

import gymnasium as gym
import minari
import numpy as np
import polars as pl
import pytest
import torch
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode

from slate_env.bridges import BoxAction, OnePickPerStep

IDS = [name for name in gym.registry if name.startswith("Slate")]
VECTORS = np.random.default_rng(0).normal(size=(20, 4)).astype(np.float32)
ARGUMENTS = {
    "SlateSim-v0": {"n_items": np.int64(20), "mu": np.float32(0.9)},
    "SlateAssortment-v0": {"preferences": list(VECTORS.T**2), "prices": VECTORS[:, 0] ** 2},
    "SlateResponse-v0": {"model": Path(__file__).parents[2] / "files" / "model-1.safetensors"},
    "SlateSession-v0": {"embeddings": VECTORS, "max_steps": 3},
}
WRAPPERS = {
    "plain": lambda env: env,
    "picks": OnePickPerStep,
    "vectors": lambda env: BoxAction(
        env, np.random.default_rng(1).normal(size=(env.action_space.nvec[0], 2))
    ),
}


def play(env):
    env.action_space.seed(0)
    return [env.reset(seed=0), *(env.step(env.action_space.sample()) for _ in range(5))]


@pytest.mark.parametrize("env_id", IDS)
@pytest.mark.parametrize("wrapper", WRAPPERS)
# Minari leaves its temporary folders to the garbage collector.
@pytest.mark.filterwarnings("ignore:Implicitly cleaning up:ResourceWarning")
def test_minari_records_infos_and_recovers_the_environment(env_id, wrapper, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env = WRAPPERS[wrapper](gym.make(env_id, **ARGUMENTS.get(env_id, {})))
    collector, clicks = minari.DataCollector(env, record_infos=True), []
    for seed in range(2):
        clicks.append([collector.reset(seed=seed)[1]["clicks"]])
        terminated = truncated = False
        while not (terminated or truncated):
            *_, terminated, truncated, info = collector.step(env.action_space.sample())
            clicks[-1].append(info["clicks"])
    about = ("algorithm_name", "author", "author_email", "code_permalink", "description")
    collector.create_dataset("slates-v0", eval_env=env, **dict.fromkeys(about, "a test"))
    collector.close()

    dataset = minari.load_dataset("slates-v0")
    np.testing.assert_equal([episode.infos["clicks"] for episode in dataset], clicks)
    recovered = dataset.recover_environment()
    for episode in dataset:
        recovered.reset(seed=int(episode.id))
        assert [recovered.step(action)[1] for action in episode.actions] == list(episode.rewards)


@pytest.mark.parametrize("env_id", IDS)
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_an_environment_made_from_its_json_gives_the_same_numbers(env_id, wrapper):
    env = WRAPPERS[wrapper](gym.make(env_id, **ARGUMENTS.get(env_id, {})))
    spec = EnvSpec.from_json(env.spec.to_json())
    assert spec == env.spec != gym.spec("CartPole-v1")
    np.testing.assert_equal(play(gym.make(spec)), play(env))


@pytest.mark.parametrize("env_id", IDS)
def test_a_batch_made_from_its_json_gives_the_same_numbers(env_id):
    options = {"autoreset_mode": AutoresetMode.NEXT_STEP, "max_episode_steps": 2}
    envs = gym.make_vec(env_id, 3, **options, **ARGUMENTS.get(env_id, {}))
    np.testing.assert_equal(play(gym.make_vec(EnvSpec.from_json(envs.spec.to_json()))), play(envs))


@pytest.mark.parametrize("form", [np.asarray, torch.tensor, pl.DataFrame])
@pytest.mark.filterwarnings("ignore:__array__ implementation")  # NumPy says it of tensors
def test_any_array_is_kept_as_it_is_until_json_is_asked_for(form):
    spec = gym.make("SlateSession-v0", embeddings=(given := form(VECTORS))).spec
    assert spec.kwargs["embeddings"] is given
    assert EnvSpec.from_json(spec.to_json()).kwargs["embeddings"] == VECTORS.tolist()
