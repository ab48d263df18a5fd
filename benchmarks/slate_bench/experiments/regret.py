"""Cumulative regret against time, and for assortments against the lower bound and the catalogue."""

import numpy as np
from matplotlib.figure import Figure

from slate_bench.reporting.figures import add_legend, colours, draw_regrets, tidy
from slate_bench.reporting.leaderboard import Board, Leaderboard
from slate_bench.results.rows import Row
from slate_bench.tasks.finding import find_task
from slate_bench.tasks.named import NamedTask

SIZES = (25, 100, 400, 1600)
# An agent, and the settings that differ from its defaults.
RULES: tuple[tuple[str, dict[str, object]], ...] = (
    ("mnl-thompson", {}),
    ("mnl-ucb", {}),
    ("mnl-ucb", {"confidence": 48.0}),
)
_SLATE_SIZE = 10


def assortment_of(n_items: int) -> NamedTask:
    return find_task("assortment", {} if n_items == 100 else {"arguments": {"n_items": n_items}})


def against_time(leaderboard: Leaderboard) -> Figure:
    boards = [board for board in leaderboard.boards if board.has_regret]
    columns = min(len(boards), 3)
    rows = -(-len(boards) // columns)
    figure = Figure(figsize=(max(4.2 * columns, 7), 3.3 * rows + 0.5), layout="constrained")
    for place, board in enumerate(boards, 1):
        axes = tidy(
            figure.add_subplot(
                rows, columns, place, xlabel="interactions", ylabel="cumulative regret"
            )
        )
        axes.set_title(board.task, parse_math=False)
        draw_regrets(axes, board, colours(leaderboard))
    add_legend(figure, figure.axes)
    return figure


def against_the_bound(leaderboard: Leaderboard) -> Figure:
    """On log axes, from runs of `RULES` at `SIZES`. The bound's constant is arbitrary."""
    figure, boards = Figure(figsize=(9, 4), layout="constrained"), _by_size(leaderboard)
    by_time, by_size = map(tidy, figure.subplots(1, 2))
    colour_of, budget = colours(leaderboard), boards[100].definition.budget
    draw_regrets(by_time, boards[100], colour_of)
    for agent, regrets in _regrets_by_size(boards).items():
        by_size.plot(list(boards), regrets, "o-", color=colour_of[agent])
    times, sizes = np.array([1, budget]), np.array(SIZES)
    for axes, x, product in ((by_time, times, 100 * times), (by_size, sizes, sizes * budget)):
        axes.plot(x, np.sqrt(product / _SLATE_SIZE) / 10, "k:", label="√(nT/k) / 10")
    by_time.set_ylim(0.1, None)
    by_time.set(
        xscale="log", yscale="log", xlabel="customers T, at 100 items", ylabel="cumulative regret"
    )
    by_size.set(xscale="log", yscale="log", xlabel=f"items n, after {budget:,} customers")
    add_legend(figure, [by_time])
    return figure


def slopes(leaderboard: Leaderboard) -> dict[str, dict[str, object]]:
    """Of the logarithm of mean regret: in log T over the last tenfold of T, and in log n."""
    boards = _by_size(leaderboard)
    by_size = _regrets_by_size(boards)
    return {
        row.agent: {
            "regret_by_size": dict(zip(boards, by_size[row.agent], strict=True)),
            "slope_in_time": _slope_in_time(row),
            "slope_in_size": np.polyfit(np.log(list(boards)), np.log(by_size[row.agent]), 1)[0],
        }
        for row in boards[100].rows
    }


def _slope_in_time(row: Row) -> float:
    curves = [scores.regret for scores in row.by_seed.values() if scores.regret]
    times, means = (
        np.array(curves[0]["interactions"]),
        np.mean([c["regret"] for c in curves], axis=0),
    )
    late = times >= times[-1] / 10
    return float(np.polyfit(np.log(times[late]), np.log(means[late]), 1)[0])


def _by_size(leaderboard: Leaderboard) -> dict[int, Board]:
    boards = {board.definition.arguments.get("n_items", 100): board for board in leaderboard.boards}
    return dict(sorted(boards.items()))


def _regrets_by_size(boards: dict[int, Board]) -> dict[str, list[float]]:
    regrets: dict[str, list[float]] = {}
    for board in boards.values():
        for row in board.rows:
            regrets.setdefault(row.agent, []).append(row.cumulative_regret or 0)
    return regrets
