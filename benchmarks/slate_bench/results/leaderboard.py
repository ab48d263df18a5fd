"""Results, grouped and ranked. Every format prints what this module works out."""

import functools
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np

from slate_bench.results.record import Result, Run, digest
from slate_bench.results.rows import Estimate, Row
from slate_bench.tasks.task import TASKS, Task


class Place(NamedTuple):
    rank: int | None
    row: Row
    lead: Estimate | None = None  # over the next ranked agent
    next_agent: str | None = None


@dataclass
class Board:
    """The table of one definition of one task."""

    task: str
    definition: Task
    places: list[Place]

    @property
    def shared_seeds(self) -> list[int]:
        """Those that every ranked agent has."""
        seeds = [set(place.row.by_seed) for place in self.places if place.rank]
        return sorted(set.intersection(*seeds)) if seeds else []

    @property
    def optimum_exact(self) -> bool:
        return all(s.optimum_exact for place in self.places for s in place.row.by_seed.values())


class Standing(NamedTuple):
    """An agent's place over all the tasks shown. It has a rank only if it finished them all."""

    rank: int | None
    agent: str
    normalised: float | None
    tasks: dict[str, float | None]
    shipped: bool


@dataclass
class Leaderboard:
    boards: list[Board]
    superseded: list[Result]  # of agents' older versions, which are not shown

    def groups(self) -> dict[str, "Leaderboard"]:
        """Those that get an overall ranking: each track, and apart from it its fitted worlds."""
        groups: dict[str, Leaderboard] = {}
        for board in self.boards:
            name = board.definition.track + ", fitted" * ("model" in board.definition.arguments)
            groups.setdefault(name, Leaderboard([], [])).boards.append(board)
        return groups

    def overall(self) -> list[Standing]:
        rows: dict[str, dict[str, Row]] = defaultdict(dict)
        for board in self.boards:
            for place in board.places:
                if not place.row.sees_world:
                    rows[place.row.agent][board.task] = place.row
        standings, shared = [], {board.task: board.shared_seeds for board in self.boards}
        for agent, own in rows.items():
            tasks = {
                task: row.normalised(shared[task]) if row.ranked else None
                for task, row in own.items()
            }
            known = [value for value in tasks.values() if value is not None]
            mean = fmean(known) if len(known) == len(self.boards) else None
            standings.append(
                Standing(None, agent, mean, tasks, all(r.shipped for r in own.values()))
            )
        standings.sort(key=lambda s: (s.normalised is None, -(s.normalised or 0), s.agent))
        means = [standing.normalised for standing in standings]
        return [
            s if s.normalised is None else s._replace(rank=means.index(s.normalised) + 1)
            for s in standings
        ]


def build(results: Sequence[Result], reference: Iterable[Result] = ()) -> Leaderboard:
    """Rank `results`, and with them the `reference` results for the same tasks and seeds."""
    rows, superseded = _rows(results)
    seeds: dict[tuple[str, str], set[int]] = defaultdict(set)
    for key, row in rows.items():
        seeds[key.task] |= {result.run.seed for result in row.results}
    comparable = [r for r in reference if r.run.seed in seeds.get(_task_key(r.run), ())]
    for key, row in _rows(comparable)[0].items():
        own = rows.setdefault(key, Row(row.agent, row.results, shipped=True))
        if _behave_alike(own, row):  # the user has rerun some of its seeds
            by_seed = {result.run.seed: result for result in (*row.results, *own.results)}
            rows[key] = Row(own.agent, [by_seed[seed] for seed in sorted(by_seed)], own.shipped)

    namesakes = Counter(agent for agent, _ in {(key.agent, key.target) for key in rows})
    by_task = defaultdict(list)
    for key, row in sorted(rows.items()):
        if namesakes[key.agent] > 1:
            row.agent = f"{key.agent} ({key.target})"
        by_task[key.task].append(row)
    order = {name: index for index, name in enumerate(TASKS)}
    tasks = sorted(by_task, key=lambda task: (order.get(task[0], len(order)), task))
    names = Counter(name for name, _ in tasks)  # a model that was fitted again keeps its name
    return Leaderboard([_board(by_task[task], names[task[0]] == 1) for task in tasks], superseded)


def _behave_alike(own: Row, shipped: Row) -> bool:
    """An edit that changes no number still changes the version."""
    merits = [
        (s.merit, shipped.by_seed[i].merit) for i, s in own.by_seed.items() if i in shipped.by_seed
    ]
    agree = bool(merits) and all(mine == theirs for mine, theirs in merits)
    return agree or own.run.version() == shipped.run.version()


class _Key(NamedTuple):
    task: tuple[str, str]
    agent: str
    target: str


def _task_key(run: Run) -> tuple[str, str]:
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


def _board(rows: list[Row], unique: bool) -> Board:
    def behind(row: Row, other: Row) -> int:
        """Worlds differ more than agents do, so agents are compared on their shared seeds."""
        lead = row.lead_over(other)
        return int(
            np.sign(
                -lead.mean if lead else (other.average("merit") or 0) - (row.average("merit") or 0)
            )
        )

    ranked = sorted((row for row in rows if row.ranked), key=functools.cmp_to_key(behind))
    places = [Place(None, row) for row in rows if row.sees_world]
    rank = 1
    for count, (row, following) in enumerate(itertools.zip_longest(ranked, ranked[1:]), 1):
        lead = row.lead_over(following) if following else None
        places.append(Place(rank, row, lead, following.agent if following else None))
        rank = rank if lead and lead.mean == 0 else count + 1
    places += [Place(None, row) for row in rows if not row.ranked and not row.sees_world]
    run = rows[0].run
    current = TASKS[run.task] == run.definition if run.task in TASKS else unique
    return Board(run.task if current else "@".join(_task_key(run)), run.definition, places)
