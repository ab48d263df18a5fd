"""Each command, from its start to its end, on files of each size."""

import shutil
import tempfile
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path

import numpy as np
import polars as pl
from msgspec.structs import replace

import slate_env
from slate_bench.errors import UsageError
from slate_bench.reference import reference_results
from slate_bench.speed import busy
from slate_bench.speed.process import empty_cache, in_new_process
from slate_bench.speed.sizes import MORE_DATA, WORLDS, Grids, Size, chosen, enter, require_known
from slate_bench.terminal import say

_SLATES = 20_000  # usually
_MAIN = """
from slate_bench.__main__ import main
figures["status"] = main()
"""
_ON_FILES = {
    "import-slates": "import-slates pages.csv",
    "import-sessions": "import-sessions pages.csv --session page --bought click"
    " --out visits.parquet --slate-size {k} --keep-repeats --max-items 10000000",
    "embed": "embed pages.csv --session page --bought click",
    "similar": "similar items.safetensors {item}",
    "recommend": "recommend logs.parquet",
    "fit": "fit logs.parquet",
    "run on that model": "run --task model.safetensors --agent position-table --seeds 1 --jobs 1",
}
_BUSY = "run --task sim-100 --agent busy.py:Busy --redo"
_ONCE = {
    "list": "list",
    "run, 20 seeds": "run --task sim-100 --agent position-table --seeds 20 --out own",
    "run, 1 run of 5 s": f"{_BUSY} --seeds 1 --jobs 1",
    "run, 10 of those": f"{_BUSY} --seeds 10 --jobs 1",
    "run, 10 of those, 2 jobs": f"{_BUSY} --seeds 10 --jobs 2",
    "check": "check own",
    "tune, 10 trials": "tune --task sim-100 --agent position-table --trials 10 --seeds 1",
    "figures, 1 seed": "figures --seeds 1",
    "report": "report",
    "report, HTML": "report --format html",
    "report of 10,000 runs": "report many",
    "report of 10,000 runs, HTML": "report many --format html",
}
_READS = {  # what these others wrote
    "similar": ["embed"],
    "recommend": ["import-slates"],
    "fit": ["import-slates"],
    "run on that model": ["import-slates", "fit"],
    "check": ["run, 20 seeds"],
}


def measure(only: Sequence[str] = ()) -> Grids:
    """Memory is that of the command's own process, without its workers."""
    grids: Grids = {}
    sizes, rows = WORLDS | MORE_DATA, chosen(_ON_FILES | _ONCE, only)
    require_known(only, [*sizes, *_ON_FILES, *_ONCE])
    for title in chosen(sizes, only):
        commands, size = _ON_FILES | _ONCE if title == "usual" else _ON_FILES, sizes[title]
        needed = {*rows, *(earlier for row in rows for earlier in _READS.get(row, ()))}
        with tempfile.TemporaryDirectory() as folder, chdir(folder), empty_cache():
            item = _write_pages(size)
            shutil.copy(busy.__file__, "busy.py")  # as an outside agent
            for row in filter(needed.__contains__, commands):
                if size.slate_size == 1 and row in ("embed", "similar"):
                    continue  # a lone click has no context
                say(f"{row}, {title}")
                if "many" in commands[row]:
                    _write_runs(Path("many"))
                words = commands[row].format(k=size.slate_size, item=item).split()
                found = in_new_process(_MAIN, *words, times=1)
                if found["status"]:
                    raise UsageError(f"{row} failed at the size {title!r}")
                if row in rows:
                    figures = {"seconds": found["seconds"], "peak MB": found["megabytes"]}
                    enter(grids, row, title, figures)
    return grids


def _write_pages(size: Size) -> str:
    """A row for each shown item of uniform slates. Returns an item's id."""
    world = slate_env.make_world("SlateSimPersonal-v0", **size.of_world())
    logs, k = slate_env.collect_logs(world, round(size.data * _SLATES)), size.slate_size
    pages, positions = np.divmod(np.arange(logs.slates.size), k)
    columns = {"page": pages, "user": logs.users[pages], "position": positions}
    frame = pl.DataFrame(columns | {"item": logs.slates.ravel(), "click": logs.clicks.ravel()})
    frame.with_columns(item=pl.format("sku-{}", "item")).write_csv("pages.csv")
    return f"sku-{logs.slates[0, 0]}"


def _write_runs(folder: Path) -> None:
    """125 agents on 4 tasks and 20 seeds, each run with a learning curve."""
    shipped = [r for r in reference_results() if r.run.agent == "list-cvae"]
    for copy in range(0 if folder.exists() else 125):
        for result in (r for r in shipped if r.run.task != "sim-100-biased"):
            run = replace(result.run, agent=f"agent-{copy}")
            path = folder / run.task / run.agent / f"seed-{run.seed}.json"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(replace(result, run=run).encode())
