"""What must hold for each agent that plans ahead."""

import numpy as np
import pytest
import torch
from gymnasium import spaces

from slate_agents import Agent, Problem, agent_class
from slate_env import World, make_world, streams
from slate_env.envs.vector import SlateVectorEnv

SHORT = {
    "slateq": {"hidden": 32, "learning_rate": 0.01, "exploration": 1.0, "tracking": 0.1},
    "ppo": {"rollout_steps": 8, "learning_rate": 0.01},
    "wolpertinger": {"num_envs": 8, "hidden": 32, "learning_rate": 0.005, "noise": 1.0},
    "latent-sac": {"num_envs": 8, "hidden": 32, "latent": 2, "entropy": 0.05, "decoder_steps": 100},
}
NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
APPEALS = np.array([[2.0, 1.0, 0.5], [1.0, 3.0, 2.0]])  # by state and item
REWARDS = np.array([[1.0, 0.2, 0.5], [3.0, 2.0, 2.5]])
NEXT = np.array([[0, 1, 0], [0, 1, 0]])


class TwoStates(World):
    """Item 1 pays least, and leads to the state where all pay more. Only a time limit ends it."""

    item_features = np.eye(3)

    def __init__(self, slate_size=1):
        super().__init__(3, slate_size, repeats="ignore")

    def observation_space(self):
        return spaces.Box(0, 1, (1,))

    def start(self, streams_):
        return streams.integers(streams_, 2, 1).astype(np.float32) * np.float32([1, 0])

    def observe(self, states):
        return states[:, :1]

    def _step(self, states, slates, own):
        now, first = states[:, 0].astype(int), np.arange(slates.shape[1]) == 0
        odds = APPEALS[now[:, None], slates] * (first | (slates != slates[:, :1]))
        edges = odds.cumsum(axis=1) / (1 + odds.sum(axis=1, keepdims=True))
        clicks = np.diff(streams.uniforms(own, 1) < edges, axis=1, prepend=False)
        clicked, item = clicks.any(axis=1), (slates * clicks).sum(axis=1)
        after = np.c_[np.where(clicked, NEXT[now, item], now), states[:, 1] + 1].astype(np.float32)
        return clicks, clicked * REWARDS[now, item], after, False, after[:, 1] >= 12


def trained(name, world, budget, device="cpu", **settings):
    problem = Problem.from_world(world, budget)
    agent = agent_class(name)(problem, SHORT[name] | settings, device=device)
    envs = SlateVectorEnv(lambda: world, agent.num_envs)
    envs.reset(seed=0)
    agent.learn(envs)
    return agent


def test_slateq_recovers_the_known_q_of_two_states():
    values, sets = np.zeros(2), [[0], [1], [2], [0, 1], [0, 2], [1, 2]]
    for _ in range(200):
        q = np.c_[REWARDS + 0.7 * values[NEXT], 0.7 * values]
        odds = np.c_[APPEALS, [1, 1]]
        values = np.max([np.average(q[:, [*s, 3]], 1, odds[:, [*s, 3]]) for s in sets], axis=0)
    agent = trained("slateq", TwoStates(2), 12_000, discount=0.7)
    np.testing.assert_allclose(agent.q_values([[0], [1]]), q, rtol=0.04)


@pytest.mark.parametrize("name", SHORT)
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NO_GPU)])
def test_it_gives_up_a_reward_for_a_better_state_and_saves_that(name, device, tmp_path):
    budget = 8000 if name == "ppo" else 3000
    trained(name, TwoStates(), budget, device, discount=0.9).save(tmp_path / "agent.safetensors")
    loaded = Agent.load(tmp_path / "agent.safetensors", device)
    assert loaded.act([[0], [1]]).tolist() == [[1], [1]]
    with pytest.raises(ValueError, match=r"observations of shape \(1,\), got shape \(2,\)"):
        loaded.act([0, 1])


def test_with_no_discount_it_does_not():
    assert trained("slateq", TwoStates(), 3000, discount=0.0).act([[0]]).tolist() == [[0]]


@pytest.mark.parametrize("name", SHORT)
def test_it_runs_on_the_last_slate_and_clicks_alone(name, tmp_path):
    world = make_world("SlateSession-v0", n_items=9, slate_size=2, observe="clicks")
    agent, seen = trained(name, world, 300), [[9, 9, 0, 0], [1, 2, 0, 1]]
    agent.save(tmp_path / "agent.safetensors")
    assert np.array_equal(Agent.load(tmp_path / "agent.safetensors").act(seen), agent.act(seen))
    assert agent.settings.discount > 0.5


def test_an_agent_for_one_step_worlds_says_so():
    problem = Problem.from_world(make_world("SlateSession-v0"), 100)
    with pytest.raises(ValueError, match="which a session does not show"):
        agent_class("position-thompson")(problem).act(np.zeros((1, 17)))
