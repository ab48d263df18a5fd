import json

import numpy as np
import pytest
from PIL import Image

import slate_bench
from slate_bench.reporting.figures import sweep_plot
from slate_bench.reporting.leaderboard import build
from slate_bench.reporting.sweeps import sweeps_of
from slate_env import make_world

SHIFTED = """
@dataclasses.dataclass(frozen=True)
class Settings:
    first: int = 0
    mu: float = 0.0

def act(self, observations):
    return np.tile(self.settings.first + np.arange(10), (len(observations), 1))
"""


def value_of(first=0, seeds=2, **arguments):
    worlds = [make_world("SlateSim-v0", world_seed=seed, **arguments) for seed in range(seeds)]
    return np.mean([world.expected_reward([first + np.arange(10)]) for world in worlds])


def test_a_sweep_of_the_world_ends_in_a_table_and_a_plot(desk):
    words = f"--agent {desk.agent()} --agent random --seeds 2 --sweep sigma=0.1,0.25,0.5"
    heading, _, mine, random = desk.run(words).stdout.splitlines()[-4:]
    assert heading.split() == ["agent", "sigma=0.1", "sigma=0.25", "sigma=0.5"]
    assert f"{value_of(sigma=0.25):.2f}" in mine and "random" in random
    with Image.open(desk.folder / "results/figures/sweep-sigma-sim-100-scarce.png") as picture:
        assert picture.entropy() > 1
    rows = json.loads(desk.here("report results --format json").stdout)
    means = {row["sweep"]["sigma"]: row["mean"] for row in rows if row["agent"] == "Mine"}
    assert means == pytest.approx({sigma: value_of(sigma=sigma) for sigma in (0.1, 0.25, 0.5)})
    assert "Sweep of sigma" in desk.here("report results --format html").stdout
    assert "12 of 12 runs are already" in desk.run(words).stderr


def test_a_grid_of_a_setting_and_the_budget_takes_in_earlier_runs(desk):
    options = f"--agent {desk.agent(SHIFTED)} --agent random --seeds 2"
    desk.run(options)
    done = desk.run(f"{options} --sweep first=0,30 --sweep budget=50,10000")
    assert "4 of 12 runs are already" in done.stderr
    rows = json.loads(desk.here("report results --format json").stdout)
    found = {(r["sweep"].get("first"), r["sweep"]["budget"]): r["mean"] for r in rows}
    assert len(found) == 6
    assert found[30, 50] == found[30, 10_000] == pytest.approx(value_of(30))
    assert desk.here("report results").stdout.count("Sweep of") == 3


def test_a_sweep_takes_tuples_and_leaves_out_the_points_of_older_code(desk):
    body = SHIFTED.replace("first: int = 0", "first: tuple[int, ...] = (0,)")
    words = "--budget 9 --seeds 1 --sweep first=(1,1),(2,2)"
    desk.run(f"--agent {desk.agent(body.replace('.first', '.first[0]'))} {words},(3,3)")
    edited = desk.agent(body.replace(".first", ".first[0] + 1"))
    for table in (desk.run(f"--agent {edited} {words}"), desk.here("report results")):
        heading, _, row = table.stdout.splitlines()[-3:]
        assert heading.split("first=")[1:] == ["[1, 1]  ", "[2, 2]"]
        assert row.split() == ["Mine", *(f"{value_of(first, 1):.2f}" for first in (2, 3))]


def test_from_python_the_plot_has_each_mean_and_its_band():
    task = slate_bench.Task("SlateSim-v0", 100, {"n_items": 4, "slate_size": 2})
    rows = slate_bench.sweep("oracle", task, {"mu": [1.2, 0.5]}, seeds=3)
    assert [row.sweep for row in rows] == [{"mu": 1.2}, {"mu": 0.5}]
    (sweep,) = sweeps_of(build([result for row in rows for result in row.results]))
    (axes,) = sweep_plot(sweep).axes
    assert axes.lines[0].get_xydata().tolist() == [[0.5, rows[1].mean], [1.2, rows[0].mean]]
    corners = axes.collections[0].get_paths()[0].vertices[:, 1]
    assert set(corners) == {end for row in rows for end in (row.ci_low, row.ci_high)}
    assert "mu=0.5" in slate_bench.compare(*rows).splitlines()[-3]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--sweep sigmaa=1,2", "cannot sweep 'sigmaa': give budget, an argument of the world (n_"),
        ("--sweep mu=1,2", "sweep world.mu or agent.mu"),
        ("--sweep sigma=1,", "has an empty value"),
        ("--sweep sigma=1,-1", "sigma must be"),
        ("--sweep first=1,x", "Expected `int`"),
        ("--sweep world.sigma=1,2 --world sigma=3", "both swept and fixed"),
        ("--sweep budget=1,2 --budget 3", "both swept and fixed"),
    ],
)
def test_a_mistake_is_refused_before_any_run(desk, words, message):
    (line,) = desk.run(f"--agent {desk.agent(SHIFTED)} {words}", status=2).stderr.splitlines()
    assert message in line
    assert not desk.stored()
