"""Checking results that someone else made."""

import dataclasses
from collections.abc import Iterator
from contextlib import chdir, closing
from pathlib import Path

import numpy as np

from slate_agents.registry import AGENTS
from slate_bench.entries.entry import Entry, find_entry
from slate_bench.errors import UsageError
from slate_bench.execution.job import make_job
from slate_bench.execution.workers import Pool
from slate_bench.reporting.leaderboard import build
from slate_bench.results.rows import Row
from slate_bench.results.store import read_folder
from slate_bench.tasks import TASKS
from slate_bench.tasks.finding import reference_definitions
from slate_bench.tasks.suites import task_seeds


def check_submission(
    folder: Path, agent: str | None, seed: int, tolerance: float
) -> Iterator[tuple[bool, str]]:
    """For each row of the folder: whether it stands, and what was found. This runs their code."""
    boards = build(read_folder(folder)).boards
    with closing(Pool()) as pool:
        for row in (row for board in boards for row in board.rows):
            title = f"{row.agent} on {row.run.task}"
            try:
                _require_whole(row)
                entry = find_entry(agent) if agent else _entry_in(folder, row)
                own = seed % len(task_seeds(row.run.task))
                yield True, f"{title}: {_rerun(pool, entry, row, own, tolerance)}"
            except ValueError as error:
                yield False, f"{title}: {error}"


def _require_whole(row: Row) -> None:
    if reference_definitions().get(row.run.task) != row.run.definition:
        raise UsageError("its task is not defined as this version of slate-env defines it")
    if missing := [str(seed) for seed in task_seeds(row.run.task) if seed not in row.by_seed]:
        raise UsageError(f"these seeds are missing or failed: {', '.join(missing)}")
    task = TASKS[row.run.task]
    for seed, scores in row.by_seed.items():  # the normalised score rests on these
        true = (
            task.on_track().evaluator(task.make_world(seed), seed, task.scored_slates).references()
        )
        if not np.allclose(
            (scores.reference_score or 0, scores.uniform),
            (true.optimum or true.myopic or 0, true.uniform),
        ):
            raise UsageError(
                f"seed {seed} records another optimum or uniform score than its world has"
            )


def _entry_in(folder: Path, row: Row) -> Entry:
    module, _, class_name = row.run.target.partition(":")
    # A file that would hide an installed module is imported with "_" after its name.
    stems = {module, module.removesuffix("_")}
    with chdir(folder):
        files = [path for path in Path().rglob("*.py") if path.stem.replace(".", "_") in stems]
        return find_entry(f"{files[0] if files else module}:{class_name}")


def _rerun(pool: Pool, entry: Entry, row: Row, seed: int, tolerance: float) -> str:
    # A reference agent's code is the installed one, and its score alone shows whether it agrees.
    if entry.name not in AGENTS and entry.code != row.run.code:
        raise UsageError("the agent's code is not the code that made these results")
    entry = dataclasses.replace(entry, settings=row.run.settings)
    again = pool.perform(make_job(entry, row.run.task, seed, row.run.device))
    if not again.scores:
        raise UsageError(f"the rerun of seed {seed} failed: {again.error}")
    claimed = next(result for result in row.results if result.run.seed == seed)
    finding = (
        f"seed {seed} scores {again.scores.score:.6f}, and {row.scores[seed]:.6f} was submitted"
    )
    if again.scores.regret:
        regrets = again.scores.cumulative_regret, row.by_seed[seed].cumulative_regret
        finding += "; its cumulative regret is {}, and {} was submitted".format(*regrets)
    gaps = (
        again.scores.score - row.scores[seed],
        again.scores.objective - row.by_seed[seed].objective,
    )
    if max(map(abs, gaps)) > tolerance:
        differences = {k: v for k, v in claimed.machine.items() if again.machine.get(k) != v}
        raise UsageError(finding + (f"; that was with {differences}" if differences else ""))
    return finding
