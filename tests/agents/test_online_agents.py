"""What must hold for each agent that learns by acting."""

import functools

import numpy as np
import pytest
import torch

from slate_agents import Agent, Problem, agent_class
from slate_agents.bandits import position_thompson
from slate_env import OneStepWorld, make_world
from slate_env.core.candidates import Candidates
from slate_env.envs.vector import SlateVectorEnv

SHORT = {
    "planner": {},
    "position-thompson": {},
    "slateq": {"num_envs": 32, "hidden": 32, "learning_rate": 0.01},
    "latent-sac": {
        "hidden": 32,
        "latent": 4,
        "beta": 0.1,
        "entropy": 0.05,
        "num_envs": 16,
        "learning_rate": 0.005,
        "decoder_steps": 150,
    },
    "ppo": {"num_envs": 32, "rollout_steps": 4, "epochs": 3, "learning_rate": 0.01},
    "wolpertinger": {"num_envs": 16, "hidden": 48, "embedding_steps": 100, "learning_rate": 0.005},
}
NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
MNL = ["mnl-ucb", "mnl-thompson"]


class Tastes(OneStepWorld):
    """User u likes items 3u to 3u + 2."""

    def __init__(self):
        super().__init__(n_items=9, slate_size=2, n_users=3)

    def _click_probs(self, slates, users):
        return np.where(slates // 3 == users[:, None], 0.9, 0.1)


def trained(name, world, budget, seed=0, device="cpu", **settings):
    problem = Problem.from_world(world, budget)
    agent = agent_class(name)(problem, SHORT.get(name, {}) | settings, seed=seed, device=device)
    envs = SlateVectorEnv(lambda: world, agent.num_envs)
    envs.reset(seed=0)
    agent.learn(envs)
    return agent


@functools.cache
def on_tastes(name, device):
    return trained(name, Tastes(), 5000, device=device)


@pytest.mark.parametrize("name", SHORT)
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NO_GPU)])
def test_it_learns_each_users_items_and_saves_them(name, device, tmp_path):
    agent, users = on_tastes(name, device), np.array([2, 0, 1, 0])
    assert (agent.act(users) // 3 == users[:, None]).all()
    agent.save(tmp_path / "agent.safetensors")
    assert np.array_equal(
        Agent.load(tmp_path / "agent.safetensors", device).act(users), agent.act(users)
    )
    assert agent.act(np.empty(0, int)).shape == (0, 2)


@pytest.mark.parametrize("name", SHORT)
def test_a_loaded_agent_learns_on_from_where_it_was(name, tmp_path):
    on_tastes(name, "cpu").save(tmp_path / "agent.safetensors")
    agent, users = Agent.load(tmp_path / "agent.safetensors"), np.arange(3)
    agent.problem = Problem.from_world(Tastes(), 128)
    agent.learn(SlateVectorEnv(Tastes, agent.num_envs))
    assert (agent.act(users) // 3 == users[:, None]).all()
    with pytest.raises(ValueError, match="SAME_STEP"):
        agent.learn(SlateVectorEnv(Tastes, 2, "NextStep"))


def test_ppo_learns_from_its_last_rollout():
    still, moved = (trained("ppo", Tastes(), 128, learning_rate=rate) for rate in (0, 0.01))
    assert not torch.equal(still.policy.action_net.bias, moved.policy.action_net.bias)


@pytest.mark.parametrize(("prices", "message"), [([1] * 9, "shape"), ([1, -2], "item 1.*-2")])
def test_a_problems_prices_are_checked(prices, message):
    with pytest.raises(ValueError, match=message):
        Problem(2, 1, prices=prices)


@pytest.mark.parametrize("name", [*SHORT, *MNL])
def test_it_repeats_under_its_seed_and_leaves_global_generators_alone(name):
    world = make_world("SlateAssortment-v0", n_items=30, slate_size=3, n_users=2)
    before = torch.get_rng_state(), np.random.get_state()  # noqa: NPY002
    slates = [trained(name, world, 400, seed).act([0, 1]).tolist() for seed in (1, 1, 2)]
    assert slates[0] == slates[1]
    assert slates[0] != slates[2] or name == "mnl-ucb"  # which draws nothing
    assert torch.equal(torch.get_rng_state(), before[0])
    np.testing.assert_equal(np.random.get_state(), before[1])  # noqa: NPY002


@pytest.mark.parametrize("name", ["planner", "position-thompson", "wolpertinger", "latent-sac"])
def test_it_keeps_to_candidates_and_repeats_nothing(name):
    world = Tastes()
    world.repeats, world.candidates = (
        "ignore",
        Candidates(np.array([0, 3, 6, 9]), np.arange(9)[::-1].reshape(3, 3)[:, ::-1].ravel()),
    )
    slates = trained(name, world, 600, **{"neighbours": 3} if name == "wolpertinger" else {}).act(
        [0, 1, 2]
    )
    assert (slates // 3).tolist() == [[2, 2], [1, 1], [0, 0]]
    assert (slates[:, 0] != slates[:, 1]).all()


def test_ppo_refuses_a_catalogue_that_wolpertinger_takes():
    class Wide(OneStepWorld):
        item_features = np.random.default_rng(0).normal(size=(300_000, 3))

        def _click_probs(self, slates, users):
            return (self.item_features[slates, 0] > 0) * 1.0

    with pytest.raises(ValueError, match=r"600,000 here.*wolpertinger"):
        trained("ppo", Wide(300_000, 2), 100)
    agent = trained("wolpertinger", world := Wide(300_000, 2), 2000)
    assert world.expected_reward(agent.act([0])) == 2


@pytest.mark.parametrize("name", MNL)
@pytest.mark.parametrize("variant", [{}, {"n_users": 3}, {"price_spread": 0.5}])
def test_an_mnl_agent_finds_the_best_set(name, variant, tmp_path):
    world = make_world("SlateAssortment-v0", n_items=12, slate_size=4, world_seed=1, **variant)
    trained(name, world, 20_000, num_envs=32).save(tmp_path / "agent.safetensors")
    users = np.arange(world.n_users)
    found = world.expected_reward(Agent.load(tmp_path / "agent.safetensors").act(users), users)
    assert (found > 0.985 * world.optimum().rewards).all()


def test_epochs_give_unbiased_preferences_whatever_the_set():
    world = make_world(
        "SlateAssortment-v0", preferences=[0.3, 0.9, 0.6], prices=[1, 1, 1], slate_size=5
    )
    agent = trained("mnl-ucb", world, 30_000, num_envs=32, confidence=48.0)
    np.testing.assert_allclose(agent.purchases / agent.epochs, world.preferences, rtol=0.06)
    means, widths = (
        agent.purchases / agent.epochs,
        48 * np.log(3**0.5 * (agent.ended[0] + 1) + 1) / agent.epochs,
    )
    np.testing.assert_allclose(
        agent.optimistic_preferences(np.array([0])), means + np.sqrt(means * widths) + widths
    )


def test_thompson_sampling_reaches_items_that_had_no_column_or_says_that_it_cannot(monkeypatch):
    class Needles(OneStepWorld):
        def _click_probs(self, slates, users):
            return (slates % 500 == 7) * 1.0

    monkeypatch.setattr(position_thompson, "_FIRST_WIDTH", 40)
    agent = trained("position-thompson", world := Needles(100_000, 2, repeats="ignore"), 3000)
    ((first, second),) = agent.act([0])
    assert (first % 500, second % 500, first != second) == (7, 7, True)
    assert 40 < agent.clicks.shape[2] < 6000
    monkeypatch.setattr(position_thompson, "_MOST_CELLS", 100)
    with pytest.raises(ValueError, match="102 here, and its limit is 100"):
        trained("position-thompson", world, 3000)
