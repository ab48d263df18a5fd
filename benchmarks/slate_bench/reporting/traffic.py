"""A picture of a fitted world's clicks beside the real ones."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from slate_bench.reporting.figures import tidy
from slate_env.response.traffic import Traffic
from slate_env.storage.files import written_whole

_PANELS = (
    ("Clicks a slate", "clicks", 0),
    ("Click rate", "position", 1),
    ("Where the last click falls", "position", 1),
)


def save_traffic_picture(real: Traffic, simulated: Traffic, path: Path) -> None:
    figure = Figure(figsize=(10.5, 3.2), layout="constrained")
    panels = zip(figure.subplots(1, 3), _PANELS, real[:3], simulated[:3], strict=True)
    for axes, (title, label, first), seen, drawn in panels:
        places = first + np.arange(len(seen))
        errors = 1.96 * np.sqrt(seen * (1 - seen) / real.slates)
        axes.bar(
            places - 0.2, seen, 0.4, yerr=errors, color="#9aa0a6", label="real, with 95% intervals"
        )
        axes.bar(places + 0.2, drawn, 0.4, color="#0072b2", label="simulated")
        tidy(axes).set(title=title, xlabel=label, ylabel="share of slates" * (not first))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(),
        loc="outside lower center",
        ncols=2,
        frameon=False,
    )
    with written_whole(path) as temporary:
        figure.savefig(temporary, format="png", dpi=120)
