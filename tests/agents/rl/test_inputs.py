"""Each agent reads a world's observations, or refuses them before it trains."""

import numpy as np
import pytest
from gymnasium import spaces

from slate_agents import Agent, Problem, agent_class
from slate_agents.problem import UnsuitableError
from slate_env import streams
from slate_env.core.requests import RequestWorld
from slate_env.envs.vector import SlateVectorEnv

ACTING = ["slateq", "ppo", "wolpertinger", "latent-sac"]
BOX = spaces.Box(0, 1, (2,))


class Moods(RequestWorld):
    """A user likes item 1 if their feature is above a half, and otherwise item 0."""

    def observation_space(self):
        return spaces.Dict(user=spaces.Box(0, 1, (1,), float), noise=spaces.Box(0, 1, (1,), float))

    def _requests(self, own):
        return {"user": streams.uniforms(own, 1), "noise": streams.uniforms(own, 1)}

    def _click_probs(self, slates, requests):
        return (slates == (requests["user"] > 0.5)) * 1.0


@pytest.mark.parametrize("name", ACTING)
@pytest.mark.parametrize(
    ("space", "message"),
    [
        (spaces.Dict(user=BOX, candidates=spaces.Box(-1, 8, (4,), np.int64)), "own candidates"),
        (spaces.Discrete(3, start=1), "starts at 0"),
        (spaces.Tuple([BOX]), "got Tuple"),
    ],
)
def test_what_it_cannot_read_is_refused_at_once(name, space, message):
    with pytest.raises(UnsuitableError, match=f"{name} .*{message}"):
        agent_class(name)(Problem(9, 2, request_space=space))


@pytest.mark.parametrize("name", ["slateq", "wolpertinger", "latent-sac"])
def test_a_dict_is_refused(name):
    with pytest.raises(UnsuitableError, match="Dict observation"):
        agent_class(name)(Problem.from_world(Moods(3, 1)))


def test_ppo_learns_from_a_dict(tmp_path):
    agent = agent_class("ppo")(Problem.from_world(Moods(3, 1), 6000), {"learning_rate": 0.01})
    envs = SlateVectorEnv(lambda: Moods(3, 1), agent.num_envs)
    envs.reset(seed=0)
    agent.learn(envs)
    agent.save(tmp_path / "agent.safetensors")
    requests = {"user": [[0.05], [0.95]], "noise": [[0.95], [0.05]]}
    assert Agent.load(tmp_path / "agent.safetensors").act(requests).tolist() == [[0], [1]]


@pytest.mark.parametrize("name", ACTING)
def test_it_runs_where_each_request_is_an_array(name):
    class Plain(Moods):
        signals = ()

        def observation_space(self):
            return spaces.Box(0, 1, (1,), float)

        def observe(self, states):
            return states["user"]

        def _step(self, states, slates, own):
            clicks = self._click_probs(slates, states) > 0
            return clicks, clicks.sum(axis=1, dtype=float), states, True, False

    short = {"wolpertinger": {"embedding_steps": 5}, "latent-sac": {"decoder_steps": 5}}
    agent = agent_class(name)(Problem.from_world(Plain(3, 1), 400), short.get(name))
    agent.learn(SlateVectorEnv(lambda: Plain(3, 1), agent.num_envs))
    assert agent.act([[0.05], [0.95]]).shape == (2, 1)
