"""The reference results that ship in the package: a gzipped file of JSON lines for each agent."""

import gzip
from collections.abc import Sequence
from pathlib import Path

from slate_agents.registry import AGENTS
from slate_bench.errors import UsageError
from slate_bench.results.record import Result, decode
from slate_bench.tasks.finding import reference_definitions
from slate_bench.tasks.suites import reference_seeds
from slate_env.storage.files import written_whole

FOLDER = Path(__file__).parent


def reference_results(folder: Path = FOLDER) -> list[Result]:
    return [result for path in sorted(folder.glob("*.jsonl.gz")) for result in _read(path)]


def ship(results: Sequence[Result], folder: Path = FOLDER) -> None:
    """Replace the shipped rows of these agents and tasks. Only whole, plain rows are taken."""
    rows: dict[tuple[str, str], list[Result]] = {}
    for result in results:
        rows.setdefault((result.run.agent, result.run.task), []).append(result)
    for (agent, task), row in rows.items():
        row.sort(key=lambda result: result.run.seed)
        if agent not in AGENTS or reference_definitions().get(task) != row[0].run.definition:
            raise UsageError(f"{agent} on {task} is not a reference agent with its defaults")
        seeds = reference_seeds(agent, task)
        if [result.run.seed for result in row if result.scores] != list(seeds):
            raise UsageError(f"{agent} on {task} needs the seeds 0 to {seeds[-1]}")
    for (agent, task), row in rows.items():
        path = folder / f"{agent}.jsonl.gz"
        others = [r for r in _read(path) if r.run.task != task] if path.exists() else []
        kept = sorted([*others, *row], key=lambda result: (result.run.task, result.run.seed))
        with written_whole(path) as scratch:
            scratch.write_bytes(gzip.compress(b"\n".join(r.encode() for r in kept), mtime=0))


def _read(path: Path) -> list[Result]:
    return [decode(line, path) for line in gzip.decompress(path.read_bytes()).splitlines()]
