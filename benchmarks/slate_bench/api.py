"""The benchmark from Python, in the calling process."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from typing import Any

from msgspec.structs import replace

from slate_agents import Agent
from slate_agents.registry import AGENTS
from slate_agents.settings import plain
from slate_bench.entries.entry import Entry, checked_class, find_entry, require_used
from slate_bench.execution.job import make_job
from slate_bench.execution.machine import describe_machine
from slate_bench.execution.single import train_and_score
from slate_bench.reference import reference_results
from slate_bench.reporting.formats import FormatName, render
from slate_bench.results.leaderboard import build
from slate_bench.results.record import Result
from slate_bench.results.rows import Row
from slate_bench.tasks.fitted import find_task
from slate_bench.tasks.task import NamedTask
from slate_env.numerics.checks import whole_number
from slate_env.storage.files import PathLike


def evaluate(
    agent: type[Agent] | str,
    task: PathLike | NamedTask,
    seeds: int | Iterable[int] = 5,
    settings: Mapping[str, Any] | Any = None,
    device: str = "cpu",
) -> Row:
    """Score an agent as `slate-bench run` does, but here, so that an error reaches your debugger.

    Args:
        agent: A class, or anything that `--agent` takes.
        task: A task's name, a model's file, or what `fitted_task` returns.
        seeds: How many seeds from 0, or the seeds themselves.
        settings: A dict of the settings to change, or the agent's own `Settings`.
        device: Where the agent's networks go.

    Returns:
        Its row of the leaderboard, with `mean`, `ci_low`, `ci_high`, `runs` and `scores` by seed.
    """
    chosen = seeds if isinstance(seeds, Iterable) else range(whole_number("seeds", seeds, 1))
    if not (chosen := sorted({whole_number("seed", seed, 0) for seed in chosen})):
        raise ValueError("seeds must hold one seed or more, got none")
    values = plain({} if settings is None else settings)
    found = find_entry(agent) if isinstance(agent, str) else _entry_of(checked_class(agent))
    named, results = find_task(task), []
    for seed in chosen:
        with found.loaded() if isinstance(agent, str) else nullcontext(agent) as cls:
            require_used(values, [entry := found.configured(cls, values)])
            job = make_job(entry, named, seed, device)
            scores = train_and_score(cls, job)
        results.append(Result(job.run, scores, machine=describe_machine(device), time=time.time()))
    return Row(results[0].run.agent, results)


def compare(*rows: Row, format: FormatName = "table") -> str:
    """Rows from `evaluate`, ranked among the reference results for the same tasks and seeds."""
    results, seen = [], Counter[tuple[str, str]]()
    for row in rows:  # a class that was edited and evaluated again keeps its name
        seen[key := (row.run.task, row.agent)] += 1
        name = row.agent if seen[key] == 1 else f"{row.agent} #{seen[key]}"
        results += [replace(result, run=replace(result.run, agent=name)) for result in row.results]
    return render(build(results, reference_results()), format)


def _entry_of(cls: type[Agent]) -> Entry:
    target = f"{cls.__module__}:{cls.__name__}"
    if any(listing.target == target for listing in AGENTS.values()):
        return find_entry(target)
    return Entry(cls.__name__, target, code=f"class {id(cls)}")  # a notebook's cell has no file
