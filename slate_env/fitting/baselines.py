"""The click-rate tables that a fitted model is compared with."""

import itertools

import numpy as np

from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Array, Floats, Ids
from slate_env.numerics.counting import renumber
from slate_env.response import table
from slate_env.response.metrics import slate_losses

_PSEUDO_COUNTS = (1, 3, 10, 30, 100, 300, 1000, 1e9)  # the grid for smoothing, in impressions


def baseline_probs(training: Logs, validation: Logs, test: Ids) -> dict[str, Array]:
    """Each table's click probabilities for the (N, k) `test` slates, in which a new item is -1.

    Smoothing is tuned on `validation`.
    """
    everything = np.concatenate([training.slates, validation.slates, test]) + 1
    items, slates = renumber(everything, training.n_items + 1)
    seen, validating, tested = np.split(slates, np.cumsum([len(training), len(validation)]))
    counts = table.cell_counts(seen, training.clicks, len(items))
    prior = np.tile(table.position_rates(training.clicks), (len(items), 1))

    def table_probs(slates: Array, weights: tuple[float, float]) -> Floats:
        return table.smoothed_rates(*counts, prior, *weights)[
            slates, np.arange(training.slate_size)
        ]

    def validation_loss(weights: tuple[float, float]) -> float:
        return float(slate_losses(table_probs(validating, weights), validation.clicks).mean())

    best = min(itertools.product(_PSEUDO_COUNTS, _PSEUDO_COUNTS), key=validation_loss)
    return {
        "item × position table": table_probs(tested, best),
        "position only": np.broadcast_to(prior[0], tested.shape),
    }
