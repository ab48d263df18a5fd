"""Fitting id-based terms by Newton steps, with forward selection on a validation set."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from slate_env.click_models.base import ClickModel
from slate_env.logs.logs import Logs
from slate_env.logs.visits import clearly_positive
from slate_env.numerics.arrays import Array, Ids
from slate_env.response.context import sigmoid
from slate_env.response.families import FAMILIES, MASKED_ITEM
from slate_env.response.id_model import IdModel
from slate_env.response.metrics import slate_losses
from slate_env.response.terms import Terms
from slate_env.training.id_objective import Design

# The precisions to try for a Gaussian prior on a family's values.
_PRECISIONS = (0.3, 1, 3, 10, 30, 100, 300, 1000)
_MAX_ROUNDS = 12
_MARGIN = 2.5  # standard errors, as a dozen families are tried
_MIN_GAIN = 2e-5  # in nats per position


@dataclass
class Split:
    """A training or validation set, with the (N, k) scores that the model gives it so far.

    With no `click_model`, each score is the logit of an independent click.
    """

    logs: Logs
    click_model: ClickModel | None = None
    design: Design | None = None
    satisfaction: Array | None = None
    logits: Array = field(init=False)
    slates: Ids = field(init=False)  # the logged slates, in which a fit may mask some items

    def __post_init__(self) -> None:
        self.logits, self.slates = np.zeros(self.logs.slates.shape, np.float32), self.logs.slates

    @classmethod
    def under(cls, model: IdModel, design: Design) -> Self:
        """Starting from this model's scores."""
        logs = design.logs
        split = cls(logs, model.click_model, design, model.satisfaction_of(logs.slates, logs.users))
        split.logits[:] = model.logged_scores(logs)
        if model.click_model.name == "independent" and design.clickable is None:
            split.logits += model.click_model.parameters  # plain logits are several times as fast
            split.click_model = None
        return split

    def derivatives(self) -> tuple[Array, Array]:
        """(N, k) gradients of the log-likelihood in each logit, and negated second derivatives."""
        if self.click_model and self.design:
            clicks, shown = self.design.explained_by(self.click_model), self.design.clickable
            found = self.click_model.derivatives(self.logits, clicks, shown, self.satisfaction)
            return found.gradient.astype(np.float32), found.curvature.astype(np.float32)
        probs = sigmoid(self.logits)
        return self.logs.clicks - probs, probs * (1 - probs)

    def losses(self, change: Array | None = None) -> Array:
        """(N,): each response's loss in nats per position, after this (N, k) change of logits."""
        logits = self.logits if change is None else self.logits + change
        if self.click_model and self.design:
            whole = self.design.log_likelihoods_of(self.click_model, logits, self.satisfaction)
            return -whole / self.logs.slate_size
        return slate_losses(sigmoid(logits), self.logs.clicks)

    def loss_at(self, rows: Ids, logits: Array) -> tuple[float, Array]:
        """Under the click model, these rows' loss in nats per position, and its gradient."""
        assert self.click_model and self.design
        clicks, shown = self.design.explained_by(self.click_model, rows), self.design.clickable
        masks = (None if own is None else own[rows] for own in (shown, self.satisfaction))
        found = self.click_model.derivatives(logits, clicks, *masks)
        return -float(
            found.log_likelihood.clip(-600).sum()
        ) / logits.size, -found.gradient / logits.size

    def gains(self, change: Array) -> Array:
        """(N,): the fall in each slate's loss if the (N, k) `change` is added to its logits."""
        gains: Array = self.losses() - self.losses(change)
        return gains


def empty_terms(name: str, logs: Logs, slates: Ids | None = None) -> Terms:
    """A family's terms at 0, with a slot for each cell of the logs, or of masked `slates`."""
    slates = logs.slates if slates is None else slates
    shown = np.count_nonzero(slates != MASKED_ITEM, axis=1)
    capacity = int(shown @ shown if FAMILIES[name].others else shown.sum())
    terms = Terms(name, logs.n_items, logs.slate_size, logs.n_users, capacity)
    return terms.admit(slates, logs.users)


def best_newton_step(
    terms: Terms, training: Split, validation: Split
) -> tuple[float, Array, Array]:
    """A diagonal Newton step on one family, with its prior and size chosen by validation.

    Returns the prior's variance times the step size, the step for each slot, and the (N, k) change
    to the validation logits.
    """
    totals = terms.totals(training.slates, training.logs.users, *training.derivatives())
    residuals, weights = validation.derivatives()
    precisions = np.array(_PRECISIONS, np.float32)
    changes = terms.newton_changes(validation.slates, validation.logs.users, totals, precisions)

    def proposal(precision: float, change: Array) -> tuple[float, float, float, Array]:
        # The terms of one impression move together, and would overshoot at a full step.
        gradient = float((residuals * change).sum())
        hessian = float((weights * change * change).sum())
        step_size = min(max(gradient / (hessian + 1e-12), 0), 1)
        return step_size * (gradient - step_size * hessian / 2), step_size, precision, change

    proposals = map(proposal, _PRECISIONS, np.moveaxis(changes, 2, 0).copy())
    _, step_size, precision, change = max(proposals, key=lambda found: found[0])
    direction = (totals[:, 0] - precision * terms.values) / (totals[:, 1] + precision)
    return step_size / precision, step_size * direction, step_size * change


class TermFitter:
    """Forward selection of families of terms, each fitted by regularised Newton steps.

    They add to the scores that the splits start with, and `known` names the families in those.
    """

    def __init__(self, training: Split, validation: Split, known: Iterable[str]) -> None:
        self.training, self.validation = training, validation
        self.terms = {name: empty_terms(name, training.logs) for name in ("position", *known)}
        self.has_grown = False

    def fit(self, names: Iterable[str]) -> None:
        """Try each of these families once, in order."""
        personal = self.training.logs.n_users > 1
        self._backfit()
        for name in names:
            applies = personal or not FAMILIES[name].personal
            if applies and name not in self.terms and self._step(name):
                self._backfit()

    def _backfit(self) -> None:
        """Refit the selected families, so that a new one gets no credit for their residual."""
        for _ in range(_MAX_ROUNDS):
            if not sum(self._step(name) for name in self.terms):
                break

    def _step(self, name: str) -> bool:
        terms = self.terms.get(name) or empty_terms(name, self.training.logs)
        _, step, change = best_newton_step(terms, self.training, self.validation)
        gains = self.validation.gains(change)
        admitted = name in self.terms and self.has_grown
        if gains.mean() < _MIN_GAIN:
            return False
        if not (admitted or clearly_positive(gains, self.validation.logs, _MARGIN)):
            return False
        self.terms[name], self.has_grown = terms, True
        terms.values += (step := step.astype(np.float32))
        self._add(terms, step)
        return True

    def _add(self, terms: Terms, step: Array) -> None:
        for split in (self.training, self.validation):
            terms.add_to(split.logits, split.logs.slates, split.logs.users, step)
