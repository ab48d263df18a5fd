import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from sb3_contrib import MaskablePPO

from slate_agents import Problem
from slate_bench.evaluation.metered import Meter
from slate_env import OneStepWorld
from slate_env.bridges import OnePickPerStep, SB3VecEnv, VectorOnePickPerStep
from slate_env.core.candidates import Candidates
from slate_env.envs.single import SlateEnv
from slate_env.envs.vector import SlateVectorEnv

CANDIDATES = [{0, 1, 2, 3, 4}, {3, 5, 6, 7}, {2, 7}]  # the last user has fewer than a slate holds


class Shop(OneStepWorld):
    """Only odd items are clicked. It keeps each user and slate that it is shown."""

    def __init__(self):
        super().__init__(n_items=8, slate_size=3, n_users=3, repeats="ignore")
        items = np.concatenate([sorted(own) for own in CANDIDATES])
        self.candidates, self.shown = Candidates(np.array([0, 5, 9, 11]), items), []

    def _click_probs(self, slates, users):
        self.shown += zip(users.tolist(), slates.tolist(), strict=True)
        return slates % 2 * 1.0


def sync(make):
    return SyncVectorEnv([make] * 4, autoreset_mode=AutoresetMode.SAME_STEP)


def metered(world):
    return Meter(world, Problem.from_world(world, budget=10_000), seed=0).envs(4)


BRIDGES = {
    "single": lambda world: OnePickPerStep(SlateEnv(lambda: world)),
    "batch": lambda world: SB3VecEnv(VectorOnePickPerStep(SlateVectorEnv(lambda: world, 4))),
    "metered": lambda world: SB3VecEnv(VectorOnePickPerStep(metered(world))),
    "picks of a sync batch": lambda world: SB3VecEnv(
        VectorOnePickPerStep(sync(lambda: SlateEnv(lambda: world)))
    ),
    "sync batch of picks": lambda world: SB3VecEnv(
        sync(lambda: OnePickPerStep(SlateEnv(lambda: world)))
    ),
}


@pytest.mark.parametrize("bridge", BRIDGES)
def test_maskable_ppo_learns_without_repeats_and_within_the_candidates(bridge):
    world = Shop()
    env = BRIDGES[bridge](world)
    n_steps = 96 // getattr(env, "num_envs", 1)
    options = {"batch_size": 96, "learning_rate": 0.01, "gamma": 1, "seed": 0, "device": "cpu"}
    MaskablePPO("MlpPolicy", env, n_steps=n_steps, **options).learn(1440)
    assert {user for user, _ in world.shown} == {0, 1, 2}
    for user, slate in world.shown:
        assert set(slate) <= CANDIDATES[user]
        assert len(set(slate)) == min(3, len(CANDIDATES[user]))
    assert np.mean([np.array(slate) % 2 for _, slate in world.shown[-100:]]) > 0.7  # at first, 0.55


@pytest.mark.parametrize("env_id", ["SlateSim-v0", "SlateAssortment-v0", "SlateSession-v0"])
@pytest.mark.parametrize("repeats", [{}, {"repeats": "allow"}])
def test_a_picked_item_is_masked_until_the_next_slate_unless_repeats_are_allowed(env_id, repeats):
    size = {"n_items": 3, "slate_size": 2}
    env = OnePickPerStep(gym.make(env_id, **size), **repeats)
    envs = VectorOnePickPerStep(gym.make_vec(env_id, 2, **size), **repeats)
    for each, picks in ((env, 2), (envs, [2, 0])):
        with pytest.raises(gym.error.ResetNeeded):
            each.action_masks()
        each.reset(seed=0)
        each.step(picks)
        assert np.array_equal(each.action_masks(), ~np.eye(3, dtype=bool)[picks] | bool(repeats))
        each.step(picks)  # a mask is advice: the repeat is still legal
        assert each.action_masks().all()


def test_masks_are_given_for_the_indices_that_were_asked_for():
    bridge = SB3VecEnv(VectorOnePickPerStep(gym.make_vec("SlateSim-v0", 3)))
    bridge.reset()
    bridge.step(np.array([7, 8, 9]))
    masks = bridge.env_method("action_masks", indices=[2, 0])
    assert [np.flatnonzero(~mask).tolist() for mask in masks] == [[9], [7]]


def test_candidates_are_not_guessed_from_a_changed_observation():
    env = OnePickPerStep(gym.wrappers.FlattenObservation(SlateEnv(Shop)))
    env.reset(seed=0)
    with pytest.raises(ValueError, match="user's id"):
        env.action_masks()
