"""The best score so far, trial by trial."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.ticker import MaxNLocator
from optuna.trial import FrozenTrial

from slate_bench.reporting.figures import new_axes, save


def plot_progress(trials: Sequence[FrozenTrial], path: Path) -> None:
    numbers, scores = [t.number for t in trials], np.array([t.value for t in trials], float)
    figure, axes = new_axes("trial", "score on the tuning seeds")
    axes.plot(numbers, scores, "o", color="#9aa0a6", label="trial")
    axes.step(
        numbers, np.fmax.accumulate(scores), where="post", color="#0072b2", label="best so far"
    )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False)
    save(figure, path)
