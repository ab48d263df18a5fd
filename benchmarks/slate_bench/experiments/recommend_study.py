"""How often `recommend` is right, on worlds of users whose behaviour is known."""

from typing import Any, NamedTuple

import numpy as np

from slate_agents.planner.recommending import recommend
from slate_bench.evaluation.repeatable import repeatable
from slate_bench.experiments.known_users import KnownUsers
from slate_env.search.ascent import coordinate_ascent


class Trial(NamedTuple):
    """One world. The values are the true expected clicks."""

    value: float  # of the recommended slate
    most_clicked: float  # of the items with the most clicks, in that order
    logged: float
    optimum: float
    estimate: float
    ci_low: float
    ci_high: float
    better: bool
    click_model: str


def trial(kind: str, confounded: bool, n_slates: int, seed: int) -> Trial:
    users = KnownUsers(kind, seed)
    logs = users.logs(n_slates, confounded)
    with repeatable(0):
        (found,) = recommend(logs)
    k, clicks = logs.slate_size, np.bincount(logs.slates[logs.clicks], minlength=logs.n_items)
    near = np.argsort(-users.appeals)[:30]
    best = coordinate_ascent(users.value, near, near[None, :k], True)
    value, most_clicked, optimum = users.value(
        np.array([found.slate, np.argsort(-clicks)[:k], best])
    )
    logged = users.value(logs.slates[:: n_slates // 1000 + 1]).mean()
    return Trial(value, most_clicked, logged, optimum, *found[2:], found.better, found.click_model)


def summary(trials: list[Trial]) -> dict[str, Any]:
    """Leads are shares of the optimum, with their standard errors."""
    value, most_clicked, logged, optimum, estimate, low, high = np.array([t[:7] for t in trials]).T
    names, counts = np.unique([t.click_model for t in trials], return_counts=True)
    figures = {
        "worlds": len(trials),
        "coverage": ((low <= value + 1e-9) & (value <= high + 1e-9)).mean(),
        "width": ((high - low) / value).mean(),
        "bias": (estimate / value).mean() - 1,
        "of_optimum": (value / optimum).mean(),
        "better": np.mean([t.better for t in trials]),
        "wrongly_better": np.mean([t.better and t.value <= t.logged + 1e-9 for t in trials]),
    }
    for name, rival in {"most_clicked": most_clicked, "logged": logged}.items():
        leads = (value - rival) / optimum
        figures |= {
            f"over_{name}": leads.mean(),
            f"over_{name}_error": leads.std() / len(leads) ** 0.5,
        }
    return figures | {"click_models": dict(zip(names.tolist(), counts.tolist(), strict=True))}
