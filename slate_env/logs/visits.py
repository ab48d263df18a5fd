"""Means over logs in which the slates of one visit count as one draw."""

import numpy as np

from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Array, Floats
from slate_env.numerics.counting import renumber


def standard_error(values: Floats, logs: Logs) -> float:
    """Of the mean of a value for each slate. Slates of one visit count as one draw."""
    visits = renumber(visits_of(logs), 2**63 - 1)[1]
    return float(np.linalg.norm(np.bincount(visits, values - values.mean())) / len(values))


def clearly_positive(values: Floats, logs: Logs, margin: float = 2) -> bool:
    """By that many standard errors."""
    enough = len(np.unique(visits_of(logs))) >= 8  # for a standard error to mean much
    return enough and bool(values.mean() > margin * standard_error(values, logs))


def visits_of(logs: Logs) -> Array:
    return np.arange(len(logs)) if logs.visits is None else logs.visits
