"""The shipped reference results, and the check of results that others send."""

import json
import os

import pytest
from llvmlite.binding import get_host_cpu_name

import slate_bench
from slate_agents import agent_class
from slate_agents.settings import plain
from slate_bench.execution.machine import describe_machine
from slate_bench.reference import reference_results, ship
from slate_bench.reporting.leaderboard import build
from slate_bench.tasks import TASKS
from slate_bench.tasks.finding import reference_definitions
from slate_bench.tasks.suites import SUITES

SUITE = SUITES["offline"][0]
EXACT = ["random", "oracle", "position-table"]


@pytest.fixture(scope="module")
def shipped():
    boards = build(reference_results()).boards
    return {(board.task, row.agent): row for board in boards for row in board.rows}


def test_the_reference_is_whole_and_made_with_todays_tasks_and_defaults(shipped):
    parts = SUITES["reference"]
    seeds = {(task, agent): p.seeds for p in parts for task in p.tasks for agent in p.agents}
    assert shipped.keys() == seeds.keys()
    for (task, agent), row in shipped.items():
        assert list(row.scores) == list(range(seeds[task, agent]))
        assert (row.run.definition, row.run.settings) == (
            reference_definitions()[task],
            plain(agent_class(agent).settings_class(TASKS[task].on_track().sessions)()),
        )


@pytest.mark.parametrize("agent", EXACT)
def test_a_rerun_agrees_with_the_reference(shipped, agent):
    for task in ("sim-100-scarce", "personal"):
        again = slate_bench.evaluate(agent, task, seeds=[7])
        assert again.mean == pytest.approx(shipped[task, agent].scores[7], abs=1e-9)


@pytest.mark.parametrize("agent", [name for name in SUITE.agents if name not in EXACT])
def test_a_neural_agents_rerun_agrees_on_the_same_kind_of_machine(shipped, agent):
    first = shipped["sim-100-scarce", agent].results[0]
    processor = os.environ.get("NUMBA_CPU_NAME") or get_host_cpu_name()
    if (processor, describe_machine()["torch"]) != ("znver3", first.machine["torch"]):
        pytest.skip("needs the reference results' arithmetic: see docs/submitting.md")
    again = slate_bench.evaluate(agent, "sim-100-scarce", seeds=1).by_seed[0]
    assert (again.score, again.curve) == (first.scores.score, first.scores.curve)


@pytest.mark.parametrize(
    ("agent", "task"),
    [("planner", "sim-1000-online"), ("mnl-ucb", "assortment"), ("oracle", "session")],
)
def test_an_online_rerun_agrees_with_the_reference(shipped, agent, task):
    again = slate_bench.evaluate(agent, task, seeds=[3]).by_seed[3]
    assert again.objective == pytest.approx(shipped[task, agent].by_seed[3].objective, rel=1e-9)


def test_report_without_a_folder_prints_the_reference(desk, shipped):
    rows = json.loads(desk("report --format json").stdout)
    assert {(r["task"], r["agent"]): r["mean"] for r in rows} == {
        k: v.mean for k, v in shipped.items()
    }


def test_shipping_replaces_whole_rows_and_keeps_the_others(made_up, tmp_path):
    ship(made_up("random", [1] * 20) + made_up("random", [2] * 20, "personal"), tmp_path)
    ship(made_up("random", [3] * 20), tmp_path)
    for results in (made_up("random", [4] * 19), made_up("random[x=1]", [4] * 20)):
        with pytest.raises(ValueError, match="random"):
            ship(results, tmp_path)
    assert [r.scores.score for r in reference_results(tmp_path)] == [2] * 20 + [3] * 20


def test_check_passes_an_honest_submission_and_nothing_else(desk):
    options = f"--agent {desk.agent(file='entry/my-agent.py')} --out entry"
    desk.run(f"{options} --seeds 19")
    assert "missing or failed: 19" in desk.here("check entry", status=1).stdout
    desk.run(f"{options} --seeds 20")
    assert desk("check entry").stdout.startswith("ok   Mine on sim-100-scarce: seed")

    (path,) = desk.folder.rglob("seed-3.json")
    result = json.loads(path.read_text())
    result["scores"]["score"] = 9.99
    path.write_text(json.dumps(result))
    assert "and 9.990000 was submitted" in desk.here("check entry --seed 3", status=1).stdout
    result["scores"]["optimum"] = 9.99
    path.write_text(json.dumps(result))
    assert "seed 3 records another optimum" in desk.here("check entry --seed 4", status=1).stdout
    result["scores"]["optimum"] = 10
    path.write_text(json.dumps(result))
    desk.agent("changed = True", file="entry/my-agent.py")
    assert "not the code that made these results" in desk.here("check entry", status=1).stdout
