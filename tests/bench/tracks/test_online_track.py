import contextlib
import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest

import slate_bench
from slate_agents import Agent
from slate_bench.errors import AgentError
from slate_bench.tasks.task import Task
from slate_env import collect_logs, make_world
from slate_env.bridges import BoxDecoder, VectorBoxAction, VectorOnePickPerStep
from slate_env.fitting.world import fit_world

TASK = Task("SlateSimPersonal-v0", 1000, {"n_items": 9, "slate_size": 2}, "online")
WORLD = slate_bench.make_task(TASK, 0).world


class Wanderer(Agent):
    """It would go on for ever, swallows errors, and asks for other users."""

    num_envs = 7
    steps = 10**6

    def learn(self, envs):
        type(self).seen = seen = []
        assert not hasattr(envs.unwrapped, "world")
        for _ in range(self.steps):
            users, _ = envs.reset(seed=0)
            slates = self.rng.integers(9, size=(envs.num_envs, 2))
            with contextlib.suppress(Exception):
                envs.step(slates)
                seen.append((slates.copy(), users, envs.remaining))
                slates[:] = 0

    def act(self, observations):
        return np.tile([1, 2], (len(observations), 1))


@pytest.mark.parametrize(("steps", "taken"), [(10**6, 142), (3, 3)])
def test_an_agent_is_stopped_at_its_budget_and_pays_for_what_it_leaves(steps, taken, monkeypatch):
    monkeypatch.setattr(Wanderer, "steps", steps)
    row = slate_bench.evaluate(Wanderer, TASK, seeds=1)
    assert (len(Wanderer.seen), Wanderer.seen[-1][2]) == (taken, 1000 - 7 * taken)
    assert len({tuple(users) for _, users, _ in Wanderer.seen}) == taken
    best, scores = WORLD.optimum().rewards, row.by_seed[0]
    regrets = [
        best[u] - WORLD.expected_reward([s], u)[0]
        for slates, users, _ in Wanderer.seen
        for s, u in zip(slates, users, strict=True)
    ]
    regrets += [scores.optimum - scores.score] * (1000 - 7 * taken)
    marks = np.array(scores.regret["interactions"], int)
    np.testing.assert_allclose(scores.regret["regret"], np.cumsum(regrets)[marks - 1], atol=1e-3)
    assert row.cumulative_regret == pytest.approx(sum(regrets))


def test_a_width_past_the_budget_is_refused(monkeypatch):
    monkeypatch.setattr(Wanderer, "num_envs", 1001)
    with pytest.raises(AgentError, match="num_envs must be a whole number from 1 to 1,000"):
        slate_bench.evaluate(Wanderer, TASK, seeds=1)


def test_regret_ranks_and_not_the_final_score():
    def agent(during, after):
        class Switcher(Agent):
            num_envs = 100

            def learn(self, envs):
                while True:
                    envs.step(during[envs.reset()[0]])

            def act(self, observations):
                return after[observations]

        return Switcher

    good, bad = WORLD.optimum().slates, np.zeros((50, 2), int)
    late, early = (
        slate_bench.evaluate(agent(*pair), TASK, 1) for pair in ((bad, good), (good, bad))
    )
    first, second = json.loads(slate_bench.compare(late, early, format="json"))
    assert (first["cumulative_regret"], first["normalised"]) == (0, 1)
    assert first["mean"] < second["mean"]
    assert first["lead"] == pytest.approx(second["cumulative_regret"])


def test_an_agent_runs_on_its_own_track(desk):
    learner = desk.agent(
        "fit, num_envs = Agent.fit, 50\ndef learn(self, e): e.step(e.action_space.sample())"
    )
    table = desk(f"run --agent {learner} --seeds 1 --jobs 1").stdout
    rows = json.loads(desk.here("report results --format json").stdout)
    assert [row["task"] for row in rows] == ["sim-100-online", "sim-1000-online", "personal-online"]
    assert "cumulative regret" in table
    assert "Cumulative regret" in desk.here("report results --format html").stdout
    for words in (f"--task sim-100 --agent {learner}", "--task sim-100-online --agent mnl-ucb"):
        (line,) = desk(f"run {words} --jobs 1", status=2).stderr.splitlines()
        assert "track, and" in line


def test_a_bridge_in_the_harness_decodes_as_outside_it_and_its_samples_repeat():
    task = Task("SlateAssortment-v0", 40, {"slate_size": 4}, "assortment")
    world, ones = slate_bench.make_task(task, 0).world, np.ones((10, 32))

    class Sampler(Agent):
        @dataclasses.dataclass(frozen=True)
        class Settings:
            num_envs: int = 10

        def learn(self, envs):
            for each in (envs, VectorOnePickPerStep(envs), boxed := VectorBoxAction(envs)):
                each.reset()
                each.step(each.action_space.sample())
            assert np.array_equal(boxed.actions(ones), BoxDecoder(world)(ones))

        def act(self, observations):
            return np.tile(self.problem.action_space.sample(), (len(observations), 1))

    first, second = (slate_bench.evaluate(Sampler, task, 1).by_seed[0] for _ in range(2))
    assert first.regret == second.regret


def test_the_oracle_has_no_regret_where_only_a_sample_of_users_is_searched(tmp_path):
    world = make_world("SlateSimPersonal-v0", n_items=4, slate_size=2, n_users=300)
    fit_world(collect_logs(world, 20_000), exploit_check=False, steps=2).model.save(
        path := tmp_path / "many.safetensors"
    )
    row = slate_bench.evaluate("oracle", slate_bench.fitted_task(path, online=True), seeds=1)
    assert row.cumulative_regret == pytest.approx(0, abs=1e-3)


def test_an_agents_refusal_of_a_size_is_one_line(desk):
    model = Path(__file__).parents[2] / "files/model-1.safetensors"
    words = f"run --task {model} --n-items 60000 --online --agent ppo --seeds 1 --jobs 1"
    done = desk.here(words, status=1)
    assert "600,000 here, and its limit is 500,000. Use wolpertinger" in done.stdout
    assert "Traceback" not in done.stderr
