"""Fitting an `IdModel`: its posterior mode by L-BFGS, and its priors by empirical Bayes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from slate_env.click_models.base import ClickModel
from slate_env.numerics.arrays import Floats
from slate_env.response.families import FAMILIES
from slate_env.response.id_model import Effect, IdModel, Trend
from slate_env.training.id_objective import Design, Objective
from slate_env.training.id_priors import EVIDENCE, with_prior

# Those that come in if the logs support them, in this order. Items always have an effect.
_OPTIONAL = ("user × item", "user", "item × position", "user × item × position")
_LARGE = 2_000_000  # impressions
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
    best = rivals[2 if steady - min(drifting) > EVIDENCE else 1]
    clear = steady - min(drifting) > 2 * EVIDENCE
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
        features = design.logs.item_features if effect is model.effects["item"] else None
        new, shift, _ = with_prior(effect, gradient[span], counts, features)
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
    effect, _, evidence = with_prior(effect, gradient[span])
    return effect if evidence > EVIDENCE else None
