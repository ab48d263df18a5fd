"""Results, grouped and ranked. Every format prints what this module works out."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np

from slate_bench.reporting.grouping import rows_by_task
from slate_bench.results.definition import Definition
from slate_bench.results.record import Result
from slate_bench.results.rows import Row
from slate_bench.tasks.finding import reference_definitions
from slate_bench.tracks import TRACKS, Track


@dataclass
class Board:
    """The table of one definition of one task."""

    task: str
    definition: Definition
    rows: list[Row]  # the oracle, then by rank, then those that failed

    @property
    def track(self) -> Track:
        return TRACKS[self.definition.family]

    @property
    def shared_seeds(self) -> list[int]:
        """Those that every ranked agent has."""
        seeds = [set(row.by_seed) for row in self.rows if row.rank]
        return sorted(set.intersection(*seeds)) if seeds else []

    @property
    def has_regret(self) -> bool:
        return any(row.regret for row in self.rows)


class Standing(NamedTuple):
    """An agent's place over all the tasks shown. It has a rank only if it finished them all."""

    rank: int | None
    agent: str
    normalised: float | None
    tasks: dict[str, float | None]


@dataclass
class Leaderboard:
    boards: list[Board]
    superseded: list[Result]  # of agents' older versions, which are not shown

    def groups(self) -> dict[str, "Leaderboard"]:
        """Those that get an overall ranking: a track's reference tasks, and apart its others."""
        groups: dict[str, Leaderboard] = {}
        for board in self.boards:
            kind = ", fitted" if "model" in board.definition.arguments else ", other tasks"
            name = board.definition.track + kind * (board.task not in reference_definitions())
            if any(row.normalised is not None for row in board.rows):
                groups.setdefault(name, Leaderboard([], [])).boards.append(board)
        return groups

    def overall(self) -> list[Standing]:
        scores: dict[str, dict[str, float | None]] = defaultdict(dict)
        for board in self.boards:
            shared = board.shared_seeds
            for row in (row for row in board.rows if not row.sees_world):
                seeds = shared or row.by_seed
                scores[row.agent][board.task] = row.normalised_on(seeds) if row.ranked else None
        standings = []
        for agent, tasks in scores.items():
            known = [value for value in tasks.values() if value is not None]
            mean = fmean(known) if len(known) == len(self.boards) else None
            standings.append(Standing(None, agent, mean, tasks))
        standings.sort(key=lambda s: (s.normalised is None, -(s.normalised or 0), s.agent))
        means = [standing.normalised for standing in standings]
        return [
            s if s.normalised is None else s._replace(rank=means.index(s.normalised) + 1)
            for s in standings
        ]


def build(results: Sequence[Result], reference: Iterable[Result] = ()) -> Leaderboard:
    """Rank `results`, and with them the `reference` results for the same tasks and seeds."""
    by_task, superseded = rows_by_task(results, list(reference))
    definitions = reference_definitions()
    order = {name: index for index, name in enumerate(definitions)}
    # A task keeps its name when its model or its code changes. The newest one is shown under it.
    newest = {key[0]: key for key in sorted(by_task, key=lambda key: _last_time(by_task[key]))}
    boards = []
    for key in sorted(by_task, key=lambda key: (order.get(key[0], len(order)), key)):
        name, definition = key[0], by_task[key][0].run.definition
        current = definitions[name] == definition if name in definitions else newest[name] == key
        boards.append(_board(name if current else "@".join(key), by_task[key]))
    return Leaderboard(boards, superseded)


def _last_time(rows: list[Row]) -> float:
    return max(result.time for row in rows for result in row.results)


def _board(task: str, rows: list[Row]) -> Board:
    def behind(row: Row, other: Row) -> int:
        """Worlds differ more than agents do, so agents are compared on their shared seeds."""
        if lead := row.lead_over(other):
            return int(np.sign(-lead.mean))
        return int(np.sign((other.average("objective") or 0) - (row.average("objective") or 0)))

    ranked = sorted((row for row in rows if row.ranked), key=functools.cmp_to_key(behind))
    rank = 1
    for count, (row, below) in enumerate(itertools.zip_longest(ranked, ranked[1:]), 1):
        row.rank = rank
        if below:
            row.lead_estimate, row.next_agent = row.lead_over(below), below.agent
        rank = rank if row.lead == 0 else count + 1
    for row in rows:
        row.task = task
        if row.run.definition.details.get("can_rank") is False:  # its leads would be of noise
            row.lead_estimate = row.next_agent = None
    oracles = [row for row in rows if row.sees_world]
    failed = [row for row in rows if not row.ranked and not row.sees_world]
    return Board(task, rows[0].run.definition, [*oracles, *ranked, *failed])
