from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
import pytest
import torch

from slate_agents import Agent, Problem, agent_class
from slate_env import make_world


class Keeper(Agent):
    transient = ("scratch",)

    def setup(self):
        self.network = torch.nn.Linear(2, 2)
        self.bias = torch.nn.Parameter(torch.rand(2))

    def act(self, observations):
        return np.tile(self.slate, (len(observations), 1))


def test_an_outside_agent_keeps_its_attributes_with_no_code_of_its_own(tmp_path):
    agent = Keeper(Problem(9, 3, prices=np.ones(9)))
    kept = {
        "slate": np.arange(9)[::-3],
        "_nested": {1: (np.float32(2), [None, "x", float("inf")]), (0, 1): {3}},
        "counts": Counter("aab"),
    }
    vars(agent).update(kept, tensor=torch.eye(2), scratch=object())
    agent.network.eval()
    agent.save(tmp_path / "agent")

    loaded = Keeper.load(tmp_path / "agent")
    assert loaded.act([0]).tolist() == [[8, 5, 2]]
    assert (loaded._nested, loaded.counts) == (kept["_nested"], kept["counts"])
    assert torch.equal(loaded.network.weight, agent.network.weight)
    assert torch.equal(loaded.bias, agent.bias) and loaded.bias.requires_grad
    assert not loaded.network.training
    assert torch.equal(loaded.tensor, agent.tensor)
    assert (loaded.rng.random(), loaded.problem.prices.sum()) == (agent.rng.random(), 9)
    assert not hasattr(loaded, "scratch")
    with pytest.raises(ValueError, match=r"holds a Keeper: open it with Keeper\.load"):
        Agent.load(tmp_path / "agent")


@pytest.mark.parametrize("value", [[object()], defaultdict(int), torch.nn.Linear(1, 1)])
def test_what_could_not_be_loaded_is_refused_when_saving(tmp_path, value):
    agent = Keeper(Problem(9, 3))
    agent.odd = value
    with pytest.raises(TypeError, match=r"cannot save self\.odd"):
        agent.save(tmp_path / "agent")
    assert not list(tmp_path.iterdir())


def test_the_reference_points_act_the_same_after_loading(tmp_path):
    world = make_world("SlateSimPersonal-v0")
    oracle, random = (agent_class(name)(Problem.from_world(world)) for name in ("oracle", "random"))
    oracle.see(world)
    for agent in (oracle, random):
        agent.save(tmp_path / "agent")
        assert np.array_equal(Agent.load(tmp_path / "agent").act(range(50)), agent.act(range(50)))


class Tagged(Keeper):
    @dataclass(frozen=True)
    class Settings:
        tag: str | None = None
        count: int = 1


def test_settings_come_back_as_they_were_or_are_refused(tmp_path):
    for tag in ("2024", "None", None):
        Tagged(Problem(9, 3), {"tag": tag}).save(tmp_path / "agent")
        assert Tagged.load(tmp_path / "agent").settings.tag == tag
    with pytest.raises(ValueError, match="count"):
        Tagged(Problem(9, 3), Tagged.Settings(count=0.5)).save(tmp_path / "agent")
    with pytest.raises(TypeError, match=r"must be a dict or a Tagged\.Settings"):
        Tagged(Problem(9, 3), Keeper.Settings())
    with pytest.raises(TypeError, match=r"Problem\.from_world"):
        Tagged(make_world("SlateSim-v0"))
