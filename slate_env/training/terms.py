"""Fitting id-based terms by Newton steps, with forward selection on a validation set."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from slate_env.logs.logs import Logs
from slate_env.logs.visits import clearly_positive
from slate_env.numerics.arrays import Array, Ids
from slate_env.response.context import sigmoid
from slate_env.response.families import FAMILIES, MASKED_ITEM
from slate_env.response.metrics import slate_losses
from slate_env.response.table import position_logits
from slate_env.response.terms import Terms

# The precisions to try for a Gaussian prior on a family's values.
_PRECISIONS = (0.3, 1, 3, 10, 30, 100, 300, 1000)
_MAX_ROUNDS = 12
_MIN_GAIN = 2e-5  # in nats per position


@dataclass
class Split:
    """A training or validation set, with the (N, k) logits that the model gives it so far."""

    logs: Logs
    logits: Array = field(init=False)
    slates: Ids = field(init=False)  # the logged slates, in which a fit may mask some items

    def __post_init__(self) -> None:
        self.logits, self.slates = np.zeros(self.logs.slates.shape, np.float32), self.logs.slates

    def derivatives(self) -> tuple[Array, Array]:
        """(N, k) gradients of the log-likelihood in each logit, and negated second derivatives."""
        probs = sigmoid(self.logits)
        return self.logs.clicks - probs, probs * (1 - probs)

    def gains(self, change: Array) -> Array:
        """(N,): the fall in each slate's log-loss if the (N, k) `change` is added to its logits."""
        before, after = (sigmoid(x) for x in (self.logits, self.logits + change))
        return slate_losses(before, self.logs.clicks) - slate_losses(after, self.logs.clicks)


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
    """Forward selection of families of terms, each fitted by regularised Newton steps."""

    def __init__(self, training: Split, validation: Split) -> None:
        self.training, self.validation = training, validation
        self.terms = {"position": empty_terms("position", training.logs)}
        # Kept apart from the terms, whose prior would shrink small logs towards a rate of 0.5.
        self._intercepts = np.append(position_logits(training.logs.clicks), 0).astype(np.float32)
        self._add(self.terms["position"], self._intercepts)

    def finished(self) -> dict[str, Terms]:
        self.terms["position"].values += self._intercepts
        return self.terms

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
        # Once items matter, the model should be able to express the item × position baseline.
        admitted = name in self.terms or (name == "item × position" and "item" in self.terms)
        if gains.mean() < _MIN_GAIN:
            return False
        if not (admitted or clearly_positive(gains, self.validation.logs)):
            return False
        self.terms[name] = terms
        terms.values += (step := step.astype(np.float32))
        self._add(terms, step)
        return True

    def _add(self, terms: Terms, step: Array) -> None:
        for split in (self.training, self.validation):
            terms.add_to(split.logits, split.logs.slates, split.logs.users, step)
