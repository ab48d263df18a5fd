import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import slate_env
from slate_agents import Problem, agent_class
from slate_env import PlackettLuce, Policy, collect_logs, make_world


def in_turn(scores, slate):
    """The definition, as a plain loop."""
    left, found = dict(enumerate(scores)), []
    for item in slate:
        top = max(left.values())
        total = sum(math.exp(score - top) for score in left.values())
        found.append(math.exp(left.pop(item) - top) / total)
    return found


@given(st.lists(st.floats(-300, 300), min_size=3, max_size=6), st.randoms())
def test_propensities_equal_the_definition(scores, random):
    slate = random.sample(range(len(scores)), 3)
    found = PlackettLuce(lambda _: scores, 3).propensities(np.zeros(1), [slate])
    np.testing.assert_allclose(found[0], in_turn(scores, slate), rtol=1e-9)


def test_slates_come_as_often_as_their_propensities_say():
    scores = [0.0, 1.0, -1.0, 0.5, -np.inf]
    world, policy = (
        make_world("SlateSim-v0", n_items=5, slate_size=2),
        PlackettLuce(lambda _: scores, 2),
    )
    logs = collect_logs(world, 100_000, policy=policy)
    slates, firsts, counts = np.unique(logs.slates, True, return_counts=True, axis=0)
    assert list(map(tuple, slates)) == list(itertools.permutations(range(4), 2))
    expected = np.array([math.prod(in_turn(scores, slate)) for slate in slates])
    np.testing.assert_allclose(logs.propensities[firsts].prod(axis=1), expected)
    assert stats.chisquare(counts, expected * len(logs)).pvalue > 0.001
    assert np.array_equal(collect_logs(world, 100_000, policy=policy).slates, logs.slates)
    assert policy.propensities([0, 0], [[1, 1], [4, 0]]).prod(axis=1).tolist() == [0, 0]
    assert not np.array_equal(policy.act(np.zeros(50)), policy.act(np.zeros(50)))


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        ([0, np.nan, 0], "NaN"),
        ([0, -np.inf, -np.inf], "got 1"),
        (np.zeros((7, 3)), "shape"),
        (1, "shape"),
    ],
)
def test_bad_scores_are_named(scores, message):
    with pytest.raises(ValueError, match=message):
        PlackettLuce(lambda _: scores, 2).act(np.zeros(4))


def test_any_policy_with_propensities_has_them_logged():
    class Coin(Policy):
        def act(self, observations):
            return np.random.default_rng(0).integers(2, size=(len(observations), 10))

        def propensities(self, observations, actions):
            return np.full(np.shape(actions), 0.5)

    for env_id in ("SlateSim-v0", "SlateSession-v0"):
        assert (collect_logs(make_world(env_id), 300, policy=Coin()).propensities == 0.5).all()


def test_the_random_agents_propensities_are_the_shares_of_its_logs():
    world = make_world("SlateSim-v0", n_items=3, slate_size=2)
    agent = agent_class("random")(Problem.from_world(world))
    assert (collect_logs(world, 9, policy=agent).propensities == 1 / 3).all()
    agent.fit(slate_env.Logs([[0, 1], [0, 1], [0, 2], [1, 1]], np.zeros((4, 2))))
    found = agent.propensities([0, 0, 0], [[0, 1], [1, 1], [2, 0]])
    np.testing.assert_allclose(found, [[3 / 4, 2 / 3], [1 / 4, 1], [0, 0]])


def test_a_world_that_never_ends_an_episode_is_stopped():
    class Endless(type(make_world("SlateSession-v0"))):
        def _step(self, states, slates, streams):
            return *super()._step(states, slates, streams)[:3], False, False

    with pytest.raises(ValueError, match="max_steps"):
        collect_logs(Endless(max_steps=3), 10)
