import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import slate_bench
from slate_agents import Agent
from slate_bench.entries.entry import find_entry

EXAMPLE = Path(__file__).parents[3] / "examples" / "most_clicked.py"
SHIFTED = """
@dataclasses.dataclass(frozen=True)
class Settings:
    first: int = 0
    layers: tuple[int, ...] = (4, 4)
    clip: float = float("inf")
    note: str = "a"

def act(self, observations):
    return np.tile(self.settings.first + np.arange(10), (len(observations), 1))
"""


def value_of(first, seed=0):
    world = slate_bench.make_task("sim-100-scarce", seed).world
    return pytest.approx(world.expected_reward([first + np.arange(10)])[0])


def test_the_example_is_ranked_among_the_reference_on_the_same_seeds(desk):
    shutil.copy(EXAMPLE, desk.folder)
    for decoy in ("agents/__init__.py", "benchmarks/__init__.py", "random.py"):
        desk.write(decoy, "raise SystemExit('the user has their own')")
    table = desk.run("--agent most_clicked.py:MostClicked --seeds 3").stdout
    assert "MostClicked" in table and "list-cvae" in table

    rows = desk.report("results --with-reference")
    assert list(desk.report()) == ["MostClicked"]
    assert {(row["task"], row["runs"]) for row in rows.values()} == {("sim-100-scarce", 3)}
    assert rows["MostClicked"]["rank"] < rows["random"]["rank"]
    for seed, score in rows["MostClicked"]["scores"].items():
        task = slate_bench.make_task("sim-100-scarce", int(seed))
        clicks = np.bincount(task.logs.slates[task.logs.clicks], minlength=100)
        assert score == pytest.approx(task.world.expected_reward([np.argsort(-clicks)[:10]])[0])
    machine = json.loads(desk.stored()[0].read_text())["machine"]
    assert machine.keys() >= {"cpu", "slate-env", "numpy"}


@pytest.mark.parametrize("spec", ["agents/mine.py:Mine", "agents.mine:Mine"])
@pytest.mark.parametrize("is_package", [True, False])
def test_an_agent_in_the_users_package_is_rerun_when_its_helper_changes(desk, spec, is_package):
    body = """
    def act(self, observations):
        from agents.parts.first import FIRST
        return np.tile(FIRST + np.arange(10), (len(observations), 1))
    """
    desk.agent(body, file="agents/mine.py")
    if is_package:
        desk.write("agents/__init__.py", "")
    for first in (1, 2):
        desk.write("agents/parts/first.py", f"FIRST = {first}")
        desk.run(f"--agent {spec} --seeds 1")
    assert desk.report()["Mine"]["mean"] == value_of(2)


