"""From a user's file to a leaderboard, through the command line."""

import json

import numpy as np
import polars as pl
import pytest

import slate_bench
from slate_bench.tasks.finding import find_task
from slate_env import Logs
from slate_env.embedding.vectors import ItemVectors
from slate_env.fitting.world import fit_world

IDS = [f"{i:03}" for i in range(12)]


@pytest.fixture(scope="module")
def logs():
    """Visits of 5 different items, which are bought the more often the higher their number."""
    rng = np.random.default_rng(0)
    slates = rng.random((3000, 12)).argsort(axis=1)[:, :5]
    return Logs(slates, rng.random(slates.shape) < slates / 20, item_ids=IDS)


@pytest.fixture
def shop(desk, logs):
    logs.save(desk.folder / "shop.parquet")
    fit_world(logs, steps=2, exploit_check=False).model.save(desk.folder / "shop.safetensors")
    return desk.folder / "shop.safetensors"


def write_clicks(logs, path):
    items, visits = logs.item_ids[logs.slates].ravel().tolist(), np.repeat(range(len(logs)), 5)
    table = {"visit": visits, "SKU": items, "Bought": logs.clicks.ravel(), "category": visits % 2}
    pl.DataFrame(table).write_csv(path, separator=";")


def test_three_commands_take_a_file_to_a_leaderboard(desk, logs):
    write_clicks(logs, desk.folder / "clicks.csv")
    account = desk("import-sessions clicks.csv --out shop.parquet").stdout
    assert "rows: 15,000" in account
    assert f"{logs.histogram()[2]:,}" in account
    report = desk.here("fit shop.parquet --out shop.safetensors --steps 20").stdout
    for part in ("item × position table", "position only", "AUC", "Exploit", "items must differ"):
        assert part in report
    desk("run --task shop.safetensors --agent position-table --seeds 2 --jobs 1")
    ranked = desk.here("run --task shop.safetensors --agent random --seeds 2 --jobs 1").stdout
    assert "position-table" in ranked  # which ran here before
    rows = desk.report()
    assert rows["position-table"]["task"] == "shop.safetensors"
    assert rows["position-table"]["mean"] == pytest.approx((7 + 8 + 9 + 10 + 11) / 20, abs=0.1)
    assert rows["random"]["mean"] < 1.4


def test_a_model_that_is_fitted_again_gets_its_own_board(desk, shop, logs):
    words = f"run --task shop.safetensors --agent {desk.agent()} --seeds 1 --jobs 1"
    desk(words)
    assert "1 of 1 runs are already" in desk(words).stderr
    fit_world(logs[:1000], steps=2, exploit_check=False).model.save(shop)
    assert "already" not in desk(words).stderr
    rows = json.loads(desk.here("report results --format json").stdout)
    assert len({row["task"] for row in rows}) == len({row["mean"] for row in rows}) == 2


def test_real_logs_and_features_are_matched_by_id(desk, shop, logs):
    backwards = Logs(11 - logs.slates, logs.clicks, item_ids=IDS[::-1])
    backwards.save(desk.folder / "backwards.parquet")
    ids = np.array(["other", *IDS[::-1]], np.dtypes.StringDType())
    ItemVectors(np.eye(13, dtype=np.float32), ids).save(
        features := desk.folder / "items.safetensors"
    )
    task = slate_bench.fitted_task(shop, logs=desk.folder / "backwards.parquet", features=features)
    instance = slate_bench.make_task(begun := find_task(task))
    assert np.array_equal(instance.logs.slates, logs.slates)
    assert instance.problem.item_features.argmax(axis=1).tolist() == list(range(12, 0, -1))
    assert slate_bench.evaluate("greedy-mlp", task, 1, {"steps": 100}).mean > 2.1

    Logs([[0] * 5], [[1] * 5], item_ids=["7"]).save(desk.folder / "other.parquet")
    with pytest.raises(ValueError, match="have the item '7', which the ContextModel lacks"):
        slate_bench.fitted_task(shop, logs=desk.folder / "other.parquet")
    ItemVectors(np.eye(3), ids[:3]).save(features)
    with pytest.raises(ValueError, match="no vector for 10 of the items, such as '000'"):
        slate_bench.fitted_task(shop, features=features)
    with pytest.raises(ValueError, match=r"items\.safetensors has changed"):
        slate_bench.make_task(begun)


def test_the_generalisation_test_takes_out_the_best_slates(shop):
    whole, limited = (
        slate_bench.make_task(slate_bench.fitted_task(shop, budget=5000, response_share=h)).logs
        for h in (None, 0.4)
    )
    assert np.array_equal(limited.slates, whole.slates[whole.rewards <= 2])
    assert len(limited) < len(whole) == 5000


def test_the_real_data_suite_runs_each_variant_and_draws_its_figures(desk, shop):
    desk("run real-data --task shop.safetensors --agent random --seeds 1 --budget 2000 --jobs 1")
    tasks = {row["task"] for row in json.loads(desk.here("report results --format json").stdout)}
    variants = ["n_items=1000000, budget=2000", "n_items=2000000, budget=2000", "budget=2000"]
    variants += [f"budget=2000, h={h}" for h in (0.8, 0.6, 0.4, 0.2)]
    assert tasks == {f"shop.safetensors[{variant}]" for variant in variants}
    desk.here("figures results --real-data shop.parquet")
    assert len(list(desk.folder.glob("results/figures/*.png"))) == 3


def test_embed_and_similar(desk, logs):
    topics = Logs(logs.slates % 6 + 6 * (np.arange(3000) % 2)[:, None], logs.clicks, item_ids=IDS)
    write_clicks(topics, desk.folder / "clicks.csv")
    desk.here("embed clicks.csv --out items.safetensors --dimensions 8 --map map.svg")
    lines = desk.here("similar items.safetensors 007 --top 5").stdout.splitlines()
    assert {line.split("\t")[0] for line in lines} == {"006", "008", "009", "010", "011"}
    assert "<svg" in (desk.folder / "map.svg").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("import-slates bad.csv --out shop.parquet", "bad.csv, row 3: click is 'x'"),
        ("import-slates bad.csv --out bad.csv", "is also an input"),
        ("import-sessions missing.csv", "missing.csv"),
        ("fit shop.parquet --out bad.csv/model.safetensors", "bad.csv is not a folder"),
        ("similar shop.safetensors 007", "not a slate-env embeddings file"),
        ("run real-data", "takes a model"),
        ("run --task sim-100 --logs shop.parquet", "--logs is for a model's file"),
        ("run --task shop.safetensors --n-items 3", "from 12 to"),
    ],
)
def test_a_mistake_is_one_line_and_changes_no_file(desk, shop, words, message):
    desk.write("bad.csv", "slate,position,item,click\n1,1,a,1\n1,2,b,x\n")
    before = {path: path.read_bytes() for path in desk.folder.iterdir()}
    (line,) = desk.here(words, status=2).stderr.splitlines()
    assert message in line
    assert {path: path.read_bytes() for path in desk.folder.iterdir()} == before
