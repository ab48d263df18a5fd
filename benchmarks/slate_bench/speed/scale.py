"""Importing as many clicks as YOOCHOOSE has, and the best item of two million."""

import importlib.util
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from slate_bench.speed.process import in_new_process
from slate_bench.terminal import say, text_table
from slate_env.numerics.arrays import Array
from slate_env.response.paper import unit
from slate_env.search.retrieval import Retrieval

_QUERIES = 5000
_READ = """
import polars as pl
start = time.perf_counter()
pl.read_csv(sys.argv[1], has_header=False, schema_overrides={"column_3": pl.String})
"""
_IMPORT = """
from slate_env.importing.sessions import import_sessions
start = time.perf_counter()
import_sessions(*sys.argv[1:3])[0].save(sys.argv[3])
"""


def measure(n_clicks: int, n_items: int) -> dict[str, Any]:
    return {"import": _importing(n_clicks), "retrieval": _retrieving(n_items)}


def table(figures: dict[str, Any]) -> str:
    imports = [
        (name, f"{found['seconds']:.1f}", f"{found['megabytes']:,.0f}")
        for name, found in figures["import"].items()
    ]
    searches = [
        (name, f"{found['first']:.2f}", f"{found['later']:.2f}", f"{found['agree']:.2%}")
        for name, found in figures["retrieval"].items()
    ]
    headings = f"best items of {_QUERIES:,} queries", "first time, s", "later, s", "same answers"
    parts = (
        text_table(("clicks in YOOCHOOSE's layout", "seconds", "peak MB"), imports, (1, 2)),
        text_table(headings, searches, (1, 2, 3)),
    )
    return "\n\n".join(parts)


def write_clicks(clicks: Path, buys: Path, count: int) -> None:
    """53,000 items and 3.6 clicks a visit. A visit's rows are together, and visits not sorted."""
    rng = np.random.default_rng(0)
    visits = np.cumsum(rng.random(count) < 1 / 3.6)
    starts = rng.integers(1_396_300_000_000, 1_412_100_000_000, visits[-1] + 1)
    frame = pl.DataFrame(
        {
            "session": 1 + (visits ^ rng.integers(8)) * 5 // 4,
            "time": pl.Series(starts[visits] + 20_011 * np.arange(count) % 10**8).cast(
                pl.Datetime("ms")
            ),
            "item": 214_500_000 + 7 * (53_000 * rng.random(count) ** 6).astype(np.int32),
            "category": pl.Series(["0", "S", "1", "2"], dtype=pl.Categorical).gather(visits % 4),
        }
    )
    bought = frame.filter((visits % 18 == 0) & (rng.random(count) < 0.6))
    bought = bought.drop("category").with_columns(price=0, quantity=1)
    for rows, path in ((frame, clicks), (bought, buys)):
        rows.write_csv(path, include_header=False, datetime_format="%Y-%m-%dT%H:%M:%S%.3fZ")


def _importing(count: int) -> dict[str, Any]:
    """On all cores, and the second time, when the file is in memory and the kernels compiled."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("clicks.dat", "buys.dat", "logs.parquet")]
        write_clicks(paths[0], paths[1], count)
        programs = {"Polars read_csv": _READ, f"import-sessions, {count:,}": _IMPORT}
        return {name: in_new_process(code, *map(str, paths)) for name, code in programs.items()}


def _retrieving(count: int) -> dict[str, Any]:
    """On one thread, in a catalogue that is grown from 3,000 items."""
    rng = np.random.default_rng(0)
    originals = unit(rng.normal(size=(3000, 8)))
    items = unit(originals[np.arange(count) % 3000] + rng.normal(0, 0.1, (count, 8)))
    items, queries = items.astype(np.float32), rng.standard_normal((_QUERIES, 8), np.float32)
    retrieval = Retrieval(items)
    searches: dict[str, Callable[[], Array]] = {
        f"ours, {count:,} items": lambda: retrieval.slates(queries[:, None], "allow")
    }
    if importlib.util.find_spec("faiss"):
        import faiss

        faiss.cvar.distance_compute_blas_threshold = 1
        (index := faiss.IndexFlatIP(8)).add(items)
        searches["faiss IndexFlatIP"] = lambda: index.search(queries, 1)[1]
    else:
        say("faiss is not installed, so retrieval has no peer: pip install faiss-cpu")

    figures, answers = {}, []
    with threadpool_limits(1):
        for name, search in searches.items():
            seconds = {}
            for turn in ("first", "later"):
                start = time.perf_counter()
                answers.append(search())
                seconds[turn] = time.perf_counter() - start
            figures[name] = seconds | {"agree": float((answers[-1] == answers[0]).mean())}
    return figures
