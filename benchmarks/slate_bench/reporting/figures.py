"""A task's figures. Agents are marked by colour and rank, as in the table above them."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from slate_bench.reporting.leaderboard import Board, Leaderboard
from slate_bench.reporting.sweeps import Sweep
from slate_bench.results.intervals import estimate
from slate_bench.results.rows import Row
from slate_bench.terminal import printable
from slate_env.numerics.arrays import Floats
from slate_env.storage.files import written_whole

_PALETTE = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#7a4fb5", "#8c564b", "#9a9a00", "#17becf", "#b2182b", "#4d4d4d"),
)
_MOST_DRAWN = 16
_NEUTRAL = {"oracle": "#222222", "random": "#9aa0a6"}


def colours(leaderboard: Leaderboard) -> dict[str, str]:
    """One colour for each agent, the same in every task."""
    agents = [
        standing.agent for standing in leaderboard.overall() if standing.agent not in _NEUTRAL
    ]
    chosen = {agent: _PALETTE[index % len(_PALETTE)] for index, agent in enumerate(agents)}
    return defaultdict(lambda: _NEUTRAL["oracle"], chosen | _NEUTRAL)


def new_axes(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(5.2, 3.5))
    figure.subplots_adjust(0.14, 0.15, 0.97, 0.97)  # an automatic layout would draw it all twice
    return figure, tidy(figure.add_subplot(xlabel=x_label, ylabel=y_label))


def tidy(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#eceef0")
    axes.set_axisbelow(True)
    return axes


def add_legend(figure: Figure, all_axes: Iterable[Axes]) -> None:
    """One for all, below them."""
    lines = {line.get_label(): line for axes in all_axes for line in axes.lines}
    legend = figure.legend(
        handles=list(lines.values()), loc="outside lower center", ncols=5, frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)


def save(figure: Figure, path: Path) -> None:
    with written_whole(path) as scratch:
        figure.savefig(scratch, format=path.suffix[1:], dpi=110)


def drawn(board: Board) -> Board:
    """With as many agents as a figure can tell apart: the user's own first, and then the best."""
    kept = sorted(board.rows, key=lambda row: (row.agent not in _NEUTRAL, row.reference))
    return replace(board, rows=[row for row in board.rows if row in kept[:_MOST_DRAWN]])


def learning_curves(board: Board, colour_of: Mapping[str, str]) -> Figure:
    figure, axes = new_axes("training step", "score")
    draw_curves(axes, board.rows, colour_of)
    return figure


def draw_curves(
    axes: Axes, rows: Iterable[Row], colour_of: Mapping[str, str], measure: str = "score"
) -> None:
    """Means with 95% bands. An agent that reports no progress is a dashed line at its score."""
    first_steps = []
    for row in rows:
        colour = colour_of[row.agent]
        if len(band := _band(row, measure)):
            marker = "." if len(band) == 1 else ""
            axes.plot(band[:, 0], band[:, 1], color=colour, marker=marker, label=row.agent)
            limits = axes.dataLim.frozen()
            axes.fill_between(*band[:, [0, 2, 3]].T, color=colour, alpha=0.15, linewidth=0)
            if row.runs < 5:  # such a band is so wide that it would flatten the curves
                axes.dataLim.set_points(limits.get_points())
            first_steps.append(band[0, 0])
        elif (final := row.average(measure)) is not None:
            axes.axhline(final, color=colour, linestyle="--", linewidth=1.2, label=row.agent)
    if first_steps:
        axes.set_xscale("log" if min(first_steps) > 0 else "symlog")


def regret_curves(board: Board, colour_of: Mapping[str, str]) -> Figure:
    figure, axes = new_axes("interactions", "cumulative regret")
    figure.subplots_adjust(left=0.18)
    draw_regrets(axes, board, colour_of)
    return figure


