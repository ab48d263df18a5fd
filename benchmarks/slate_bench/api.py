"""The benchmark from Python, in the calling process."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from msgspec.structs import replace

from slate_agents import Agent
from slate_agents.registry import AGENTS
from slate_agents.settings import plain
from slate_bench.entries.entry import Entry, checked_class, find_entry, require_used, settings_in
from slate_bench.evaluation.repeatable import repeatable
from slate_bench.execution.job import make_job
from slate_bench.execution.machine import describe_machine
from slate_bench.execution.single import train_and_score
from slate_bench.reference import reference_results
from slate_bench.reporting.formats import FormatName, render
from slate_bench.reporting.leaderboard import build
from slate_bench.results.definition import digest
from slate_bench.results.rows import Row
from slate_bench.tasks.finding import TaskLike, find_task
from slate_bench.tasks.plan import shared_method
from slate_bench.tasks.sweeps import points
from slate_bench.tracks import TaskInstance
from slate_env.numerics.checks import whole_number


def evaluate(
    agent: type[Agent] | str,
    task: TaskLike,
    seeds: int | Iterable[int] = 5,
    settings: Mapping[str, Any] | Any = None,
    device: str = "cpu",
) -> Row:
    """Score an agent as `slate-bench run` does, but here, so that an error reaches your debugger.

    Args:
        agent: A class, or anything that `--agent` takes.
        task: A `Task`, a `World` class, or anything that `--task` takes.
        seeds: How many seeds from 0, or the seeds themselves.
        settings: A dict of the settings to change, or the agent's own `Settings`.
        device: Where the agent's networks go.

    Returns:
        Its row of the leaderboard. Each column of a JSON report is an attribute, such as `mean`,
        `ci_low`, `ci_high`, `optimum`, `train_seconds` and `scores` by seed.
    """
    return sweep(agent, task, {}, seeds, settings, device)[0]


def sweep(
    agent: type[Agent] | str,
    task: TaskLike,
    values: Mapping[str, Sequence[Any]],
    seeds: int | Iterable[int] = 5,
    settings: Mapping[str, Any] | Any = None,
    device: str = "cpu",
) -> list[Row]:
    """`evaluate` at each combination of `values`, such as `{"sigma": [0.1, 0.5]}`.

    A name is "budget", an argument of the world or a setting of the agent. `compare` shows the
    rows as one table, and in HTML as a plot.
    """
    chosen = seeds if isinstance(seeds, Iterable) else range(whole_number("seeds", seeds, 1))
    if not (chosen := sorted({whole_number("seed", seed, 0) for seed in chosen})):
        raise ValueError("seeds must hold one seed or more, got none")
    fixed = plain({} if settings is None else settings)
    found = find_entry(agent) if isinstance(agent, str) else _entry_of(checked_class(agent))

    def loaded() -> AbstractContextManager[type[Agent]]:
        return found.loaded() if isinstance(agent, str) else nullcontext(agent)

    with loaded() as cls:
        require_used(fixed, [entry := found.configured(cls, fixed)])
    method, rows = shared_method([entry]), []
    parameters = find_task(task, {"arguments": {}}, method).parameters if values else ()
    grid = points(values, parameters, settings_in([entry]))
    for point, named in [(point, find_task(task, point.changes, method)) for point in grid]:
        results = []
        for seed in chosen:
            with loaded() as cls:
                entry = found.configured(cls, fixed | plain(point.settings))
                job = make_job(entry, named, seed, device, point=point)
                scores = train_and_score(cls, job)
            results.append(job.result(scores=scores, machine=describe_machine(device)))
        rows += build(results).boards[0].rows
    return rows


def compare(*rows: Row, format: FormatName = "table") -> str:
    """Rows from `evaluate` or `sweep`, among the reference results for the same tasks and seeds."""
    results, seen = [], Counter[tuple[str, str]]()
    for row in rows:  # a class that was edited and evaluated again keeps its name
        seen[key := (digest([row.run.task, row.run.definition]), row.run.agent)] += 1
        name = row.run.agent if seen[key] == 1 else f"{row.run.agent} #{seen[key]}"
        results += [replace(result, run=replace(result.run, agent=name)) for result in row.results]
    return render(build(results, reference_results()), format)


def make_task(task: TaskLike, seed: int = 0) -> TaskInstance:
    """The very world, logs and problem that a run of this task and seed uses."""
    seed = whole_number("seed", seed, 0)
    with find_task(task).loaded() as own, repeatable(seed % 2**32):
        return own.on_track().prepare(own, seed)


def _entry_of(cls: type[Agent]) -> Entry:
    target = f"{cls.__module__}:{cls.__name__}"
    if any(listing.target == target for listing in AGENTS.values()):
        return find_entry(target)
    return Entry(cls.__name__, target, code=f"class {id(cls)}")  # a notebook's cell has no file
