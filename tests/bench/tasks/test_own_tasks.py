"""Users' worlds, tasks and tracks, from Python and from the command line."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import slate_bench
import slate_env
from slate_agents import Agent
from slate_bench import Task, compare, evaluate
from slate_bench.tasks.finding import find_task
from slate_bench.tracks import Offline
from slate_env.worlds.interaction import InteractionWorld

WORLDS = """
import gymnasium as gym, numpy as np
import slate_env
from slate_bench import Task
from slate_bench.tracks import Offline

APPEAL = 0.05

class Steps(slate_env.OneStepWorld):
    "Item i is clicked with probability i × appeal. It knows no optimum."
    def __init__(self, appeal=None, table=None):
        super().__init__(20, 10)
        self.appeal = np.load(table) if table else appeal or APPEAL
    def _click_probs(self, slates, users):
        return slates * self.appeal

class Tiring(slate_env.World):
    "Each of three steps pays the first item's number, less the step's."
    max_steps = 3
    def __init__(self, world_seed=0):
        super().__init__(20, 10)
    def observation_space(self):
        return gym.spaces.Box(0, 3, (1,))
    def start(self, streams):
        return np.zeros((len(streams), 1), np.float32)
    def observe(self, states):
        return states
    def _step(self, states, slates, streams):
        rewards = slates[:, 0] - states[:, 0].astype(float)
        return slates > 99, rewards, states + 1, False, states[:, 0] == 2

class Counted(Offline):
    def measures(self, agent, instance):
        return {"logged zeros": (instance.logs.slates == 0).sum()}

slate_env.register("Steps-v0", Steps)
MILD = Task("SlateSim-v0", budget=2000, arguments={"sigma": 0.1})
ZEROS = Task(Steps, 7, track=Counted(), logging_policy=lambda users: np.zeros((len(users), 10)))
"""
LEARNER = """
fit, num_envs = Agent.fit, 10
def learn(self, envs):
    envs.step(np.full((10, 10), 19))
