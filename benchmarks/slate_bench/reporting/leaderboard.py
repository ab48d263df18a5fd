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
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from slate_agents.registry import AGENTS
from slate_bench.results import Result, Run, Scores, digest
from slate_bench.tasks import TASKS, Task


class Estimate(NamedTuple):
    """A mean over seeds with its 95% Student-t interval, which one seed does not give."""

    mean: float
    low: float | None
    high: float | None

    @property
    def excludes_zero(self) -> bool | None:
        return None if self.low is None or self.high is None else not self.low <= 0 <= self.high


def estimate(values: ArrayLike) -> Estimate | None:
    sample = np.asarray(values, float)
    if len(sample) < 2:
        return Estimate(float(sample[0]), None, None) if len(sample) else None
    mean, error = float(sample.mean()), sample.std(ddof=1) / math.sqrt(len(sample))
    half = float(stdtrit(len(sample) - 1, 0.975) * error)
    return Estimate(mean, mean - half, mean + half)


@dataclass(repr=False)
class Row:
    """One version of one agent on one task."""

    agent: str
    results: list[Result]  # one for each seed, in order
    shipped: bool = False  # from the package's reference results

    def __repr__(self) -> str:
        return f"Row({self.agent!r} on {self.run.task!r}, runs={self.runs}, mean={self.mean})"

    @property
    def run(self) -> Run:
        return self.results[0].run

    @functools.cached_property
    def by_seed(self) -> dict[int, Scores]:
        return {result.run.seed: result.scores for result in self.results if result.scores}

    @property
    def scores(self) -> dict[int, float]:
        return {seed: scores.score for seed, scores in self.by_seed.items()}

    @property
    def failures(self) -> dict[int, str]:
        return {r.run.seed: r.error or "" for r in self.results if not r.scores}

    @property
    def runs(self) -> int:
        return len(self.by_seed)

    @functools.cached_property
    def score(self) -> Estimate | None:
        return estimate(list(self.scores.values()))

    @functools.cached_property
    def regret(self) -> Estimate | None:
        """Summed while learning, on an online task."""
        regrets = [scores.cumulative_regret for scores in self.by_seed.values()]
        return estimate([regret for regret in regrets if regret is not None])

    @property
    def cumulative_regret(self) -> float | None:
        return self.regret and self.regret.mean

    @property
    def mean(self) -> float | None:
        return self.score and self.score.mean

    @property
    def ci_low(self) -> float | None:
        return self.score and self.score.low

    @property
    def ci_high(self) -> float | None:
        return self.score and self.score.high

    @property
    def sees_world(self) -> bool:
        return self.run.target == AGENTS["oracle"].target

    @property
    def flattered(self) -> bool:
        """Whether the world is of the agent's own class of model."""
        return self.run.definition.context_model and self.run.target == AGENTS["planner"].target

    @property
    def ranked(self) -> bool:
        """A mean over the seeds that happened to work is not comparable."""
        return self.runs == len(self.results) and not self.sees_world

    def normalised(self, seeds: Iterable[int] = ()) -> float | None:
        """0 is the score of uniform slates, and 1 the yardstick's. By default, on all seeds."""
        chosen = [self.by_seed[seed] for seed in seeds or self.by_seed]
        spans = [(s.merit - s.uniform, s.yardstick - s.uniform) for s in chosen]
        return fmean(gain / span if span else 1.0 for gain, span in spans) if spans else None

    def average(self, field: str) -> float | None:
        values = [getattr(scores, field) for scores in self.by_seed.values()]
        return fmean(values) if values and None not in values else None

    def lead_over(self, other: "Row") -> Estimate | None:
        """The paired difference, on the seeds that both have. Online, it is regret saved."""
        unit = self.run.definition.budget if self.run.definition.by_regret else 1
        mine, theirs = self.by_seed, other.by_seed
        return estimate([unit * (mine[s].merit - theirs[s].merit) for s in mine if s in theirs])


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

    def by_track(self) -> dict[str, "Leaderboard"]:
        """Few agents run on more than one, so each has an overall ranking of its own."""
        tracks = dict.fromkeys(board.definition.track for board in self.boards)
        return {
            t: Leaderboard([b for b in self.boards if b.definition.track == t], []) for t in tracks
        }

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
        return [
            standing if standing.normalised is None else standing._replace(rank=rank)
            for rank, standing in enumerate(standings, 1)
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
        if own.run.version() == row.run.version():  # the user has rerun some of its seeds
            by_seed = {result.run.seed: result for result in (*row.results, *own.results)}
            own.results = [by_seed[seed] for seed in sorted(by_seed)]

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
    for rank, (row, following) in enumerate(itertools.pairwise(ranked), 1):
        places.append(Place(rank, row, row.lead_over(following), following.agent))
    places += [Place(len(ranked), last) for last in ranked[-1:]]
    places += [Place(None, row) for row in rows if not row.ranked and not row.sees_world]
    run = rows[0].run
    current = TASKS[run.task] == run.definition if run.task in TASKS else unique
    return Board(run.task if current else "@".join(_task_key(run)), run.definition, places)
