"""A click model whose scores are sums of effects by id, with a Gaussian posterior for each."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from slate_env.click_models.base import ClickModel
from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Array, Bools, Floats, Ids
from slate_env.response.families import FAMILIES

_KNOTS = np.array([1, 0.9, 0.75, 0.6, 0.4, 0.2])  # shares of the logs, at which a trend may bend
_DENSE = 2**22  # cells, up to which a table of all of them is quicker than a search


@dataclass
class Regression:
    """What an item's features say of its effect."""

    features: Array  # (n_items, d)
    centres: Floats
    slopes: Floats
    covariance: Floats  # of the slopes

    def means(self, items: Ids) -> Floats:
        found: Floats = self.features[items] @ self.slopes - self.centres @ self.slopes
        return found

    def errors(self, items: Ids) -> Floats:
        x = self.features[items] - self.centres
        found: Floats = np.sqrt(((x @ self.covariance) * x).sum(axis=-1))
        return found


@dataclass
class Effect:
    """One family's value for each logged cell. Any other has the prior: 0, or what features say."""

    family: str
    sizes: tuple[int, int, int]  # n_items, slate_size and n_users
    cells: Ids  # in rising order, numbered as `Terms` numbers them
    values: Floats
    prior_means: Floats
    prior_variance: float
    curvatures: Floats  # of the log-likelihood
    # Deviations of the prior itself, which all cells share: of its log-variance, and of its means.
    variance_error: float = 0.0
    mean_errors: Floats | None = None
    regression: Regression | None = None
    _table: Array | None = field(default=None, repr=False)

    def slots(self, slates: Ids, users: Ids) -> Array:
        """(B, k): where each impression's cell stands in `cells`, or just past their end."""
        keys, count = cell_numbers(self.family, self.sizes, slates, users)
        if count <= _DENSE:
            if self._table is None:
                self._table = np.full(count + 1, len(self.cells), np.int32)
                self._table[self.cells] = np.arange(len(self.cells))
            slots: Array = self._table[keys]
            return slots
        slots = np.searchsorted(self.cells, keys)
        return np.where(
            self.cells[slots.clip(max=len(self.cells) - 1)] == keys, slots, len(self.cells)
        )

    def at(self, slates: Ids, users: Ids) -> tuple[Floats, Floats]:
        """The (B, k) posterior means and variances."""
        slots = self.slots(slates, users)
        known, slots = slots < len(self.cells), slots.clip(max=len(self.cells) - 1)
        precisions = self.curvatures[slots] * known + 1 / self.prior_variance
        unknown = self.regression.means(slates) if self.regression else 0.0
        return np.where(known, self.values[slots], unknown), 1 / precisions

    def shared_errors(self, slates: Ids, users: Ids) -> Floats:
        """(2, B, k): how far each of the prior's two errors would move these cells."""
        slots = self.slots(slates, users)
        known, slots = slots < len(self.cells), slots.clip(max=len(self.cells) - 1)
        by_variance = self.variance_error * (self.values[slots] - self.prior_means[slots])
        by_means = 0 * by_variance if self.mean_errors is None else self.mean_errors[slots]
        shrinkage = known / (1 + self.curvatures[slots] * self.prior_variance)
        errors: Floats = np.array([by_variance, by_means]) * shrinkage
        return errors


@dataclass
class Trend:
    """What time adds to every score: a line with bends, which is 0 from the end of the logs on."""

    quantiles: Floats  # of the logged times
    slopes: Floats  # the line's, and then any bends'
    clear: bool = False  # whether the logs rule out a steady rate

    @classmethod
    def flat(cls, times: Floats) -> "Trend":
        return cls(np.quantile(times, np.linspace(0, 1, 101)), np.zeros(1))

    def with_bends(self) -> "Trend":
        return replace(self, slopes=np.pad(self.slopes, (0, len(_KNOTS) - len(self.slopes))))

    def basis(self, times: Floats) -> Floats:
        """(N, knots). Time is counted in slates, so that a stray date does not stretch it."""
        distinct, last = np.unique(self.quantiles[::-1], return_index=True)
        shares = np.interp(times, distinct, 1 - last / (len(self.quantiles) - 1))
        basis: Floats = np.maximum(_KNOTS[: len(self.slopes)] - shares[:, None], 0)
        return basis


@dataclass
class IdModel:
    click_model: ClickModel
    intercept: float
    effects: dict[str, Effect]
    satisfaction: Effect | None = None
    trend: Trend | None = None

    def moments(self, slates: Ids, users: Ids) -> tuple[Floats, Floats]:
        """The (B, k) means and variances of the scores, at the end of the logs."""
        means, variances = np.full(slates.shape, self.intercept), np.zeros(slates.shape)
        for effect in self.effects.values():
            mean, variance = effect.at(slates, users)
            means, variances = means + mean, variances + variance
        return means, variances

    def logged_scores(self, logs: Logs) -> Floats:
        """(N, k), each at its slate's own time."""
        scores = self.moments(logs.slates, logs.users)[0]
        if self.trend and logs.times is not None:
            scores += (self.trend.basis(logs.times) @ self.trend.slopes)[:, None]
        return scores

    def satisfaction_of(self, slates: Ids, users: Ids) -> Floats | None:
        return self.satisfaction.at(slates, users)[0] if self.satisfaction else None

    def marginals(
        self, slates: Ids, users: Ids, shown: Bools | None = None, scores: Floats | None = None
    ) -> Floats:
        """(B, k) click probabilities, by default for the scores at the end of the logs."""
        scores = self.moments(slates, users)[0] if scores is None else scores
        return self.click_model.marginals(scores, shown, self.satisfaction_of(slates, users))


def cell_numbers(
    family: str, sizes: tuple[int, int, int], slates: Ids, users: Ids
) -> tuple[Ids, int]:
    """The (B, k) cell of each impression, and how many cells there could be."""
    counts = n_users, n_positions, n_items = FAMILIES[family].sizes(*sizes)[:3]
    keys = slates if n_items > 1 else np.zeros_like(slates)
    if n_positions > 1:
        keys = keys + np.arange(n_positions) * n_items
    if n_users > 1:
        keys = keys + users[:, None] * (n_positions * n_items)
    return keys, math.prod(counts)
