"""From logs to the best slate for each user, with no benchmark around it."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any, NamedTuple

import numpy as np

from slate_agents.planner.agent import Planner
from slate_agents.planner.estimates import estimate
from slate_agents.problem import Problem
from slate_env.core.world import Repeats
from slate_env.logs.limits import limits_of, refuse_unusable
from slate_env.logs.logs import Logs
from slate_env.logs.splits import split
from slate_env.numerics.arrays import Array
from slate_env.numerics.checks import whole_number

_HELD_OUT = 0.2


class Recommendation(NamedTuple):
    """In the logs' own ids, or in numbers where they have none."""

    user: str | int
    slate: list[Any]
    estimate: float  # responses to the slate
    ci_low: float
    ci_high: float


def recommend(
    logs: Logs,
    *,
    repeats: Repeats | None = None,
    candidates: bool | None = None,
    item_features: Array | None = None,
    seed: int = 0,
) -> list[Recommendation]:
    """Search four fifths of the visits for each user's best slate, and value it on the rest.

    Args:
        logs: Slates of one visit stay on one side.
        repeats, candidates: Overrule what the logs say of repeats, and of users' short lists.
        item_features: (n_items, d), such as embeddings.
        seed: Fixes the split and the search.
    """
    refuse_unusable(logs)
    rule, sets = limits_of(logs, repeats, candidates)
    sizes = logs.n_items, logs.slate_size, logs.n_users
    problem = Problem(*sizes, rule, item_features=item_features, candidates=sets)
    searched, held_out = split(logs, _HELD_OUT, whole_number("seed", seed, 0), "recommend")
    planner = Planner(problem, seed=seed)
    planner.fit(searched)
    slates = planner.act(users := np.arange(logs.n_users))
    values = estimate(problem, planner.belief, held_out, slates, planner.rng)
    names = (users if logs.user_ids is None else logs.user_ids).tolist()
    items = (slates if logs.item_ids is None else logs.item_ids[slates]).tolist()
    return [
        Recommendation(
            name,
            slate,
            float(f"{mean:.3g}"),
            _outwards(low, ROUND_FLOOR),
            _outwards(high, ROUND_CEILING),
        )
        for name, slate, (mean, low, high) in zip(names, items, values.tolist(), strict=True)
    ]


def _outwards(bound: float, rounding: str) -> float:
    """To two digits. A logistic model never quite reaches a sure click, though a slate can."""
    return float(Context(2, rounding).create_decimal_from_float(bound))