def test_an_installed_package_declares_an_agent(desk, monkeypatch):
    desk.agent(file="site/lab/core.py")
    desk.write("site/lab/__init__.py", "from .core import Mine")
    desk.write("site/lab-1.dist-info/METADATA", "Name: lab\nVersion: 1\n")
    desk.write(
        "site/lab-1.dist-info/entry_points.txt", "[slate_bench.agents]\nlab-one = lab:Mine\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(desk.folder / "site"), prepend=os.pathsep)
    assert "lab-one" in desk("list").stdout
    desk.run("--agent lab-one --seeds 1")
    assert desk.report()["lab-one"]["mean"] == value_of(0)


def test_settings_come_from_the_command_line_a_file_and_python(desk, monkeypatch):
    spec = desk.agent(SHIFTED)
    desk.write("mine.json", '{"first": 7}')
    desk.run(f"--agent {spec} --seeds 1 --set first=3 --set layers=1,2 --set note=5")
    desk.run(f"--agent {spec} --seeds 1 --settings mine.json")
    rows = desk.report()
    typed = rows["Mine[first=3, layers=[1, 2], note=5]"]
    assert (typed["mean"], typed["settings"]["note"]) == (value_of(3), "5")
    assert rows["Mine[first=7]"]["mean"] == value_of(7)
    monkeypatch.chdir(desk.folder)
    assert slate_bench.evaluate(spec, "sim-100-scarce", [4], {"first": 9}).mean == value_of(9, 4)


def test_global_generators_are_seeded_so_every_way_of_running_agrees(desk, monkeypatch):
    body = """
    drawn_on_import = np.random.rand()

    def act(self, observations):
        import random, torch
        print("chatter")
        shape = len(observations), 10
        drawn = np.random.randint(30, size=shape) + torch.randint(30, shape).numpy()
        drawn += random.randrange(5) + int(5 * self.drawn_on_import)
        return drawn + self.rng.integers(30, size=shape)
    """
    spec = desk.agent(body)
    assert "chatter" not in desk.run(f"--agent {spec} --seeds 3 --jobs 1").stdout
    monkeypatch.chdir(desk.folder)
    before = np.random.get_state()  # noqa: NPY002
    here = slate_bench.evaluate(spec, "sim-100-scarce", seeds=[2, 1])
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002
    assert here.scores == {seed: desk.report()["Mine"]["scores"][str(seed)] for seed in (1, 2)}


def test_one_agent_cannot_disturb_the_next(desk):
    vandal = desk.agent(
        "def fit(self, logs):\n    np.tile = None\n    self.act = lambda o: np.zeros((len(o), 10))",
        "Vandal",
        "vandal.py",
    )
    desk.run(f"--agent {vandal} --agent {desk.agent()} --seeds 1 --jobs 1")
    assert desk.report()["Mine"]["mean"] == value_of(0)


def test_evaluate_gives_a_class_the_logs_and_never_the_world():
    seen = []

    class Spy(Agent):
        def fit(self, logs):
            seen.append((logs, vars(self.problem)))

        def act(self, observations):
            return np.tile(np.arange(10), (len(observations), 1))

    row = slate_bench.evaluate(Spy, "sim-100-scarce", seeds=2)
    assert (row.runs, row.scores[1]) == (2, value_of(0, seed=1))
    assert np.array_equal(seen[1][0].clicks, slate_bench.make_task("sim-100-scarce", 1).logs.clicks)
    assert seen[0][1] == seen[1][1]  # nothing in the problem tells the seeds apart
    assert all(name in slate_bench.compare(row, row) for name in ("Spy #2", "position-table"))


def test_a_fingerprint_follows_the_code_and_not_the_folder(desk, monkeypatch):
    monkeypatch.chdir(desk.folder)
    here, there = desk.agent(file="a/random.py"), desk.agent(file="b c/é/random.py")
    (desk.folder / "numpy").mkdir()  # a mere folder does not hide the library
    assert find_entry(here).code == find_entry(there).code != find_entry(desk.agent("x = 1")).code
    with find_entry(there).loaded() as cls:
        assert cls.__name__ == "Mine"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (
            "run --agent nope",
            "unknown agent 'nope': give FILE.py:Class, module:Class or one of random",
        ),
        ("run --task nope", "task must be one of 'sim-100', "),
        ("run nope", "suite must be one of 'quick'"),
        ("run --agent gone.py:A", "gone.py does not exist"),
        ("run --agent gone:A", "no module named 'gone'"),
        ("run --agent mine.py:Other", "mine.py defines no Other"),
        ("run --agent mine.py:np", "must be a subclass of slate_agents.Agent"),
        (
            "run --agent mine.py:Mine --set frist=1",
            "unknown setting 'frist': Mine has first, layers",
        ),
        ("run --agent mine.py:Mine --set first=x", "Expected `int`, got `str` - at `$.first`"),
        ("run --agent mine.py:Mine --settings mine.py", "mine.py is not JSON"),
        ("run --agent random --out mine.py", "mine.py"),
        ("run --agent random --device nope", "the device 'nope' cannot be used"),
        ("run --set first", "NAME=VALUE, got 'first'"),
        ("run --seeds 0", "--seeds must be a whole number from 1"),
        ("run --seeds many", "--seeds"),
        ("run --jobs 0", "jobs must be a whole number from 1"),
        ("tune --task sim-100 --agent mine.py:Mine", "nothing to tune"),
        ("report nowhere", "nowhere is not a folder"),
        ("report .", "holds no results"),
        ("report --format pdf", "pdf"),
        ("run --agent mine.py", "--agent mine.py:MyAgent"),
    ],
)
def test_a_mistake_ends_in_one_line(desk, words, message):
    desk.agent(SHIFTED)
    done = desk(words, status=2)
    (line,) = done.stderr.splitlines()
    assert message in line
    assert not done.stdout


def test_an_error_while_importing_an_agent_shows_its_traceback(desk):
    error = desk.run(f"--agent {desk.agent('width = 1 / 0')}", status=1).stderr
    assert 'mine.py", line' in error and "ZeroDivisionError" in error
    assert "slate_bench" not in error
