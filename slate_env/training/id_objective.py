"""The log-posterior of an `IdModel`, as a function of one vector of all its parameters."""

import functools
import itertools
from dataclasses import dataclass, field, replace

import numpy as np

from slate_env.click_models.base import ClickModel
from slate_env.core.world import Repeats
from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Array, Bools, Floats, Ids
from slate_env.numerics.compiled import kernel
from slate_env.numerics.counting import renumber, repeated
from slate_env.response.id_model import Effect, IdModel, cell_numbers

_BLOCK = 2**15  # impressions at a time, so that their arrays stay in cache
_INTERCEPT_DEVIATION = 10.0
_SLOPE_DEVIATIONS = np.array([2.0, 1, 1, 1, 1, 1])  # of a trend at the end, and of its bends
_LONGEST_VISIT = 30  # slates; in a longer one, clicks on one item add up because it is good
_WIDEST = 30.0  # logit
_IMPOSSIBLE = -12.0  # what a response that a model rules out counts for, in nats


@dataclass
class Design:
    """Logs, with each family's cells, which all click models share."""

    logs: Logs
    repeats: Repeats = "allow"
    _cells: dict[str, tuple[Ids, Array]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        logs = self.logs
        self.sizes = logs.n_items, logs.slate_size, logs.n_users
        clickable = logs.shown & ~repeated(logs.slates) if self.repeats == "ignore" else logs.shown
        self.clickable: Bools | None = None if clickable.all() else clickable
        self.clicks: Bools = logs.clicks & clickable

    def cells(self, family: str) -> tuple[Ids, Array]:
        """The logged cells, and the (N, k) slot of each impression among them."""
        if family not in self._cells:
            keys, count = cell_numbers(family, self.sizes, self.logs.slates, self.logs.users)
            cells, slots = renumber(keys, count)
            self._cells[family] = cells, slots.astype(np.int32).reshape(keys.shape)
        return self._cells[family]

    @functools.cached_property
    def weight(self) -> float:
        """What a response counts for. A visit that clicks one item on page after page says less."""
        logs = self.logs
        if logs.visits is None:
            return 1.0
        visits = renumber(logs.visits, 2**63 - 1)[1]
        short = np.bincount(visits)[visits, None] <= _LONGEST_VISIT
        residuals = (short * (self.clicks - self.clicks.mean(axis=0))).ravel()
        pairs = renumber(visits[:, None] * logs.n_items + logs.slates, len(logs) * logs.n_items)[1]
        totals = np.bincount(pairs.ravel(), residuals)
        return min(float((residuals**2).sum() / max((totals**2).sum(), 1e-300)), 1.0) or 1.0

    def new_effect(self, family: str, variance: float) -> Effect:
        cells = self.cells(family)[0]
        values, means, curvatures = np.zeros((3, len(cells)))
        return Effect(family, self.sizes, cells, values, means, variance, curvatures)

    def explained_by(self, model: ClickModel, rows: Ids | slice = slice(None)) -> Bools:
        """The clicks, or for a model of one click the first of each slate."""
        return (self._first_clicks if model.one_click else self.clicks)[rows]

    @functools.cached_property
    def _first_clicks(self) -> Bools:
        first: Bools = self.clicks & (self.clicks.cumsum(axis=1) == 1)
        return first

    @functools.cached_property
    def _has_second_click(self) -> Bools:
        several: Bools = self.clicks.sum(axis=1) > 1
        return several

    def log_likelihoods(self, model: IdModel) -> Floats:
        """(N,), of whole responses."""
        logs = self.logs
        satisfaction = model.satisfaction_of(logs.slates, logs.users)
        return self.log_likelihoods_of(model.click_model, model.logged_scores(logs), satisfaction)

    def log_likelihoods_of(
        self, model: ClickModel, scores: Array, satisfaction: Array | None
    ) -> Floats:
        clicks = self.explained_by(model)
        found = model.log_likelihood(scores, clicks, self.clickable, satisfaction)
        ruled_out = self._has_second_click & model.one_click
        return np.where(found < -600, _IMPOSSIBLE, found + _IMPOSSIBLE * ruled_out)


class Objective:
    """The vector holds the intercept, the click model's parameters, the trend, and each effect."""

    def __init__(self, design: Design, model: IdModel) -> None:
        self._design, self._model = design, model
        self._clicks = design.explained_by(model.click_model)
        self.effects = [*model.effects.values(), *filter(None, [model.satisfaction])]
        slopes, times = np.empty(0), design.logs.times
        self._basis = None
        if model.trend and times is not None:
            slopes, self._basis = model.trend.slopes, model.trend.basis(times)
        parts = [[model.intercept], model.click_model.parameters, slopes]
        parts += [effect.values for effect in self.effects]
        self.start: Floats = np.concatenate(parts)  # type: ignore[arg-type]
        edges = np.cumsum([0, *map(len, parts)])  # type: ignore[arg-type]
        _, self.parameters, self._trend, *self.spans = itertools.starmap(
            slice, itertools.pairwise(edges)
        )

        means, deviations = model.click_model.prior(self._clicks)
        self._means = np.concatenate(
            [[0], means, 0 * slopes, *(e.prior_means for e in self.effects)]
        )
        variances = [
            [_INTERCEPT_DEVIATION**2],
            deviations**2,
            _SLOPE_DEVIATIONS[: len(slopes)] ** 2,
        ]
        variances += [np.full(len(effect.cells), effect.prior_variance) for effect in self.effects]
        self.precisions: Floats = 1 / np.concatenate(variances)  # type: ignore[arg-type]
        self.curvatures = np.zeros(
            len(self.start)
        )  # of the likelihood, at the last `with_curvature`

    def __call__(self, x: Floats, with_curvature: bool = False) -> tuple[float, Floats]:
        """Minus the log-posterior, and its gradient."""
        log_likelihood, gradient = self.likelihood(x, with_curvature)
        pull = self.precisions * (x - self._means)
        return float(np.einsum("i,i", pull, x - self._means) / 2 - log_likelihood), pull - gradient

    def likelihood(self, x: Floats, with_curvature: bool = False) -> tuple[float, Floats]:
        """The log-likelihood, and its gradient."""
        design, model = self._design, type(self._model.click_model)(x[self.parameters])
        tables = [
            (span, design.cells(e.family)[1])
            for span, e in zip(self.spans, self.effects, strict=True)
        ]
        by_satisfaction = tables.pop() if self._model.satisfaction else None
        total, gradient, curvatures = 0.0, np.zeros(len(x)), np.zeros(len(x))
        height = _BLOCK // design.logs.slate_size + 1
        factors = np.exp(
            x.clip(-_WIDEST, _WIDEST)
        )  # of the odds: one for a cell, not an impression
        for rows in (slice(at, at + height) for at in range(0, len(self._clicks), height)):
            clicks = self._clicks[rows]
            odds, satisfaction = np.full(clicks.shape, factors[0]), None
            for span, slots in tables:
                _multiply(factors[span], slots[rows], odds)
            if self._basis is not None:
                odds *= np.exp(
                    np.einsum("bt,t->b", self._basis[rows], x[self._trend]).clip(-_WIDEST, _WIDEST)
                )[:, None]
            if design.clickable is not None:
                odds *= design.clickable[rows]
            if by_satisfaction:
                satisfaction = (
                    x[by_satisfaction[0]].take(by_satisfaction[1][rows]).clip(max=_WIDEST)
                )
            found = model.derivatives_at(np.minimum(odds, 1e13, out=odds), clicks, satisfaction)
            total += found.log_likelihood.clip(-600).sum()

            sums = [(gradient, found.gradient, found.parameter_gradient, 1)]
            sums += [(curvatures, found.curvature, found.parameter_curvature, 2)] * with_curvature
            for into, by_score, by_parameter, power in sums:
                into[0] += by_score.sum()
                into[self.parameters] += by_parameter
                if self._basis is not None:
                    into[self._trend] += np.einsum("bk,bt->t", by_score, self._basis[rows] ** power)
                for span, slots in tables:
                    _scatter(by_score, slots[rows], into[span])
                if by_satisfaction and found.satisfaction_gradient is not None:
                    span, slots = by_satisfaction
                    _scatter(found.satisfaction_gradient**power, slots[rows], into[span])
        if with_curvature:
            self.curvatures = design.weight * curvatures
        return design.weight * float(total), design.weight * gradient

    def model_at(self, x: Floats) -> IdModel:
        model = self._model
        effects = [
            replace(effect, values=x[span], curvatures=self.curvatures[span])
            for effect, span in zip(self.effects, self.spans, strict=True)
        ]
        return IdModel(
            type(model.click_model)(x[self.parameters]),
            float(x[0]),
            dict(zip(model.effects, effects, strict=False)),
            model.satisfaction and effects[-1],
            model.trend and replace(model.trend, slopes=x[self._trend]),
        )


@kernel
def _multiply(values: Floats, slots: Array, odds: Floats) -> None:
    for row in range(len(slots)):
        for j in range(slots.shape[1]):
            odds[row, j] *= values[np.uint32(slots[row, j])]


@kernel
def _scatter(values: Floats, slots: Array, sums: Floats) -> None:
    for row in range(len(slots)):
        for j in range(slots.shape[1]):
            sums[np.uint32(slots[row, j])] += values[row, j]
