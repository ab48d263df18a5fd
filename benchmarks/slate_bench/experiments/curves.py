"""Figures 4 and 7: learning curves, by the true world and by the paper's stand-in for it."""

from matplotlib.figure import Figure

from slate_bench.reporting.figures import add_legend, colours, draw_curves, tidy
from slate_bench.reporting.leaderboard import Leaderboard

TASKS = ("sim-100", "sim-1000", "personal")
_EVALUATORS = {"score": "true world", "model_score": "distilled model"}


def learning_curves(leaderboard: Leaderboard) -> Figure:
    boards = [board for board in leaderboard.boards if board.task in TASKS]
    figure = Figure(figsize=(4.2 * len(boards), 7), layout="constrained")
    grid = figure.subplots(2, len(boards), sharey=True, squeeze=False)
    colour_of = colours(leaderboard)
    for row, (measure, evaluator) in zip(grid, _EVALUATORS.items(), strict=True):
        for axes, board in zip(row, boards, strict=True):
            tidy(axes).set(title=f"{board.task}, by the {evaluator}", xlabel="training step")
            draw_curves(axes, [row for row in board.rows if row.rank], colour_of, measure)
        row[0].set_ylabel("expected clicks")
    add_legend(figure, grid[0])
    return figure
