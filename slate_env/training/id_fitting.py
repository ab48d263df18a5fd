"""Fitting an `IdModel`: its posterior mode by L-BFGS, and its priors by empirical Bayes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from slate_env.click_models.base import ClickModel
from slate_env.numerics.arrays import Floats, Ids
from slate_env.response.families import FAMILIES
from slate_env.response.id_model import Effect, IdModel, Trend
from slate_env.training.id_objective import Design, Objective

# Those that come in if the logs support them, in this order. Items always have an effect.
_OPTIONAL = ("user × item", "user", "item × position", "user × item × position")
_DEVIATIONS = np.geomspace(0.01, 10, 46)  # of a family's effects, that are tried
_UNEVEN = 2.0  # times the variance that chance gives to counts of impressions, to show a ranker
_LARGE = 2_000_000  # impressions
_EVIDENCE = 3.0  # nats, that bring in a family or a trend
_TOLERANCE = 0.002  # nats, or a millionth of the loss: a smaller gain ends the search


def fit_id_model(
    design: Design,
    click_model: type[ClickModel],
    start: IdModel | None = None,
    families: Sequence[str] = _OPTIONAL,
) -> IdModel:
    """Fit the effects of items, and those of `families` and of time that the logs support.

    `start` may be of another click model, or of other logs over the same items and users.
    """
    if design.logs.slates.size > _LARGE:  # a sample's fit saves most of the passes over them all
        start = fit_id_model(Design(design.logs[::8], design.repeats), click_model, start, ())
        objective = Objective(design, _first_model(design, click_model, start))
        objective(objective.start, with_curvature=True)
        model = _reestimated(design, objective.model_at(objective.start))
    else:
        model = _reestimated(design, _mode(design, _first_model(design, click_model, start)))
    model = _mode(design, model)
    for family in families:
        applies = design.logs.n_users > 1 or not FAMILIES[family].personal
        applies &= design.logs.slate_size > 1 or "position" not in family
        if (
            applies
            and family not in model.effects
            and (effect := _if_supported(design, model, family))
        ):
            model = _mode(design, replace(model, effects=model.effects | {family: effect}))
            model = _mode(design, _reestimated(design, model))
    return _with_trend_tested(design, model) if families else model


def _with_trend_tested(design: Design, model: IdModel) -> IdModel:
    """A straight trend always stays, so that intervals allow for one. One that shows may bend."""
    if not model.trend:
        return model
    straight = replace(model.trend, slopes=model.trend.slopes[:1])
    rivals = [
        _mode(design, replace(model, trend=t)) for t in (None, straight, straight.with_bends())
    ]
    steady, *drifting = ((objective := Objective(design, m))(objective.start)[0] for m in rivals)
    best = rivals[2 if steady - min(drifting) > _EVIDENCE else 1]
    clear = steady - min(drifting) > 2 * _EVIDENCE
    return replace(best, trend=best.trend and replace(best.trend, clear=clear))


def _first_model(design: Design, kind: type[ClickModel], start: IdModel | None) -> IdModel:
    click_model = kind(kind.prior(design.clicks)[0])
    satisfaction = design.new_effect("item", 0.5) if kind.has_satisfaction else None
    times = design.logs.times
    trend = Trend.flat(times) if times is not None and np.ptp(times) else None
    if start is None:
        rate = (design.clicks.sum() + 0.5) / (design.clicks.size + 1)
        effects = {"item": design.new_effect("item", 1.0)}
        return IdModel(click_model, float(np.log(rate / (1 - rate))), effects, satisfaction, trend)
    if type(start.click_model) is kind and kind.name != "choice":  # whose last one is the logs'
        click_model, satisfaction = (
            start.click_model,
            start.satisfaction and _moved(design, start.satisfaction),
        )
    effects = {name: _moved(design, effect) for name, effect in start.effects.items()}
    if trend and start.trend:
        trend = replace(start.trend, quantiles=trend.quantiles)
    return IdModel(click_model, start.intercept, effects, satisfaction, trend)


def _moved(design: Design, effect: Effect) -> Effect:
    """To the cells of these logs."""
    moved = design.new_effect(effect.family, effect.prior_variance)
    _, ours, theirs = np.intersect1d(moved.cells, effect.cells, True, True)
    moved.values[ours], moved.prior_means[ours] = effect.values[theirs], effect.prior_means[theirs]
    return moved


def _mode(design: Design, model: IdModel) -> IdModel:
    """Each parameter is scaled by its curvature, which leaves L-BFGS only their correlations."""
    objective = Objective(design, model)
    loss, gradient = objective(start := objective.start, with_curvature=True)
    scales = (objective.curvatures + objective.precisions) ** -0.5
    unit = max(float(np.linalg.norm(gradient * scales)) / 4, 1)  # L-BFGS's first step has length 1
    scales *= unit

    def scaled(steps: Floats) -> tuple[float, Floats]:
        value, slope = objective(start + scales * steps) if steps.any() else (loss, gradient)
        return value, slope * scales

    options = {"ftol": max(_TOLERANCE / max(abs(loss), 1), 1e-6), "maxiter": 100, "maxcor": 8}
    found = minimize(scaled, np.zeros(len(start)), jac=True, method="L-BFGS-B", options=options)  # type: ignore[call-overload]
    objective(best := start + scales * found.x, with_curvature=True)
    return objective.model_at(best)


def _reestimated(design: Design, model: IdModel) -> IdModel:
    """With each effect's prior fitted to what the logs alone say of its cells."""
    objective, intercept = Objective(design, model), model.intercept
    gradient, effects = objective.likelihood(objective.start)[1], []
    for effect, span in zip(objective.effects, objective.spans, strict=True):
        # A shop shows its good items most, so an item's prior mean follows its impressions.
        by_exposure = effect.family in ("item", "user × item") and effect is not model.satisfaction
        counts = np.bincount(design.cells(effect.family)[1].ravel()) if by_exposure else None
        new, shift, _ = _with_prior(effect, gradient[span], counts)
        effects.append(new)
        intercept += shift
    named = dict(zip(model.effects, effects, strict=False))
    satisfaction = model.satisfaction and effects[-1]
    return replace(model, intercept=intercept, effects=named, satisfaction=satisfaction)


