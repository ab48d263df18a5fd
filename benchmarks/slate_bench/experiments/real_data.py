"""Figures 5 and 6: the paper's experiments on a world that was fitted to real logs."""

from matplotlib.figure import Figure

from slate_bench.reporting.figures import add_legend, colours, draw_curves, tidy
from slate_bench.reporting.leaderboard import Board, Leaderboard
from slate_env import Logs


def figures(leaderboard: Leaderboard, logs: Logs) -> dict[str, Figure]:
    """By file name, for the boards of fitted worlds that there are."""
    fitted = [board for board in leaderboard.boards if "model" in board.definition.arguments]
    whole = [board for board in fitted if "most_responses" not in board.definition.details]
    whole.sort(key=lambda board: board.definition.arguments.get("n_items", 0))
    limited = [board for board in fitted if board not in whole]
    limited.sort(key=lambda board: -board.definition.details["most_responses"])
    found = {"responses.png": _histogram(logs)}
    for name, boards in {"real-data.png": whole, "generalisation.png": limited}.items():
        if boards:
            found[name] = _curves(leaderboard, boards)
    return found


def _histogram(logs: Logs) -> Figure:
    figure = Figure(figsize=(4.6, 3.2), layout="constrained")
    axes = tidy(figure.add_subplot(xlabel="responses in a slate", ylabel="logged slates"))
    axes.bar_label(axes.bar(range(logs.slate_size + 1), logs.histogram()), fmt="{:,.0f}", size=8)
    return figure


def _curves(leaderboard: Leaderboard, boards: list[Board]) -> Figure:
    figure = Figure(figsize=(max(3.8 * len(boards), 7), 4.2), layout="constrained")
    (row,) = figure.subplots(1, len(boards), sharey=True, squeeze=False)
    for axes, board in zip(row, boards, strict=True):
        tidy(axes).set_xlabel("training step")
        axes.set_title(board.task, size=9, parse_math=False)
        draw_curves(axes, [row for row in board.rows if row.rank], colours(leaderboard))
    row[0].set_ylabel("expected responses")
    add_legend(figure, row)
    return figure
