"""What slates are worth under a click model by id."""

import numpy as np

from slate_agents.planner.by_id import ById
from slate_agents.planner.counts import clickable
from slate_agents.planner.drift import rate_trend_correction
from slate_env import streams
from slate_env.click_models.base import sigmoid
from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Floats, Ids
from slate_env.response.id_model import IdModel
from slate_env.response.traffic import Traffic
from slate_env.training.id_objective import Design
from slate_env.training.id_uncertainty import value_variances

_INFLATION = 1.3  # of the posterior's deviation, as real effects are not quite Gaussian
_UNSUPPORTED = 1.5  # logits more, where an item had to go to a position that it never had
_SIMULATED = 500_000  # impressions, to check a model's traffic by
# The error of a model's form, as a share of a slate's gain over the logged ones: where it has few
# parameters, where it has enough to mimic other users, and where its traffic is clearly wrong.
_FORM_ERRORS = 0.03, 0.1, 0.25
_FLEXIBLE = ("dcm", "dbn", "ubm")


def estimate_by_id(fit: ById, slates: Ids) -> Floats:
    """(n_users, 3): the expected clicks of each user's slate at the end of the logs, and their 95%
    interval. It allows for the posterior, for each click model that the logs leave plausible, and
    for users whom none of them describes."""
    model, users = fit.model, np.arange(len(slates))
    shown = clickable(fit.problem, slates, users)
    values = model.marginals(slates, users, shown).sum(axis=1)
    rivals = [
        fit.selection.model(name).marginals(slates, users, shown).sum(axis=1)
        for name in fit.plausible
    ]
    sample = fit.logs[:: fit.logs.slates.size // _SIMULATED + 1]
    gains = values - _user_means(model.marginals(sample.slates, sample.users).sum(axis=1), sample)
    errors, variances = _form_errors(fit, Design(sample, fit.problem.repeats), gains)
    errors += values * (_observed_over_expected(model, fit.design) - 1)
    if model.trend:
        change, variance = rate_trend_correction(model, sample, slates, shown)
        errors, variances = errors + change, variances + variance
    variances += _INFLATION**2 * value_variances(fit.design, model, slates, users, shown)
    variances += (np.abs(np.array(rivals) - rivals[0]).max(axis=0) / 2) ** 2

    # On the logit scale, the interval stays within what is possible.
    most = 1 if model.click_model.one_click else np.maximum(shown.sum(axis=1), 1)
    shares = ((values + errors) / most).clip(1e-12, 1 - 1e-12)
    margins = 1.96 * np.sqrt(variances) / (most * shares * (1 - shares) + np.sqrt(variances) / 4)
    margins += _UNSUPPORTED * (shown & ~fit.support.allows(slates, users[:, None])).any(axis=1)
    logits = np.log(shares / (1 - shares))
    return np.transpose(most * sigmoid([logits, logits - margins, logits + margins]))


def _observed_over_expected(model: IdModel, design: Design) -> float:
    logs = design.logs
    probs = model.marginals(logs.slates, logs.users, design.clickable, model.logged_scores(logs))
    return float(design.clicks.sum() / probs.sum())


def _user_means(values: Floats, logs: Logs) -> Floats:
    """(n_users,), or the mean over all for a user with no slate."""
    counts = np.bincount(logs.users, minlength=logs.n_users)
    totals = np.bincount(logs.users, values, logs.n_users)
    return np.where(counts, totals / np.maximum(counts, 1), values.mean())


def _form_errors(fit: ById, sample: Design, gains: Floats) -> tuple[Floats, Floats]:
    """The posterior mean and variance of what the model's form gets wrong in each gain.

    The evidence is how held-out clicks bend away from its predictions as those rise.
    """
    name, bent = fit.plausible[0], []
    for held_out, model in fit.selection.held_out(name):
        logs = held_out.logs
        values = model.marginals(
            logs.slates, logs.users, held_out.clickable, model.logged_scores(logs)
        ).sum(axis=1)
        bent.append(
            [values - _user_means(values, logs)[logs.users], held_out.clicks.sum(axis=1) - values]
        )
    x, residuals = np.concatenate(bent, axis=1)
    lines = np.column_stack([np.ones(len(x)), x])
    squares = x**2 - lines @ np.linalg.lstsq(lines, x**2, rcond=None)[0]
    information = (squares @ squares) ** 2 / max(((squares * residuals) ** 2).sum(), 1e-300)
    bend = squares @ residuals / max(squares @ squares, 1e-300)

    is_wrong = bend * information**0.5 < -3 or _has_wrong_traffic(fit.model, sample)
    prior = (_FORM_ERRORS[2 if is_wrong else name in _FLEXIBLE] * gains) ** 2
    weights = prior * information / (prior * information + gains**4 + 1e-300)
    # A bend is only a guide to what lies far beyond, so half of the prior's deviation stays.
    errors = (weights * bend * gains**2).clip(-np.abs(gains), 0)
    return errors, prior * np.maximum(1 - weights, 0.25)


def _has_wrong_traffic(model: IdModel, sample: Design) -> bool:
    logs = sample.logs
    rows = np.tile(np.arange(len(logs)), min(max(_SIMULATED // logs.slates.size, 1), 10))
    uniforms = streams.uniforms(streams.for_purpose(0, "traffic", len(rows)), logs.slate_size)
    shown = None if sample.clickable is None else sample.clickable[rows]
    satisfaction = model.satisfaction_of(logs.slates[rows], logs.users[rows])
    drawn = model.click_model.draw(model.logged_scores(logs)[rows], uniforms, shown, satisfaction)
    return Traffic.of(drawn).clearly_differs(Traffic.of(sample.clicks))
