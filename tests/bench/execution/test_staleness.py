"""A stored score is reused only while the agent would still get it."""

import json
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from safetensors.numpy import save_file

import slate_agents
import slate_bench
import slate_env

READS = """
def fit(self, logs):
    import polars, safetensors.numpy
    self.first = int(safetensors.numpy.load_file("x.safetensors")["x"][0])
    self.first += polars.read_parquet("x.parquet")["x"][0]
    self.first += 10 * os.path.exists("new") + 20 * (not os.path.exists("old"))

def act(self, observations):
    return np.tile(self.first + np.arange(10), (len(observations), 1))
"""
# Each run gives another slate. From its fourth run on, it waits for as long as "hold" exists.
UNSEEDED = """
def fit(self, logs):
    with open("calls", "a") as calls:
        calls.write("x")
    while os.path.exists("hold") and os.path.getsize("calls") > 3:
        time.sleep(0.02)
    self.first = os.path.getsize("calls") % 90

def act(self, observations):
    return np.tile(self.first + np.arange(10), (len(observations), 1))
"""


def values_of(first, seeds):
    worlds = [slate_env.make_world("SlateSim-v0", world_seed=seed) for seed in seeds]
    return pytest.approx([world.expected_reward([first + np.arange(10)])[0] for world in worlds])


def scores(desk):
    return list(desk.report()["Mine"]["scores"].values())


def write_inputs(desk, tensor, cell):
    save_file({"x": np.array([tensor])}, desk.folder / "x.safetensors")
    pl.DataFrame({"x": [cell]}).write_parquet(desk.folder / "x.parquet")


def test_a_file_that_native_code_reads_or_that_comes_or_goes_changes_the_scores(desk):
    write_inputs(desk, 0, 0)
    desk.write("old", "")
    options = f"--agent {desk.agent(READS)} --jobs 1 --seeds 2"
    desk.run(options)
    for change, first in [
        (lambda: write_inputs(desk, 1, 0), 1),
        (lambda: write_inputs(desk, 1, 2), 3),
        ((desk.folder / "new").touch, 13),
        ((desk.folder / "old").unlink, 33),
    ]:
        change()
        desk.run(options)
        assert scores(desk) == values_of(first, (0, 1))
    assert len(list(desk.folder.rglob("seed-0.outdated-*"))) == 4

    write_inputs(desk, 0, 0)
    desk.run(f"{options} --first-seed 2")  # new seeds do not join outdated ones either
    assert scores(desk) == values_of(30, (2, 3))


def test_a_study_starts_anew_when_a_file_of_its_agent_changes(desk):
    settings = "@dataclasses.dataclass(frozen=True)\nclass Settings:\n    x: int = tunable(1, 1, 9)"
    words = f"tune --task sim-100-scarce --agent {desk.agent(READS + settings)} --trials 1"
    for first in (0, 5):
        write_inputs(desk, first, 0)
        best = json.loads(desk(f"{words} --seeds 1 --jobs 1").stdout)
        assert [best["score"]] == values_of(20 + first, [1000])


def test_an_agent_that_is_not_deterministic_resumes_and_is_otherwise_run_again(desk):
    options = f"--agent {desk.agent(UNSEEDED)} --seeds 5 --jobs 1"
    desk.write("hold", "")
    with desk.start(f"run --task sim-100-scarce {options}") as command:
        desk.wait_until(lambda: len(desk.stored()) == 3)
        command.send_signal(signal.SIGKILL)
        command.communicate(timeout=60)
    before = scores(desk)
    (desk.folder / "hold").unlink()
    desk.run(options)
    after = scores(desk)
    assert (len(after), after[:3]) == (5, before)

    desk.run(options)
    assert not set(after) & set(scores(desk))


def test_numbas_files_are_no_input(desk, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(desk.folder / "numba"))
    options = f"--agent {desk.agent()} --seeds 3 --jobs 1"
    desk.run(options)
    shutil.rmtree(desk.folder / "numba")
    assert not any(json.loads(path.read_text()).get("reads") for path in desk.stored())
    assert scores(desk) == values_of(0, range(3))


@pytest.mark.parametrize(
    "edited", ["slate_env/**/best_set.py", "slate_agents/**/position_table.py"]
)
def test_an_edit_anywhere_in_the_library_is_a_new_version(desk, monkeypatch, edited):
    for package in (slate_env, slate_agents, slate_bench):
        shutil.copytree(Path(package.__file__).parent, desk.folder / "lib" / package.__name__)
    monkeypatch.setenv("PYTHONPATH", str(desk.folder / "lib"), prepend=os.pathsep)
    desk.write(
        "mine.py",
        "import slate_agents\nclass Mine(slate_agents.agent_class('position-table')): pass",
    )
    options = "--agent mine.py:Mine --agent random --seeds 1 --jobs 1"
    desk.run(options)
    with next((desk.folder / "lib").glob(edited)).open("a") as file:
        file.write("EDITED = True\n")
    assert "already in" not in desk.run(options).stderr
