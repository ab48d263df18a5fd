import json

import gymnasium as gym
import numpy as np
import pytest

import slate_bench
from slate_agents import Agent, Problem
from slate_agents.planner.recommending import recommend
from slate_bench.tasks.task import Task
from slate_env import collect_logs
from slate_env.fitting.world import fit_world

SIZE = {"n_items": 20, "slate_size": 2, "max_steps": 25, "fatigue": 0.045}
TASK = Task("SlateSession-v0", 640, SIZE, "session")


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
    one_step = Task("SlateSim-v0", 64, {"n_items": 3}, "online", scored_slates=100)
    few = Task("SlateSession-v0", 64, SIZE, "session", scored_slates=100)
    plain, session = (slate_bench.evaluate("ppo", task, seeds=1) for task in (one_step, few))
    assert (plain.agent, session.agent, plain.run.settings["discount"]) == ("ppo", "ppo", 0)
    assert session.run.settings["discount"] > 0.5
    assert slate_bench.evaluate("ppo", few, 1, {"discount": 0}).agent == "ppo[discount=0.0]"


def test_scoring_a_learning_curve_leaves_an_agents_memory_and_reset_starts_anew():
    class Learner(Rotation):
        num_envs = 100

        def learn(self, envs):
            seen, _ = envs.reset()
            self.reset(np.ones(100, bool))
            for step in range(1, 4):
                seen = envs.step(self.act(seen))[0]
                self.progress(step, 3)
                assert (self.steps == step).all()
            assert seen[:, -1].min() < 1 == envs.reset()[0][:, -1].min()

    assert len(slate_bench.evaluate(Learner, TASK, seeds=1).by_seed[0].curve["score"]) == 3


def test_the_oracle_sees_the_state_where_agents_do_not():
    task = Task("SlateSession-v0", 9, SIZE | {"observe": "clicks"}, "session", scored_slates=500)
    scores = slate_bench.evaluate("oracle", task, seeds=1).by_seed[0]
    assert scores.score == scores.myopic


def test_logs_of_episodes_stay_what_they_are():
    logs = collect_logs(slate_bench.make_task(TASK).world, 1000)
    assert Problem.from_logs(logs).observations(logs.observations[:2]).shape == (2, 17)
    assert np.array_equal(Problem(99, 2).conform(logs).terminated, logs.terminated)
    for model_of in (recommend, fit_world):
        with pytest.raises(ValueError, match="logs of episodes"):
            model_of(logs)
