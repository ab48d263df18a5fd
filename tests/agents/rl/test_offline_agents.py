"""slateq and behaviour-cloning, which learn from logged episodes."""

import functools
import itertools

import numpy as np
import pytest
import torch
from gymnasium import spaces

from slate_agents import Agent, Problem, agent_class
from slate_agents.problem import UnsuitableError
from slate_agents.rl.behaviour_cloning import BehaviourCloning, plackett_luce_log_likelihood
from slate_agents.rl.replay import Batch, ReplayBuffer
from slate_agents.rl.slateq import SlateQ
from slate_env import Logs, PlackettLuce, collect_logs, make_world, streams
from slate_env.policies.rollout import rollout
from slate_env.policies.users import Episodes

SHORT = {
    "slateq": {"hidden": 48, "learning_rate": 0.005, "discount": 0.9, "tracking": 0.05},
    "behaviour-cloning": {"steps": 400, "hidden": 32, "learning_rate": 0.01},
}
# Patience moves fast, so that looking ahead pays within short episodes.
WORLD = make_world(
    "SlateSession-v0", n_items=30, slate_size=3, world_seed=1000, restore=0.2, fatigue=0.1
)
LOGGER = PlackettLuce(lambda states: 3 * states[:, :8] @ WORLD.item_features.T, 3)


@functools.cache
def episodes():
    return collect_logs(WORLD, 20_000, seed=1000, policy=LOGGER)


@functools.cache
def on_episodes(name):
    agent = agent_class(name)(Problem.from_world(WORLD), SHORT[name])
    agent.fit(episodes())
    return agent


def cloned(logs, problem=None):
    agent = BehaviourCloning(problem or Problem.from_logs(logs), SHORT["behaviour-cloning"])
    agent.fit(logs)
    return agent


def mean_return(policy):
    users = Episodes(WORLD, streams.from_seed(1, 500), expected=True)
    return sum(step.feedback.rewards.sum() for step in rollout(users, policy)) / 500


def agreement(agent, scores, observations):
    """The share of positions where it shows what sorting by the true scores would."""
    actions = agent.act(observations)
    return (actions == np.argsort(-scores(observations), axis=1)[:, : actions.shape[1]]).mean()


def test_slateq_beats_the_logging_policy_and_its_clone():
    others = mean_return(LOGGER), mean_return(on_episodes("behaviour-cloning"))
    assert mean_return(on_episodes("slateq")) > 1.1 * max(others)


@pytest.mark.parametrize("name", SHORT)
def test_it_acts_the_same_after_saving_and_loading(name, tmp_path):
    agent, states = on_episodes(name), episodes().observations[:500]
    agent.save(tmp_path / "agent.safetensors")
    assert np.array_equal(Agent.load(tmp_path / "agent.safetensors").act(states), agent.act(states))


@pytest.mark.parametrize(("rows", "updates"), [(100, 6), (3, 1)])
def test_slateq_makes_an_update_for_each_num_envs_rows_and_reports_it(rows, updates):
    agent, calls = SlateQ(Problem.from_world(WORLD)), []
    agent.on_progress = lambda step, steps, losses: calls.append((step, steps, *losses))
    agent.fit(episodes()[:rows])
    assert calls == [(step + 1, updates, "loss") for step in range(updates)]


