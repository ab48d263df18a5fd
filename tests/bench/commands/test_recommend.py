import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest

import slate_bench
from slate_bench.tasks.logging_policies import greedy_slate, mostly_greedy
from slate_env import Logs, collect_logs, make_world


def test_each_user_gets_a_slate_in_the_logs_own_ids(desk):
    rng, items = np.random.default_rng(0), ["007", "7", "=a", "b\x1b[2J"]
    slates, users = np.argsort(rng.random((9000, 4)))[:, :2], rng.integers(2, size=9000)
    clicks = rng.random(slates.shape) < np.where(slates // 2 == users[:, None], 0.7, 0.1)
    logs = Logs(slates, clicks, users=users, item_ids=items, user_ids=["ann", "-01"])
    logs.save(desk.folder / "logs.parquet")
    rows = json.loads(desk.here("recommend logs.parquet --format json").stdout)
    assert [(row["user"], sorted(row["slate"])) for row in rows] == [
        ("ann", items[:2]),
        ("-01", items[2:]),
    ]
    for row in rows:
        assert list(row) == [
            "user",
            "slate",
            "estimate",
            "ci_low",
            "ci_high",
            "as_logged",
            "better",
        ]
        assert row["better"] is True
        assert 1.2 <= row["ci_low"] <= 1.4 <= row["ci_high"] <= 1.6
    table = desk.here("recommend logs.parquet").stdout
    assert "b [2J" in table
    assert "\x1b" not in table

    assert f"{clicks[users == 0].sum(axis=1).mean():.3g}" in table  # as logged
    _, second = csv.DictReader(desk.here("recommend logs.parquet --format csv").stdout.splitlines())
    assert {second["item_1"], second["item_2"]} == {"'=a", "b\\u001b[2J"}
    assert second["user"] == "-01"
    assert "?" not in table
    Logs(slates[:400], rng.random((400, 2)) < 0.1).save(desk.folder / "noise.parquet")
    assert re.search(r"\nall +\?.*do not show", desk.here("recommend noise.parquet").stdout, re.S)
    logs[:5].save(desk.folder / "few.parquet")
    (line,) = desk.here("recommend few.parquet", status=2).stderr.splitlines()
    assert "too few slates" in line


def test_a_stray_repeat_does_not_fill_the_slate_and_the_rule_is_printed(desk):
    rng = np.random.default_rng(0)
    slates = np.argsort(rng.random((300, 8)))[:, :3]
    clicks = rng.random(slates.shape) < np.where(slates == 7, 0.6, 0.1)
    Logs([*slates, [2, 4, 2]], [*clicks, [1, 0, 1]]).save(desk.folder / "logs.parquet")
    done = desk.here("recommend logs.parquet --format json")
    assert len(set(json.loads(done.stdout)[0]["slate"])) == 3
    assert "(--repeats ignore), since" in done.stderr
    assert "(--repeats allow), as you" in desk.here("recommend logs.parquet --repeats allow").stdout


def test_fit_shows_the_digits_of_small_rates(desk):
    rng = np.random.default_rng(0)
    Logs(rng.integers(34, size=(10_000, 1)), rng.random((10_000, 1)) < 0.005).save(
        desk.folder / "logs.parquet"
    )
    words = "fit logs.parquet --skip-exploit-check --steps 2"
    observed = json.loads(desk.here(f"{words} --format json").stdout)["observed"]
    assert re.search(rf"observed +{observed:#.3g}\n", desk.here(words).stdout)


def test_the_biased_task_mostly_shows_a_good_greedy_slate():
    task = slate_bench.make_task("sim-100-biased", 0)
    ranked = greedy_slate(task.world, 0)
    assert (task.logs.slates == ranked).all(axis=1).mean() == pytest.approx(0.8, abs=0.005)
    assert task.world.attractiveness[ranked].min() > 0.6


def test_its_propensities_are_the_frequencies_of_the_slates():
    world = make_world("SlateSim-v0", n_items=3, slate_size=2)
    logs = collect_logs(world, 100_000, policy=mostly_greedy(world, 0))
    _, firsts, counts = np.unique(logs.slates @ [3, 1], return_index=True, return_counts=True)
    np.testing.assert_allclose(logs.propensities[firsts].prod(axis=1), counts / 100_000, rtol=0.07)


@pytest.mark.parametrize(("model", "marked"), [("model-1-context", True), ("model-1", False)])
def test_a_world_of_the_planners_own_kind_marks_its_row(model, marked):
    task = slate_bench.fitted_task(
        Path(__file__).parents[2] / f"files/{model}.safetensors", budget=99
    )
    rows = [slate_bench.evaluate(agent, task, 1) for agent in ("planner", "random")]
    assert slate_bench.compare(*rows).count("(flattered)") == marked


def test_every_format_says_whether_a_slate_is_better_and_exclusions_are_read(desk):
    rng, items = np.random.default_rng(0), ["a", "b", "c", "d", "é e"]
    slates = np.argsort(rng.random((600, 5)))[:, :2]
    Logs(slates, rng.random(slates.shape) < 0.2, item_ids=items).save(desk.folder / "logs.parquet")
    (desk.folder / "gone.txt").write_text("é e\r\n\r\nb\r\n", "utf-8-sig")
    done = desk.here("recommend logs.parquet --exclude a --exclude @gone.txt --format csv")
    (row,) = csv.DictReader(done.stdout.splitlines())
    assert ({row["item_1"], row["item_2"]}, row["better"].lower()) == ({"c", "d"}, "false")
    assert float(row["as_logged"]) == pytest.approx(0.4, abs=0.06)


def test_a_world_that_cannot_rank_agents_says_so_on_every_leaderboard(desk):
    rng = np.random.default_rng(0)
    Logs(rng.integers(30, size=(600, 3)), rng.random((600, 3)) < 0.2).save(
        desk.folder / "logs.parquet"
    )
    fit = json.loads(desk.here("fit logs.parquet --steps 2 --click-model dcm --format json").stdout)
    assert fit["click_model"] == "dcm" and "do not rank agents" in fit["verdict"]
    assert (desk.folder / "model.traffic.png").read_bytes().startswith(b"\x89PNG")
    table = desk(
        "run --task model.safetensors --agent position-table --agent random --seeds 3"
    ).stdout
    assert "do not rank agents" in table and "*" not in table
    for name in ("markdown", "csv", "html"):
        assert "do not rank agents" in desk.here(f"report results --format {name}").stdout
    assert not any(row["lead_significant"] for row in desk.report().values())