def draw_regrets(axes: Axes, board: Board, colour_of: Mapping[str, str]) -> None:
    """Means with 95% bands. `random` may run off the top. Far-apart agents get a log scale."""
    tops = []
    for row in (row for row in board.rows if not row.sees_world):
        if curves := [scores.regret for scores in row.by_seed.values() if scores.regret]:
            at_each = zip(*(curve["regret"] for curve in curves), strict=True)
            x, colour = curves[0]["interactions"], colour_of[row.agent]
            mean, low, high = np.array(list(map(row.regret_after, x, at_each)), float).T
            axes.plot(x, mean, color=colour, label=row.agent)
            axes.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)
            tops += [np.fmax(mean[-1], high[-1])] * (row.agent != "random")
    axes.locator_params(nbins=5)
    if 0 < 10 * min(tops, default=0) < max(tops, default=0):
        axes.set(yscale="log", ylim=(min(tops) / 10, 2 * max(tops)))
    elif max(tops, default=0) > 0:
        axes.set_ylim(0, 1.1 * max(tops))


def score_against_cost(board: Board, colour_of: Mapping[str, str]) -> Figure:
    figure, axes = new_axes("training time, seconds", "score")
    axes.set(xscale="log", autoscalex_on=False)  # which could not scale one point
    costs = []
    for row in board.rows:
        if row.rank and row.score:
            seconds = max(row.train_seconds or 0, 1e-3)
            costs.append(seconds)
            if row.ci_low is not None and row.ci_high is not None:
                axes.vlines(seconds, row.ci_low, row.ci_high, color=colour_of[row.agent])
            axes.plot(seconds, row.score.mean, "o", color=colour_of[row.agent], markersize=13)
            axes.text(
                seconds,
                row.score.mean,
                str(row.rank),
                color="white",
                size=8,
                ha="center",
                va="center_baseline",
            )
    axes.margins(y=0.08)
    axes.set_xlim(min(costs, default=1) / 2, max(costs, default=1) * 2)
    return figure


def sweep_plot(sweep: Sweep) -> Figure:
    """Means with 95% bands. Positive values that span a factor of 20 get a log scale."""
    figure = Figure(figsize=(7.2, 4), layout="constrained")
    axes = tidy(figure.add_subplot())
    x = np.array(sweep.values if sweep.is_numeric else range(len(sweep.values)), float)
    palette = itertools.cycle(_PALETTE)
    for agent, rows in itertools.islice(sweep.series.items(), _MOST_DRAWN):
        found = (sweep.measure.of(row) if row and not row.failed else None for row in rows)
        mean, low, high = np.array([each or (None,) * 3 for each in found], float).T
        colour = _NEUTRAL.get(agent) or next(palette)
        axes.plot(
            x, mean, "o--" if agent in _NEUTRAL else "o-", color=colour, label=printable(agent)
        )
        axes.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)
    if x.min() > 0 and x.max() >= 20 * x.min():
        axes.set_xscale("log")
        axes.minorticks_off()
    if len(x) <= 8 or not sweep.is_numeric:
        axes.set_xticks(x, [printable(str(value)) for value in sweep.values], parse_math=False)
    axes.set_title(printable(sweep.title), size=11, parse_math=False, wrap=True)
    axes.set_xlabel(printable(sweep.name), parse_math=False)
    axes.set_ylabel(sweep.measure.heading)
    names = [str(line.get_label()) for line in axes.lines]
    legend = figure.legend(axes.lines, names, loc="outside right center", frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def _band(row: Row, measure: str) -> Floats:
    """Step, mean, low and high. A run's score holds until its next point."""
    curves = [
        np.array([scores.curve["step"], scores.curve[measure]], float)
        for scores in row.by_seed.values()
        if measure in scores.curve
    ]
    steps = np.unique(np.concatenate([curve[0] for curve in curves] or [[]]))
    held = [
        curve[1][np.maximum(np.searchsorted(curve[0], steps, "right") - 1, 0)] for curve in curves
    ]
    return np.array(
        [
            (step, *(estimate(at, *row.bounds) or ()))
            for step, at in zip(steps, zip(*held, strict=True), strict=True)
        ],
        float,
    )
