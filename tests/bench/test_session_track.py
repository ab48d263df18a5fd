import json

import gymnasium as gym
import numpy as np
import pytest

import slate_bench
from slate_agents import Agent
from slate_bench.tasks import NamedTask, Task

SIZE = {"n_items": 20, "slate_size": 2, "max_steps": 25, "fatigue": 0.045}
TASK = NamedTask("short", Task("SlateSession-v0", 640, SIZE, "session"))


class Rotation(Agent):
    """It remembers how far each row's episode is."""

    def reset(self, mask):
        self.steps = np.zeros(len(mask), int) if mask.all() else np.where(mask, 0, self.steps)

    def act(self, observations):
        self.steps += 1
        return (self.steps[:, None] + [0, 7]) % 20


def test_the_score_is_the_mean_return_of_plain_episodes():
    env, returns = gym.make("SlateSession-v0", **SIZE), np.zeros(1500)
    for episode in range(len(returns)):
        env.reset(seed=episode)
        for step in range(1, 26):
            _, reward, terminated, truncated, _ = env.step([step % 20, (step + 7) % 20])
            returns[episode] += reward
            if terminated or truncated:
                break
    row = slate_bench.evaluate(Rotation, TASK, seeds=1)
    assert row.mean == pytest.approx(returns.mean(), abs=4 * returns.std() / len(returns) ** 0.5)


def test_the_board_stands_between_random_and_the_myopic_oracle_and_says_so():
    rows = [slate_bench.evaluate(name, TASK, seeds=2) for name in ("oracle", "random")]
    oracle, random = json.loads(slate_bench.compare(*rows, format="json"))
    assert (oracle["optimum"], oracle["cumulative_regret"]) == (None, None)
    assert (oracle["mean"], oracle["normalised"]) == (random["myopic"], 1)
    assert random["normalised"] == pytest.approx(0, abs=0.03)
    for format_name in ("table", "html"):
        assert "The optimum is unknown" in slate_bench.compare(*rows, format=format_name)


def test_an_agent_has_its_own_defaults_in_sessions():
    one_step = NamedTask("one", Task("SlateSim-v0", 64, {"n_items": 3}, "online", 100))
    few = NamedTask("few", Task("SlateSession-v0", 64, SIZE, "session", 100))
    plain, session = (slate_bench.evaluate("ppo", task, seeds=1) for task in (one_step, few))
    assert (plain.agent, session.agent, plain.run.settings["discount"]) == ("ppo", "ppo", 0)
    assert session.run.settings["discount"] > 0.5
    assert slate_bench.evaluate("ppo", few, 1, {"discount": 0}).agent == "ppo[discount=0.0]"
