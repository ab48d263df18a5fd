"""From logs to the best slate for each user, with no benchmark around it."""

from collections.abc import Collection, Mapping
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any, NamedTuple

import numpy as np

from slate_agents.planner.agent import Planner
from slate_agents.planner.by_id import ById
from slate_agents.planner.by_id_estimates import estimate_by_id
from slate_agents.planner.drift import drifts_along_rows, first_over_last
from slate_agents.planner.estimates import estimate
from slate_agents.planner.offers import allowed_items
from slate_agents.planner.posterior import Posterior, probit_scale
from slate_agents.problem import Problem
from slate_env.core.world import Repeats
from slate_env.logs.limits import limits_of, refuse_unusable
from slate_env.logs.logs import Logs
from slate_env.logs.splits import split
from slate_env.logs.visits import clearly_positive
from slate_env.numerics.arrays import Array, Floats
from slate_env.numerics.checks import whole_number
from slate_env.numerics.counting import renumber
from slate_env.response.context import sigmoid
from slate_env.response.id_model import IdModel
from slate_env.response.metrics import slate_losses

_HELD_OUT = 0.2


class _Answer(NamedTuple):
    user: str | int
    slate: list[Any]
    estimate: float
    ci_low: float
    ci_high: float


class Recommendation(_Answer):
    """A user's slate in the logs' ids, or else in numbers. It unpacks as its first five fields.

    Attributes:
        user, slate: Who gets what.
        estimate, ci_low, ci_high: The slate's expected responses, and their 95% interval.
        as_logged: The mean responses to this user's logged slates, or None if there are none.
        better: Whether the logs show a gain over those, allowing for the error of both figures.
        click_model: The name of the one that was chosen.
    """

    as_logged: float | None = None
    better: bool = False
    click_model: str = ""

    def _asdict(self) -> dict[str, Any]:
        return super()._asdict() | {"as_logged": self.as_logged, "better": self.better}


def recommend(
    logs: Logs,
    *,
    repeats: Repeats | None = None,
    candidates: bool | None = None,
    item_features: Array | None = None,
    among: Collection[Any] | Mapping[Any, Collection[Any]] | None = None,
    exclude: Collection[Any] = (),
    seed: int = 0,
) -> list[Recommendation]:
    """Each user's best slate, and what it is worth at the end of the logs.

    Args:
        logs: The data. Every split keeps the slates of a visit together.
        repeats, candidates: Override the rule for repeats, and whether each user has a candidate
            set. By default both are inferred from the logs.
        item_features: (n_items, d), such as embeddings. By default, the logs' own.
        among: The ids of the items to choose from, or such ids for each user's id.
        exclude: The ids of items that no slate may hold.
        seed: Fixes the splits and the search.
    """
    refuse_unusable(logs)
    rule, sets = limits_of(logs, repeats, candidates)
    sizes = logs.n_items, logs.slate_size, logs.n_users
    features = logs.item_features if item_features is None else item_features
    problem = Problem(*sizes, rule, item_features=features, candidates=sets)
    allowed, excluded = allowed_items(
        logs, sets, among, exclude, logs.slate_size if rule == "ignore" else 1
    )
    # Logs with no times may still be in the order of time, though perhaps with the latest first.
    if undated := drifts_along_rows(logs):
        logs = logs.changed(times=np.arange(len(logs)))
    fit, users = ById(problem, logs, whole_number("seed", seed, 0)), np.arange(logs.n_users)

    values, planner = None, Planner(problem, seed=seed)
    if fit.may_have_context():  # such a model overrates its own best slate, so a fifth is held out
        searched, held_out = split(logs, _HELD_OUT, seed, "recommend")
        if planner.fit_context(searched, allowed, excluded) and _adds_to(
            fit, planner.posterior, searched, held_out
        ):
            slates, model = planner.act(users), None
            values = estimate(problem, planner.posterior, held_out, slates, planner.rng)
    if values is None:
        slates, model = fit.best_slates(allowed, excluded), fit.model
        values = estimate_by_id(fit, slates)

    logged, better = _against_the_logs(logs, values, model)
    if undated and model:
        first = values * first_over_last(model, logs)
        values[:, 1], values[:, 2] = (
            np.minimum(values, first)[:, 1],
            np.maximum(values, first)[:, 2].clip(max=logs.slate_size),
        )
    names = (users if logs.user_ids is None else logs.user_ids).tolist()
    items = (slates if logs.item_ids is None else logs.item_ids[slates]).tolist()
    found = []
    for user, (mean, low, high) in enumerate(values.tolist()):
        ends = _rounded(low, ROUND_FLOOR), _rounded(high, ROUND_CEILING)
        found.append(
            answer := Recommendation(names[user], items[user], float(f"{mean:.3g}"), *ends)
        )
        answer.as_logged = None if np.isnan(logged[user]) else float(f"{logged[user]:.3g}")
        answer.better = bool(better[user])
        answer.click_model = model.click_model.name if model else "independent"
    return found


def _adds_to(fit: ById, posterior: Posterior, searched: Logs, held_out: Logs) -> bool:
    """Whether it has effects of neighbours, or predicts clearly better than effects by id."""
    if any(terms.family.others for terms in posterior.terms.values()):
        return True
    means, variances = posterior.moments(held_out.slates, held_out.users)
    probs = fit.fitted_to(searched).marginals(held_out.slates, held_out.users)
    gains = slate_losses(probs, held_out.clicks) - slate_losses(
        sigmoid(means * probit_scale(variances)), held_out.clicks
    )
    return clearly_positive(gains, held_out)


def _against_the_logs(logs: Logs, values: Floats, model: IdModel | None) -> tuple[Floats, Array]:
    """Each user's logged mean, and whether their slate's value is clearly above it.

    Under a trend, the logged slates count for what they would get at the end of the logs.
    """
    clicks, counts = logs.clicks.sum(axis=1), np.bincount(logs.users, minlength=logs.n_users)
    counts = np.where(counts, counts, np.nan)
    means = np.bincount(logs.users, clicks, logs.n_users) / counts
    today = means
    if model and model.trend:
        then = model.marginals(logs.slates, logs.users, None, model.logged_scores(logs))
        change = (model.marginals(logs.slates, logs.users) - then).sum(axis=1)
        today = means + np.bincount(logs.users, change, logs.n_users) / counts

    # A few slates say little of their own spread, so all users' stands in where it is larger.
    errors = clicks - means[logs.users]
    if logs.visits is not None:
        visits = renumber(logs.visits, 2**63 - 1)[1]
        pairs, numbers = renumber(visits * logs.n_users + logs.users, 2**63 - 1)
        squares = np.bincount(pairs % logs.n_users, np.bincount(numbers, errors) ** 2, logs.n_users)
    else:
        squares = np.bincount(logs.users, errors**2, logs.n_users)
    variances = (
        np.maximum(squares / counts, np.maximum(clicks.var(), values[:, 0] * (counts < 30)))
        / counts
    )
    margins = np.sqrt((values[:, 0] - values[:, 1]) ** 2 + 1.96**2 * variances)
    return means, values[:, 0] - today > margins + 1e-6


def _rounded(bound: float, rounding: str) -> float:
    """Round outwards to two digits, since a slate can reach a sure click and a logit cannot."""
    return float(Context(2, rounding).create_decimal_from_float(round(bound, 12)))
