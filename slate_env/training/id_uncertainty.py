"""The standard error of a slate's value under an `IdModel`, by Laplace's approximation."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from slate_env.logs.visits import visits_of
from slate_env.numerics.arrays import Bools, Floats, Ids
from slate_env.numerics.counting import renumber
from slate_env.response.id_model import IdModel, cell_numbers
from slate_env.training.id_objective import Design, Objective

_STEP = 1e-4  # of finite differences
_SAMPLE = 64  # users, whose mean value shows the error that all share
_BLOCK = 2**20  # pairs of positions at a time


def value_variances(
    design: Design, model: IdModel, slates: Ids, users: Ids, shown: Bools
) -> Floats:
    """(B,): the posterior variance of the expected clicks of each of these users' slates.

    Each cell adds its own variance. What their correlations and the click model's parameters add,
    as where an item was only ever shown at one position, is found once, for the mean value.
    """
    blocks = np.array_split(np.arange(len(slates)), slates.size * slates.shape[1] // _BLOCK + 1)
    own, slopes = np.empty((2, len(slates)))
    for rows in blocks:
        by_score = _slopes(model, slates[rows], users[rows], shown[rows])[0]
        own[rows], slopes[rows] = (
            _cell_variances(model, slates[rows], users[rows], by_score),
            by_score.sum(axis=1),
        )
    rows = np.unique(np.linspace(0, len(slates) - 1, _SAMPLE).astype(int))
    shared = _shared_variance(design, model, slates[rows], users[rows], shown[rows])
    scales = slopes / mean if abs(mean := slopes[rows].mean()) > 1e-6 else 1
    variances: Floats = (own + shared * scales**2) * _design_effect(design, model)
    return variances


def _slopes(model: IdModel, slates: Ids, users: Ids, shown: Bools) -> tuple[Floats, Floats]:
    """Of the values, in the (B, k) scores and in the (B, k) logits of satisfaction."""
    scores, satisfaction = model.moments(slates, users)[0], model.satisfaction_of(slates, users)

    def values(more_score: Floats | float, more_satisfaction: Floats | float) -> Floats:
        logits = None if satisfaction is None else satisfaction + more_satisfaction
        found: Floats = model.click_model.marginals(scores + more_score, shown, logits).sum(axis=1)
        return found

    base, steps = values(0, 0), _STEP * np.eye(slates.shape[1])
    by_score = np.transpose([values(step, 0) - base for step in steps]) / _STEP
    if satisfaction is None:
        return by_score, 0 * by_score
    return by_score, np.transpose([values(0, step) - base for step in steps]) / _STEP


def _cell_variances(model: IdModel, slates: Ids, users: Ids, slopes: Floats) -> Floats:
    """Positions that share a cell share its error."""
    total = np.zeros(len(slates))
    for effect in model.effects.values():
        cells = cell_numbers(effect.family, effect.sizes, slates, users)[0]
        together = np.einsum("bjl,bl->bj", cells[:, :, None] == cells[:, None], slopes)
        total += (slopes * together * effect.at(slates, users)[1]).sum(axis=1)
        total += ((effect.shared_errors(slates, users) * slopes).sum(axis=2) ** 2).sum(axis=0)
        if effect.regression:
            shrinkage = effect.at(slates, users)[1] / effect.prior_variance
            total += (effect.regression.errors(slates) * shrinkage * slopes).sum(axis=1) ** 2
    return total


def _shared_variance(
    design: Design, model: IdModel, slates: Ids, users: Ids, shown: Bools
) -> float:
    """gᵀH⁻¹g for the mean value's gradient g, by conjugate gradients, less its diagonal part."""
    objective = Objective(design, model)
    mode, gradient = objective.start, np.zeros(len(objective.start))
    at_mode = objective(mode, with_curvature=True)[1]
    diagonal, cells = objective.curvatures + objective.precisions, 0.0
    by_score, by_satisfaction = (
        part / len(slates) for part in _slopes(model, slates, users, shown)
    )
    gradient[0] = by_score.sum()
    for effect, span in zip(objective.effects, objective.spans, strict=True):
        slopes = by_satisfaction if effect is model.satisfaction else by_score
        totals = np.bincount(
            effect.slots(slates, users).ravel(), slopes.ravel(), len(effect.cells) + 1
        )
        gradient[span] = totals[:-1]
        cells += (effect is not model.satisfaction) * (gradient[span] ** 2 / diagonal[span]).sum()

    scores, satisfaction = model.moments(slates, users)[0], model.satisfaction_of(slates, users)
    kind, parameters = type(model.click_model), model.click_model.parameters
    fitted = objective.curvatures[objective.parameters] > 0
    moved = [parameters, *(parameters + _STEP * np.eye(len(parameters))[fitted])]
    values = np.array([kind(own).marginals(scores, shown, satisfaction).sum() for own in moved])
    gradient[objective.parameters][fitted] = (values[1:] - values[0]) / _STEP / len(slates)

    scales = diagonal**-0.5

    def times_hessian(vector: Floats) -> Floats:
        step = _STEP / max(np.abs(scales * vector).max(), 1e-300)
        return scales * (objective(mode + step * scales * vector)[1] - at_mode) / step

    hessian = LinearOperator((len(mode),) * 2, times_hessian, dtype=float)
    solved = cg(hessian, scales * gradient, rtol=0.02, maxiter=25)[0]
    return max(float(solved @ (scales * gradient)) - cells, 0.0)


def _design_effect(design: Design, model: IdModel) -> float:
    """How much more the totals of visits vary than those of independent slates would."""
    logs = design.logs
    if logs.visits is None:
        return 1.0
    expected = model.marginals(logs.slates, logs.users, design.clickable, model.logged_scores(logs))
    errors = (design.clicks - expected).sum(axis=1)
    by_visit = np.bincount(renumber(visits_of(logs), 2**63 - 1)[1], errors)
    return max(float(design.weight * by_visit @ by_visit / max(errors @ errors, 1e-12)), 1.0)