def _if_supported(design: Design, model: IdModel, family: str) -> Effect | None:
    effects = model.effects | {family: design.new_effect(family, 1.0)}
    objective = Objective(design, replace(model, effects=effects))
    gradient = objective.likelihood(objective.start, with_curvature=True)[1]
    span = objective.spans[len(effects) - 1]
    effect = replace(effects[family], curvatures=objective.curvatures[span])
    effect, _, evidence = _with_prior(effect, gradient[span], None)
    return effect if evidence > _EVIDENCE else None


def _with_prior(
    effect: Effect, gradient: Floats, counts: Ids | None
) -> tuple[Effect, float, float]:
    """The effect with a new prior, what moves to the intercept, and the evidence for the family.

    Each cell's likelihood is taken as Gaussian. The prior's deviation is its posterior mean, so
    that it stays above 0 where the logs are too few to tell.
    """
    h, shift = effect.curvatures, 0.0
    pulls, means = gradient + h * effect.values, np.zeros(len(h))  # h × each cell's own estimate
    if counts is not None and counts.var() > _UNEVEN * counts.mean():
        x = np.column_stack([np.ones(len(h)), np.log((counts + 1) / (counts.min() + 1))])
        damping = 1 / (1 + h * effect.prior_variance)
        precision = (x.T * h * damping) @ x + np.diag([1e-3, 4.0])
        shift, slope = np.linalg.solve(precision, x.T @ (pulls * damping))
        means, centred = slope * x[:, 1], x[:, 1] - precision[0, 1] / precision[0, 0]
        effect = replace(effect, mean_errors=centred * np.linalg.inv(precision)[1, 1] ** 0.5)
    squares = (pulls - h * (shift + means)) ** 2
    evidence = np.array(
        [(squares * d**2 / (1 + h * d**2) - np.log1p(h * d**2)).sum() / 2 for d in _DEVIATIONS]
    )
    # On the logarithmic grid, this is a gamma prior of shape ½, which favours no effect at all.
    weights = np.exp(evidence - evidence.max() - _DEVIATIONS) * _DEVIATIONS**0.5
    variance = float(np.average(_DEVIATIONS, weights=weights)) ** 2
    squared = np.average((_DEVIATIONS**2 - variance) ** 2, weights=weights)
    new = replace(effect, values=effect.values - shift, prior_means=means, prior_variance=variance)
    new.variance_error = min(float(squared**0.5 / variance), 1.0)
    return new, float(shift), float(evidence.max())
