"""The rows of a leaderboard that differ only in one swept value."""

from collections import defaultdict
from dataclasses import dataclass
from numbers import Real
from typing import Any

from msgspec.structs import replace

from slate_bench.reporting.leaderboard import Board, Leaderboard
from slate_bench.results.definition import digest
from slate_bench.results.labels import without_note
from slate_bench.results.rows import Row
from slate_bench.tasks.sweeps import bare
from slate_bench.tracks.columns import Measure


@dataclass
class Sweep:
    task: str
    name: str  # of what varies
    values: list[Any]
    measure: Measure
    series: dict[str, list[Row | None]]  # each agent's row at each value

    @property
    def title(self) -> str:
        return f"Sweep of {self.name} on {self.task}"

    @property
    def is_numeric(self) -> bool:
        return all(isinstance(v, Real) and not isinstance(v, bool) for v in self.values)


def sweeps_of(leaderboard: Leaderboard) -> list[Sweep]:
    """One for each swept name on each task. Only the points of the latest one count.

    Other points may have been run with older code or files.
    """
    groups: dict[tuple[str, ...], list[tuple[Board, Row]]] = defaultdict(list)
    for board in (board for board in leaderboard.boards if board.task == board.rows[0].run.task):
        for row in board.rows:
            for name in row.sweep:
                task = (
                    board.task if _is_setting(name, row) else without_note(board.task, bare(name))
                )
                groups[task, name, _rest_of(board, name, row)].append((board, row))
    found = (_sweep(task, name, pairs) for (task, name, _), pairs in groups.items())
    return [sweep for sweep in found if len(sweep.values) > 1]


def _is_setting(name: str, row: Row) -> bool:
    return name != "budget" and not name.startswith("world.") and bare(name) in row.settings


def _rest_of(board: Board, name: str, row: Row) -> str:
    """The hash of the definition, without what is swept."""
    definition = board.definition
    if name == "budget":
        definition = replace(definition, budget=0)
    elif not _is_setting(name, row):
        others = {key: value for key, value in definition.arguments.items() if key != bare(name)}
        definition = replace(definition, arguments=others)
    return digest(replace(definition, behaviour=""))


def _sweep(task: str, name: str, pairs: list[tuple[Board, Row]]) -> Sweep:
    results = [r for _, row in pairs for r in row.results if name in r.sweep_ids]
    latest = max(results, key=lambda result: result.time).sweep_ids[name]
    board = pairs[0][0]
    rows = [row for _, row in pairs if any(r.sweep_ids.get(name) == latest for r in row.results)]
    values = list({digest(row.sweep[name]): row.sweep[name] for row in rows}.values())
    sweep = Sweep(task, name, values, board.track.headline(rows), {})
    values.sort(key=None if sweep.is_numeric else str)
    for row in rows:
        agent = without_note(row.agent, bare(name)) if _is_setting(name, row) else row.agent
        sweep.series.setdefault(agent, [None] * len(values))[values.index(row.sweep[name])] = row
    if _is_setting(name, rows[0]):  # an agent that lacks it is the same at every value
        for row in board.rows:
            if bare(name) not in row.settings and not row.reference:
                sweep.series[row.agent] = [row] * len(values)
    return sweep