"""


@pytest.fixture
def desk(desk):
    desk.write("worlds.py", WORLDS)
    return desk


def rows_of(desk):
    return json.loads(desk.here("report results --with-reference --format json").stdout)


def test_a_task_from_python_has_every_column_and_is_kept_apart_from_the_reference():
    mild = Task("SlateSim-v0", budget=2000, arguments={"sigma": 0.1})
    row = evaluate("oracle", mild, seeds=2)
    worlds = [slate_env.make_world("SlateSim-v0", sigma=0.1, world_seed=seed) for seed in (0, 1)]
    assert row.mean == row.optimum == pytest.approx(np.mean([w.optimum().rewards for w in worlds]))
    (record,) = json.loads(compare(row, format="json"))
    assert record == json.loads(json.dumps({name: getattr(row, name) for name in record}))
    assert row.task == "SlateSim-v0[sigma=0.1, budget=2000]"

    impostor = Task("SlateSim-v0", 2000, name="sim-100")
    assert "planner" not in compare(evaluate("random", impostor, 1))
    assert "planner" in compare(evaluate("random", Task("SlateSim-v0", 10_000), 1))


def test_tasks_that_differ_only_in_an_object_or_an_array_are_not_mixed():
    def softmax(scale):
        return slate_env.PlackettLuce(lambda _: scale * np.arange(100), 10)

    tasks = [Task("SlateSim-v0", 50, logging_policy=softmax(scale)) for scale in (0, 1)]
    tasks += [Task("SlateAssortment-v0", 50, {"prices": np.full(100, p)}) for p in (1, 2)]
    found = json.loads(compare(*(evaluate("random", task, 1) for task in tasks), format="json"))
    assert len({row["task"] for row in found}) == 4
    assert {row["agent"] for row in found} == {"random"}


def test_a_world_with_state_ranks_a_users_agent_by_its_return(desk):
    fitter, learner = desk.agent(), desk.agent(LEARNER, "Learner", "learner.py")
    for agent in (fitter, learner):
        desk(f"run --task worlds.py:Tiring --budget 60 --agent {agent} --agent random --seeds 2")
    rows = {(row["task"], row["agent"]): row for row in rows_of(desk)}
    assert rows["Tiring[budget=60]", "Mine"]["mean"] == 0 - 1 - 2
    assert rows["Tiring[budget=60, session]", "Learner"]["rank"] == 2
    assert rows["Tiring[budget=60, session]", "random"]["mean"] == pytest.approx(25.5, abs=0.6)
    assert "Learner" in desk.here("report results --format html").stdout


def test_a_world_with_no_optimum_is_ranked_online_by_its_reward(desk):
    learner = desk.agent(LEARNER)
    words = f"--agent {learner} --agent random --budget 20 --seeds 2"
    table = desk(f"run --task worlds.py:Steps-v0 {words}").stdout
    assert "online reward" in table and "regret" not in table
    mine, _ = rows_of(desk)
    assert (mine["agent"], mine["rank"], mine["optimum"]) == ("Mine", 1, None)
    assert mine["online_reward"] == pytest.approx((9.5 + 2.25) / 2)


def test_a_change_to_the_worlds_code_or_files_is_run_again(desk):
    words = f"run --task worlds.py:Steps --agent {desk.agent()} --budget 9 --seeds 1 --jobs 1"
    desk(words)
    assert "1 of 1 runs are already" in desk(words).stderr
    desk.write("worlds.py", WORLDS.replace("0.05", "float(open('appeal').read())"))
    for appeal in (0.01, 0.02):
        desk.write("appeal", str(appeal))
        desk(words)
        means = {row["task"]: row["mean"] for row in rows_of(desk)}
        assert means["Steps[budget=9]"] == pytest.approx(45 * appeal)
    assert len(means) == 3  # each earlier version keeps a table of its own
    desk.write("appeal", "0.03")
    assert "Mine" not in desk(words.replace("mine.py:Mine", "random")).stdout


def test_a_file_with_no_suffix_and_a_tracks_own_values_are_part_of_the_task(tmp_path):
    class Noisy(Offline):
        def __init__(self, level):
            self.level = level

    assert (
        len(
            {
                find_task(Task("SlateSim-v0", track=Noisy(x))).definition.details["level"]
                for x in (1, 2)
            }
        )
        == 2
    )
    task, hashes = Task("SlateResponse-v0", arguments={"model": str(tmp_path / "shop")}), set()
    for name in ("model-1", "model-1-context"):
        shutil.copy(Path(__file__).parents[2] / f"files/{name}.safetensors", tmp_path / "shop")
        hashes.add(find_task(task).definition.arguments["model"])
    assert len(hashes) == 2


def test_a_world_takes_its_bases_arguments_through_kwargs():
    class Fixed(InteractionWorld):
        def __init__(self, extra=1, **others):
            super().__init__(world_seed=3, **others)

    world = slate_bench.make_task(Task(Fixed, 9, {"sigma": 0.1}), seed=5).world
    assert (world.sigma, world.world_seed) == (0.1, 3)
    with pytest.raises(ValueError, match="no argument 'sigmaa'; it takes extra, n_items"):
        find_task(Task(Fixed, 9, {"sigmaa": 0.1}))


def test_an_agent_with_no_fit_or_a_measure_that_is_no_number_fails(desk):
    untrained = desk.agent("fit = Agent.fit")
    assert "defines no fit" in desk.run(f"--agent {untrained} --seeds 1", status=1).stdout
    desk.write("worlds.py", WORLDS.replace("(instance.logs.slates == 0).sum()", "np.nan"))
    desk("run --task worlds.py:ZEROS --agent random --seeds 1", status=1)
    assert "logged zeros is nan" in desk.here("report results").stdout


def test_a_track_of_ones_own_gets_its_column_and_reports_without_its_code(desk):
    desk("run --task worlds.py:ZEROS --agent random --seeds 1")
    (desk.folder / "worlds.py").unlink()
    (row,) = rows_of(desk)
    assert (row["task"], row["measures"], row["mean"]) == ("ZEROS", {"logged zeros": 70}, 0)
    assert "logged zeros" in desk.here("report results").stdout


def test_an_installed_package_declares_a_task_which_can_be_tuned(desk, monkeypatch):
    desk.write("site/lab.py", WORLDS)
    desk.write("site/lab-1.dist-info/METADATA", "Name: lab\nVersion: 1\n")
    desk.write("site/lab-1.dist-info/entry_points.txt", "[slate_bench.tasks]\nsteps = lab:Steps\n")
    monkeypatch.setenv("PYTHONPATH", str(desk.folder / "site"), prepend=os.pathsep)
    assert "lab:Steps" in desk("list").stdout
    words = "tune --task steps --budget 20000 --agent position-table --trials 2 --seeds 1"
    assert json.loads(desk(words).stdout)["score"] == pytest.approx(9.5, abs=0.3)


def test_changed_tasks_are_named_by_what_differs(desk):
    words = "--agent random --seeds 1 --jobs 1"
    desk(f"run --task sim-100 --world sigma=0.1 --world repeats=ignore --budget 200 {words}")
    desk(f"run --task worlds.py:MILD --task SlateSimPersonal-v0 --world n_items=30 {words}")
    assert [row["task"] for row in rows_of(desk)] == [
        "MILD[n_items=30]",
        "SlateSimPersonal-v0[n_items=30]",
        "sim-100[sigma=0.1, repeats=ignore, budget=200]",
    ]


def test_a_world_of_requests_is_scored_against_its_oracle():
    class Pairs(slate_env.RequestWorld):
        def __init__(self):
            super().__init__(10, 1)

        def _requests(self, streams):
            return {"candidates": slate_env.streams.integers(streams, 5, 2) + np.array([0, 5])}

        def _click_probs(self, slates, requests):
            return slates / 10

        def best_slates(self, observations):
            return np.ones((len(observations["candidates"]), 1), int)

    class First(Agent):
        def act(self, observations):
            return np.zeros((len(observations["candidates"]), 1), int)

    row = evaluate(First, Task(Pairs, 100, track="online"), seeds=1)
    assert (row.mean, row.optimum) == pytest.approx((0.2, 0.7), abs=0.005)
    assert row.cumulative_regret == pytest.approx(50, abs=0.5)
    assert evaluate("oracle", Pairs, 1).normalised == 1
    assert slate_bench.make_task(Pairs).logs.actions.max() == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--task sim-100 --world sigmaa=1", "'sigmaa'; it takes n_items, slate_size"),
        ("--task sim-100 --world sigma=-1", "sigma must be a finite number of 0 or more"),
        ("--task sim-100 --world sigma", "--world takes NAME=VALUE"),
        ("--task sim-100 --track ofline", "track must be one of 'offline', "),
        ("--task sim-100 --track session", "needs users who change"),
        ("--task sim-100 --budget 0", "budget must be a whole number"),
        ("--task sim-100-biased --track online", "a logging policy needs logs"),
        ("--task worlds.py", "--task worlds.py:MyWorld"),
        ("--task worlds.py:Step", "defines no Step"),
        ("--task worlds.py:APPEAL", "must be a slate_bench.Task or a World class"),
        ("--task worlds.py:Steps --world appeal=0.5", "probability must be from 0 to 1"),
        ("--task worlds.py:Steps --task other/worlds.py:Steps", "two different tasks are both"),
        ("--task CartPole-v1", "is not the id of a world"),
        ("--task worlds.py:Steps --agent oracle", "has no oracle"),
        ("--task worlds.py:Tiring --agent planner", "on the session-offline track"),
    ],
)
def test_a_mistake_is_refused_by_name(desk, words, message):
    desk.write("other/worlds.py", WORLDS.replace("0.05", "0.04"))
    (line,) = desk.here(f"run {words} --jobs 1", status=2).stderr.splitlines()
    assert message in line


def test_a_fault_in_a_users_world_shows_its_traceback(desk):
    desk.write("worlds.py", WORLDS.replace("APPEAL = 0.05", "APPEAL = int('x')"))
    error = desk.here("run --task worlds.py:Steps", status=1).stderr
    assert 'worlds.py", line' in error and "slate_bench" not in error
