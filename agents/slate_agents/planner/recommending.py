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
    """A user's slate with its 95% interval, in the logs' ids, or in numbers if they have none."""

    user: str | int
    slate: list[Any]
    estimate: float  # the slate's expected responses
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
    """Choose each user's best slate on four fifths of the visits, and evaluate it on the rest.

    Args:
        logs: The data. The split keeps the slates of a visit together.
        repeats, candidates: Override the rule for repeats, and whether each user has a candidate
            set. By default both are inferred from the logs.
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
    values = estimate(problem, planner.posterior, held_out, slates, planner.rng)
    names = (users if logs.user_ids is None else logs.user_ids).tolist()
    items = (slates if logs.item_ids is None else logs.item_ids[slates]).tolist()
    return [
        Recommendation(
            name,
            slate,
            float(f"{mean:.3g}"),
            _rounded(low, ROUND_FLOOR),
            _rounded(high, ROUND_CEILING),
        )
        for name, slate, (mean, low, high) in zip(names, items, values.tolist(), strict=True)
    ]


def _rounded(bound: float, rounding: str) -> float:
    """Round outwards to two digits, since a slate can reach a sure click and a logit cannot."""
    return float(Context(2, rounding).create_decimal_from_float(bound))
