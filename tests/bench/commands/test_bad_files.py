"""Each command that opens or writes a file, on files that are not what it needs."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import safetensors.numpy

from slate_agents import Agent
from slate_env import Logs
from slate_env.embedding.vectors import ItemVectors
from slate_env.response.model import ResponseModel
from slate_env.storage.files import Format

FILES = Path(__file__).parents[2] / "files"
STORED = {
    "logs": "logs-1.parquet",
    "model": "model-1.safetensors",
    "embeddings": "embeddings-1.safetensors",
    "settings": "settings-1.json",
    "result": "results-1/seed-0.json",
}
READERS = [
    ("logs", "fit {}"),
    ("logs", "recommend {}"),
    ("logs", "embed pages.csv --shown {}"),
    ("logs", "run --task model.safetensors --logs {}"),
    ("logs", "figures --real-data {}"),
    ("model", "run --task {}"),
    ("model", "tune --agent position-table --task {}"),
    ("embeddings", "similar {} 007"),
    ("embeddings", "recommend logs.parquet --features {}"),
    ("embeddings", "run --task model.safetensors --features {}"),
    ("settings", "run --settings {}"),
    ("result", "report ."),
    ("result", "check ."),
    ("result", "figures ."),
]
PAGES = "page,position,item,click\n1,1,a,1\n1,2,b,0\n"


def hollow(kind, version, path):
    """A file that says its kind and its version, and holds nothing of use."""
    form = Format(kind, version, "")
    if path.suffix == ".json":
        path.write_text(json.dumps(form.stamp({})))
    elif path.suffix == ".parquet":
        pl.DataFrame({"a": [1]}).write_parquet(
            path, metadata=form.to_metadata({}, {"a": np.ones(1, int)})
        )
    else:
        form.write_arrays(path, {}, {})


@pytest.fixture
def desk(desk):
    desk.write("pages.csv", PAGES)
    shutil.copy(FILES / STORED["logs"], desk.folder / "logs.parquet")
    shutil.copy(FILES / STORED["model"], desk.folder / "model.safetensors")
    return desk


def refusal(desk, words):
    before = desk.files()
    done = desk.here(words, status=2)
    assert (done.stdout, desk.files()) == ("", before)
    (line,) = done.stderr.splitlines()
    return line


@pytest.mark.parametrize(("kind", "words"), READERS)
def test_a_bad_file_is_named_in_one_line_and_nothing_is_lost(desk, kind, words):
    whole = FILES / STORED[kind]
    path, content = desk.folder / whole.name, whole.read_bytes()
    words = words.format(path.name)
    other = (FILES / "agent-1.safetensors").read_bytes()
    for bad in (b"", content[:20], content[:-9], other, PAGES.encode()):
        path.write_bytes(bad)
        assert path.name in refusal(desk, words)
    for version in (1, 99, None):
        hollow(kind, version, path)
        line = refusal(desk, words)
        assert (path.name in line, "upgrade slate-env" in line) == (True, version == 99)


@pytest.mark.parametrize("command", ["import-slates", "import-sessions", "embed"])
def test_a_bad_table_is_named(desk, command):
    parquet = (FILES / STORED["logs"]).read_bytes()
    for bad in (b"", parquet, parquet[:-9], b"\x1f\x8b\x08", b"\x89PNG\r\n\x1a\n"):
        (desk.folder / "table").write_bytes(bad)
        assert "table" in refusal(desk, f"{command} table --out new")


@pytest.mark.parametrize(
    ("name", "load", "content"),
    [
        ("logs-2.parquet", Logs.load, vars),
        ("model-1-context.safetensors", ResponseModel.load, lambda model: model.weights),
        ("embeddings-1.safetensors", ItemVectors.load, vars),
        ("agent-1.safetensors", Agent.load, lambda agent: agent.act([0, 1, 2])),
    ],
)
def test_a_flipped_bit_is_noticed_or_does_not_matter(tmp_path, name, load, content):
    (original := load(FILES / name)).save(path := tmp_path / name)
    whole, refused = path.read_bytes(), 0
    for place in np.linspace(0, len(whole) - 1, 60).astype(int):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        try:
            np.testing.assert_equal(content(load(path)), content(original))
        except ValueError as error:
            assert name in str(error)
            refused += 1
    assert refused > 10


def test_weights_that_are_not_finite_name_their_file(tmp_path):
    with safetensors.safe_open(FILES / STORED["model"], "numpy") as file:
        metadata = file.metadata()
    weights = safetensors.numpy.load_file(FILES / STORED["model"])
    safetensors.numpy.save_file(
        weights | {"out": np.nan * weights["out"]}, tmp_path / "m", metadata
    )
    with pytest.raises(ValueError, match=r"/m is not .* not finite"):
        ResponseModel.load(tmp_path / "m")


@pytest.mark.parametrize(
    "change", [{"curve": {"score": [1]}}, {"curve": {"step": [1], "score": []}}, {"regret": {}}]
)
def test_a_result_whose_curve_is_not_whole_is_named(desk, change):
    result = json.loads((FILES / STORED["result"]).read_text())
    result["scores"] |= change
    desk.write("seed-0.json", json.dumps(result))
    assert "a curve is not whole" in refusal(desk, "report . --format html")


def test_a_damaged_study_is_named_and_its_runs_are_kept(desk):
    words = "tune --task sim-100-scarce --agent position-table --trials 1 --seeds 1 --jobs 1"
    best, (run,) = desk.here(words).stdout, desk.stored()
    (study,) = desk.folder.rglob("study.db")
    study.write_bytes(b"other" * 1000)
    assert "study.db cannot be read" in refusal(desk, words)
    study.unlink()
    written = run.stat().st_mtime_ns
    assert (desk.here(words).stdout, run.stat().st_mtime_ns) == (best, written)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("import-slates pages.csv --out pipe", "not a plain file"),
        ("import-slates pages.csv --out loop", "not a plain file"),
        ("import-slates pages.csv --out link", "is also an input"),
        ("import-slates pages.csv --out new/", "new/ is a folder"),
        ("import-slates pages.csv --out .", "it is a folder"),
        ("import-slates pages.csv --out other.CSV", "end it in .parquet"),
        ("fit logs.parquet --out other.parquet", "end it in .safetensors"),
        ("fit logs.parquet --seed 99999999999999999999", "seed must be"),
        ("embed pages.csv --map map.bmp", "'.png', '.svg', '.pdf'"),
        ("speed agents --only pop", "'pop' is part of none of these"),
        ("figures --seeds 0", "--seeds must be"),
        ("run --agent latin.py:Mine", "latin.py is not Python code in UTF-8"),
    ],
)
def test_a_bad_path_or_option_is_refused_before_the_work(desk, words, message):
    os.mkfifo(desk.folder / "pipe")
    (desk.folder / "loop").symlink_to("loop")
    (desk.folder / "link").symlink_to("pages.csv")
    (desk.folder / "latin.py").write_bytes(b"\n\n# caf\xe9")
    assert message in refusal(desk, words)


def test_a_file_is_written_through_its_link_and_stays_private(desk):
    (desk.folder / "link").symlink_to(real := desk.folder / "logs.parquet")
    real.chmod(0o600)
    desk.here("import-slates pages.csv --out link")
    assert (len(Logs.load(real)), real.stat().st_mode & 0o777) == (1, 0o600)
