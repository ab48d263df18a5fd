"""Repeats are allowed only where they are usual in the logs and shown to pay."""

import numpy as np
import pytest

from slate_agents import Problem
from slate_env import Logs
from slate_env.numerics.counting import repeated


def traffic(users, seed, share=0.3, n=20_000):
    """This share of the slates shows its first item again in the last place."""
    rng = np.random.default_rng(seed)
    slates, appeal = np.argsort(rng.random((n, 30)))[:, :4], rng.beta(2, 8, 30)
    doubled = rng.random(n) < share
    if users == "pick either copy of a promoted item":
        slates[doubled, 0], appeal = 30, np.append(appeal, 0.9)
    slates[doubled, 3] = slates[doubled, 0]
    clicks = rng.random(slates.shape) < appeal[slates] * [1, 0.8, 0.7, 0.6]
    if users == "skip repeats":
        clicks &= ~repeated(slates)
    elif users == "have one click logged for both copies":
        clicks[doubled, 3] = clicks[doubled, 0]
    elif users.startswith("pick either copy"):
        clicks[doubled, 3] = clicks[doubled, 0] & (rng.random(doubled.sum()) < 0.4)
        clicks[doubled, 0] &= ~clicks[doubled, 3]
    return Logs(slates, clicks)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("users", "share", "rule"),
    [
        ("click each copy", 0.3, "allow"),
        ("click each copy", 0.005, "ignore"),
        ("click each copy", 0, "ignore"),
        ("skip repeats", 0.3, "ignore"),
        ("have one click logged for both copies", 0.3, "ignore"),
        ("pick either copy", 0.3, "ignore"),
        ("pick either copy of a promoted item", 0.3, "ignore"),
    ],
)
def test_the_rule_follows_the_logs(users, share, rule, seed):
    assert Problem.from_logs(traffic(users, seed, share)).repeats == rule
