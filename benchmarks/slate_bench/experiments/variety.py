"""Clicks against variety as β moves."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from matplotlib.figure import Figure

from slate_bench.reporting.figures import new_axes
from slate_bench.results.rows import Row

BETAS = (0.01, 0.1, 0.3, 0.6, 0.8, 0.9, 1.0, 3.0)


def summary(row: Row) -> dict[str, Any]:
    """The KL is that of the last training batch, in nats per slate."""
    return {
        "beta": row.run.settings["beta"],
        "mean": row.mean,
        "ci_low": row.ci_low,
        "ci_high": row.ci_high,
        "distinct_slates": row.average("distinct_slates"),
        "kl": fmean(scores.curve["kl"][-1] or 0 for scores in row.by_seed.values()),
    }


def clicks_against_variety(points: Sequence[dict[str, Any]]) -> Figure:
    figure, axes = new_axes("different slates among 100,000", "expected clicks")
    axes.plot(*zip(*((p["distinct_slates"], p["mean"]) for p in points), strict=True), "o-")
    for point in points:
        x = point["distinct_slates"]
        if point["ci_low"] is not None:
            axes.vlines(x, point["ci_low"], point["ci_high"], alpha=0.4)
        axes.annotate(
            f"β = {point['beta']:g}",
            (x, point["mean"]),
            (6, -11 if point is points[-1] else 3),
            textcoords="offset points",
            size=8,
        )
    axes.set_xscale("log")
    axes.margins(x=0.15)
    return figure
