"""What must hold for each agent that learns from logs."""

import dataclasses
import functools

import numpy as np
import pytest
import torch

from slate_agents import Agent, Problem, agent_class
from slate_agents.registry import AGENTS
from slate_env import Logs, OneStepWorld, PlackettLuce, collect_logs, make_world
from slate_env.core.candidates import Candidates
from slate_env.numerics.counting import repeated

LEARNERS = [name for name, listing in AGENTS.items() if listing.tracks[0] == "offline"][2:]
LEARNERS += ["behaviour-cloning"]
NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=NO_GPU)]
SHORT = {"steps": 200, "embedding_steps": 100, "hidden": 32, "learning_rate": 0.01}
SHORT |= {"network_steps": 20}
pytestmark = pytest.mark.parametrize("name", LEARNERS)


class Tastes(OneStepWorld):
    """User u likes items 3u to 3u + 2, wherever they stand."""

    def __init__(self):
        super().__init__(n_items=12, slate_size=3, n_users=4)

    def _click_probs(self, slates, users):
        return np.where(slates // 3 == users[:, None], 0.9, 0.1)


def make(name, problem, seed=0, device="cpu", **changes):
    cls = agent_class(name)
    known = {field.name for field in dataclasses.fields(cls.Settings)}
    settings = {key: value for key, value in (SHORT | changes).items() if key in known}
    return cls(problem, settings, seed=seed, device=device)


def logs_for(name, world, n_slates):
    """Uniform logs. An imitator gets those of a policy that prefers the better items."""
    n, k = world.n_items, world.slate_size
    if name != "behaviour-cloning" or n < k:
        return collect_logs(world, n_slates)
    users, items = np.divmod(np.arange(world.n_users * n), n)
    probs = world.click_probs(np.tile(items[:, None], k), users)[:, 0].reshape(-1, n)
    logits = np.where(probs > 0, 10 * probs, -1e3)
    return collect_logs(world, n_slates, policy=PlackettLuce(lambda users: logits[users], k))


def trained(name, world, n_slates=8000, **options):
    agent = make(name, Problem.from_world(world), **options)
    agent.fit(logs_for(name, world, n_slates))
    return agent


@functools.cache
def on_tastes(name, device):
    return trained(name, Tastes(), device=device)


def test_it_beats_random_on_a_tiny_world(name):
    world, users = (
        make_world("SlateSim-v0", n_items=8, slate_size=3, sigma=0.2),
        np.zeros(2000, int),
    )
    mine, random = (world.expected_reward(trained(n, world).act(users)) for n in (name, "random"))
    assert mine.mean() > random.mean() + 0.5


@pytest.mark.parametrize("device", DEVICES)
def test_it_gives_each_user_their_own_items(name, device):
    users = np.random.default_rng(0).integers(4, size=5000)
    slates = on_tastes(name, device).act(users)
    assert (slates.dtype, slates.shape) == (np.int64, (5000, 3))
    assert (slates // 3 == users[:, None]).mean() > 0.9  # random: 0.25


@pytest.mark.parametrize("device", DEVICES)
def test_it_acts_the_same_after_saving_and_loading(name, device, tmp_path):
    agent, users = on_tastes(name, device), np.arange(400) % 4
    agent.save(tmp_path / "agent.safetensors")
    loaded = Agent.load(tmp_path / "agent.safetensors", device)
    assert (type(loaded), loaded.settings) == (type(agent), agent.settings)
    assert np.array_equal(loaded.act(users), agent.act(users))


@pytest.mark.parametrize("device", DEVICES)
def test_it_repeats_under_its_seed_and_leaves_global_generators_alone(
    name, device, tmp_path, monkeypatch
):
    before = torch.get_rng_state()
    saved = []
    for seed in (1, 1, 2):
        monkeypatch.setenv("SLATE_ENV_CACHE", str(tmp_path / str(len(saved))))
        agent = trained(name, Tastes(), seed=seed, device=device, steps=10, embedding_steps=10)
        weights = getattr(agent, "network", torch.nn.Identity()).state_dict().values()
        saved.append([agent.act(np.arange(100) % 4).tolist(), *(w.tolist() for w in weights)])
    assert saved[0] == saved[1]
    assert saved[0] != saved[2] or name in ("position-table", "planner")  # which have no weights
    assert torch.equal(torch.get_rng_state(), before)


def test_it_repeats_no_item_where_repeats_are_ignored(name):
    world = make_world("SlateSim-v0", n_items=6, slate_size=4, sigma=0.0, repeats="ignore")
    slates = trained(name, world, steps=50).act(np.zeros(200, int))
    assert {len(set(slate)) for slate in slates} == {4}


@pytest.mark.parametrize(("n", "k", "rows"), [(1, 1, 1), (2, 5, 3), (5000, 2, 50), (7, 32, 50)])
def test_odd_sizes_work(name, n, k, rows):
    world = make_world("SlateSimPersonal-v0", n_items=n, slate_size=k, n_users=9, repeats="ignore")
    agent = trained(name, world, rows, steps=2, embedding_steps=2)
    assert all(slate in world.action_space() for slate in agent.act(np.arange(9)))
    assert {len(set(slate)) for slate in agent.act(np.arange(9))} == {min(n, k)}
    assert agent.act(np.empty(0, int)).shape == (0, k)


def test_misuse_is_named(name):
    agent = make(name, Problem(12, 3, 4))
    with pytest.raises(RuntimeError, match="call fit"):
        agent.act([0])
    with pytest.raises(ValueError, match="slates of 3, got Logs"):
        agent.fit(Logs([[0, 1]], [[0, 1]]))
    with pytest.raises(ValueError, match="from 0 to 11, got 12"):
        agent.fit(Logs([[0, 1, 12]], [[0, 1, 0]]))
    with pytest.raises(ValueError, match=r"user id .* from 0 to 3, got 4"):
        on_tastes(name, "cpu").act([4])
    with pytest.raises(ValueError, match="a batch of user ids"):
        on_tastes(name, "cpu").act(0)


class Searches(OneStepWorld):
    """User u can click only items 4u to 4u + 5. Later ones are better, so 4u + 6 would tempt."""

    def __init__(self):
        super().__init__(n_items=18, slate_size=2, n_users=4, repeats="ignore")
        self.candidates = Candidates(
            6 * np.arange(5), np.add.outer(4 * np.arange(4), range(6)).ravel()
        )

    def _click_probs(self, slates, users):
        return self.candidates.allow(slates, users) * ~repeated(slates) * (1 + slates) / 18


def test_it_keeps_to_each_users_candidates(name, tmp_path):
    world, users = Searches(), np.arange(2000) % 4
    for kind in (name, "random"):
        agent, logs = make(kind, Problem.from_world(world)), logs_for(kind, world, 12_000)
        agent.fit(logs[logs.users != 2])
        agent.save(tmp_path / "agent.safetensors")
        slates = Agent.load(tmp_path / "agent.safetensors").act(users) - 4 * users[:, None]
        assert 0 <= slates.min() <= slates.max() < 6
        assert (slates[users == 0].mean() > 2.9) == (kind == name)  # uniform: 2.5


def test_it_takes_item_features_in_place_of_embeddings(name):
    if name == "position-table":
        pytest.skip("it reads no features")
    angles = np.arange(12) // 3 * np.pi / 2
    features = np.c_[np.cos(angles), np.sin(angles), np.zeros((12, 9))] * 5
    agent, users = make(name, Problem(12, 3, 4, item_features=features)), np.arange(400) % 4
    agent.fit(logs_for(name, Tastes(), 8000))
    if name not in ("planner", "behaviour-cloning"):
        assert agent.response_model is None
        np.testing.assert_allclose(agent.items, features / 5, atol=1e-6)
    assert (agent.act(users) // 3 == users[:, None]).mean() > 0.9
