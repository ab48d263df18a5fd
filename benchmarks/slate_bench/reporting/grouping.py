"""From results to rows: one version of each agent on each definition of a task, under a name."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from slate_bench.results.definition import digest
from slate_bench.results.labels import shortened, with_notes
from slate_bench.results.record import Result, Run
from slate_bench.results.rows import Row

TaskKey: TypeAlias = tuple[str, str]  # its name, and the hash of its definition


class _Key(NamedTuple):
    task: TaskKey
    agent: str
    target: str


def rows_by_task(
    results: Sequence[Result], reference: Sequence[Result]
) -> tuple[dict[TaskKey, list[Row]], list[Result]]:
    """With the `reference` results for the same tasks and seeds. Also, the superseded results."""
    rows, superseded = _rows(results)
    seeds: dict[TaskKey, set[int]] = defaultdict(set)
    for key, row in rows.items():
        seeds[key.task] |= {result.run.seed for result in row.results}
    comparable = [r for r in reference if r.run.seed in seeds.get(_task_key(r.run), ())]
    for key, row in _rows(comparable)[0].items():
        own = rows.setdefault(key, Row(row.agent, row.results, reference=True))
        if _behave_alike(own, row):  # the user has rerun some of its seeds
            by_seed = {result.run.seed: result for result in (*row.results, *own.results)}
            rows[key] = Row(own.agent, [by_seed[seed] for seed in sorted(by_seed)], own.reference)

    runs = [result.run for result in (*results, *reference)]
    labels = {key: _spelled_out(row.run, runs) for key, row in rows.items()}
    short = shortened(set(labels.values()))
    namesakes = Counter(label for label, _ in {(labels[key], key.target) for key in rows})
    by_task = defaultdict(list)
    for key in sorted(rows):
        rows[key].agent = short[labels[key]] + f" ({key.target})" * (namesakes[labels[key]] > 1)
        by_task[key.task].append(rows[key])
    return by_task, superseded


def _spelled_out(run: Run, others: Sequence[Run]) -> str:
    """Results of version 1 name long settings by a hash. A run with the defaults decodes it."""
    if not (found := re.fullmatch(r"(.*)\[settings [0-9a-f]{8}\]", run.agent)):
        return run.agent
    alike = (found[1], run.target, run.definition.family)
    plain = next((o for o in others if (o.agent, o.target, o.definition.family) == alike), None)
    changed = {k: v for k, v in run.settings.items() if plain and plain.settings.get(k) != v}
    return with_notes(found[1], changed or run.settings)


def _behave_alike(own: Row, shipped: Row) -> bool:
    """An edit that changes no number still changes the version."""
    shared = own.by_seed.keys() & shipped.by_seed.keys()
    agree = all(own.by_seed[seed].objective == shipped.by_seed[seed].objective for seed in shared)
    return (bool(shared) and agree) or own.run.version() == shipped.run.version()


def _task_key(run: Run) -> TaskKey:
    return run.task, digest(run.definition)


def _rows(results: Sequence[Result]) -> tuple[dict[_Key, Row], list[Result]]:
    """Each agent's newest version, with one result a seed: the newest success, if there is one."""
    versions: dict[_Key, dict[str, dict[int, Result]]] = defaultdict(lambda: defaultdict(dict))
    newest: dict[_Key, tuple[float, str]] = {}
    for result in sorted(results, key=lambda result: (bool(result.scores), result.time)):
        run, version = result.run, result.run.version()
        key = _Key(_task_key(run), run.agent, run.target)
        versions[key][version][run.seed] = result
        newest[key] = max(newest.get(key, (-math.inf, "")), (result.time, version))
    rows, superseded = {}, []
    for key, (_, version) in newest.items():
        latest = sorted(versions[key].pop(version).values(), key=lambda result: result.time)
        superseded += [result for seeds in versions[key].values() for result in seeds.values()]
        reads = {path: found for result in latest for path, found in result.reads.items()}
        superseded += [result for result in latest if not result.reads.items() <= reads.items()]
        current = [result for result in latest if result.reads.items() <= reads.items()]
        rows[key] = Row(key.agent, sorted(current, key=lambda result: result.run.seed))
    return rows, superseded