def test_slateq_fits_one_step_logs_of_user_ids():
    rng = np.random.default_rng(0)
    users, slates = rng.integers(3, size=4000), rng.integers(6, size=(4000, 2))
    logs = Logs(slates, slates // 2 == users[:, None], users=users)
    agent = SlateQ(Problem.from_logs(logs, "ignore"), SHORT["slateq"])
    agent.fit(logs)
    assert np.sort(agent.act([0, 1, 2])).tolist() == [[0, 1], [2, 3], [4, 5]]


def test_unsuitable_logs_are_refused():
    logs, problem = episodes()[:50], Problem.from_world(WORLD)
    feedback, states = (logs.slates, np.zeros_like(logs.clicks)), logs.observations
    with pytest.raises(UnsuitableError, match="lack next_observations or terminated"):
        SlateQ(problem).fit(Logs(*feedback, observations=states))
    with pytest.raises(UnsuitableError, match="not shown"):
        SlateQ(problem).fit(Logs(*feedback, shown=logs.slates > 5))
    with pytest.raises(UnsuitableError, match="nothing to imitate"):
        BehaviourCloning(problem).fit(Logs(*feedback, observations=states, shown=logs.slates < 0))
    for kind in (SlateQ, BehaviourCloning):
        with pytest.raises(UnsuitableError, match="lack observations"):
            kind(problem).fit(Logs(*feedback))
        with pytest.raises(UnsuitableError, match="do not fit the problem"):
            kind(problem).fit(Logs(*feedback, observations=states[:, :4]))
        with pytest.raises(UnsuitableError, match="are user ids"):
            kind(Problem(30, 3)).fit(logs)


def test_the_buffer_samples_only_what_was_added():
    buffer, batch = ReplayBuffer(5), Batch(*[np.array([7, 8, 9])] * 6)
    buffer.add(batch)
    assert set(buffer.sample(100, np.random.default_rng(0)).rewards) == {7, 8, 9}
    with pytest.raises(ValueError, match="holds 5 transitions, got 6"):
        buffer.add(batch)


def test_the_likelihood_is_the_policys_and_skips_what_is_not_counted():
    logits, slates = np.array([0.5, -1, 2, 0]), np.array([*itertools.permutations(range(4), 2)])
    expected = np.log(PlackettLuce(lambda _: logits, 2).propensities(np.zeros(12), slates)).sum(1)
    scores = torch.tensor(np.tile(logits, (12, 1)), requires_grad=True)
    actions = torch.tensor(np.c_[slates[:, 0], [3] * 12, slates[:, 1], [0] * 12])
    found = plackett_luce_log_likelihood(scores, actions, torch.tensor([[True, False] * 2] * 12))
    np.testing.assert_allclose(found.detach(), expected)
    assert torch.autograd.grad(found.sum(), scores)[0].isfinite().all()


def test_cloning_recovers_the_loggers_ranking():
    states = episodes().observations[::20]
    logits, slates = LOGGER.scores(states), on_episodes("behaviour-cloning").act(states)
    errors = np.take_along_axis(logits, slates, axis=1) - np.sort(logits)[:, :-4:-1]
    assert np.abs(errors).mean() < 0.1  # a uniform slate's is 2


@pytest.mark.parametrize("features", ["of items", "of candidates", "none"])
def test_cloning_recovers_the_ranking_of_each_requests_candidates(features, tmp_path):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(20, 3))
    candidates = rng.random((6000, 20)).argsort(axis=1)[:, :6]
    candidates[::3, 2:] = -1  # these requests fill two of the three positions
    requests = {"user": 100 + 50 * rng.normal(size=(6000, 3)), "candidates": candidates}
    if features == "of candidates":  # they differ by request, so the ids tell nothing
        requests["items"] = rng.normal(size=(6000, 6, 3))

    def scores(batch):
        vectors = batch.get("items", table[batch["candidates"]])
        logits = np.einsum("bd,bmd->bm", (batch["user"] - 100) / 50, vectors)
        return np.where(batch["candidates"] < 0, -1e6, logits)

    slates = np.take_along_axis(candidates, PlackettLuce(scores, 3).act(requests), axis=1)
    known = {"item_features": table} if features == "of items" else {}
    logs = Logs(slates, slates < -1, shown=slates >= 0, observations=requests, **known)
    cloned(logs).save(tmp_path / "agent.safetensors")
    agent = Agent.load(tmp_path / "agent.safetensors")
    assert (agent.act(requests)[::3, :2] < 2).all()
    assert agreement(agent, scores, {name: part[1::3] for name, part in requests.items()}) > 0.8
    assert agent.act({name: part[:0] for name, part in requests.items()}).shape == (0, 3)


@pytest.mark.parametrize(
    ("space", "observe"),
    [
        (spaces.Discrete(3, start=5), lambda kinds: kinds + 5),
        (spaces.MultiDiscrete([2, 3]), lambda kinds: np.c_[kinds * 0, kinds]),
        (spaces.Box(0, 2, ()), lambda kinds: kinds),
        (spaces.Box(0, 1, (1, 3), np.int8), lambda kinds: np.eye(3)[kinds, None]),
        (
            spaces.Dict(kind=spaces.Discrete(3), constant=spaces.Box(0, 1, (2,))),
            lambda kinds: {"kind": kinds, "constant": np.ones((len(kinds), 2))},
        ),
    ],
)
def test_cloning_reads_any_space(space, observe, tmp_path):
    kinds = np.arange(300) % 3
    logs = Logs(np.c_[kinds + 3, kinds], np.zeros((300, 2), bool), observations=observe(kinds))
    cloned(logs, Problem(6, 2, request_space=space)).save(tmp_path / "agent.safetensors")
    slates = Agent.load(tmp_path / "agent.safetensors").act(observe(np.arange(3)))
    assert slates.tolist() == [[3, 0], [4, 1], [5, 2]]


def test_cloning_skips_repeats_and_positions_that_were_not_shown():
    slates = np.tile([[3, 3, 1], [3, 0, 1], [0, 3, 1]], (50, 1))
    agent = cloned(Logs(slates, slates < 0, shown=slates > 0))
    assert agent.act([0])[0, :2].tolist() == [3, 1]
