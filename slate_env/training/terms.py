"""Fitting terms that go by id, trusting each family as far as held-out slates support it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from slate_env.logs.logs import Logs
from slate_env.logs.visits import clearly_positive
from slate_env.numerics.arrays import Array, Ids
from slate_env.response.context import sigmoid
from slate_env.response.measures import slate_losses
from slate_env.response.table import position_logits
from slate_env.response.terms import FAMILIES, HIDDEN_ITEM, Terms

# The precisions to try for a Gaussian prior on a family's values.
_PRECISIONS = (0.3, 1, 3, 10, 30, 100, 300, 1000)
_MOST_ROUNDS = 12
_LEAST_GAIN = 2e-5  # in nats a position


@dataclass
class Part:
    """Logs, and the logits that the model gives them so far."""

    logs: Logs
    logits: Array = field(init=False)
    slates: Ids = field(init=False)  # the logs', of which a fit may hide some items

    def __post_init__(self) -> None:
        self.logits, self.slates = np.zeros(self.logs.slates.shape, np.float32), self.logs.slates

    def slopes(self) -> tuple[Array, Array]:
        """The first derivative of the log-likelihood in each logit, and minus the second."""
        chances = sigmoid(self.logits)
        return self.logs.clicks - chances, chances * (1 - chances)

    def gains(self, change: Array) -> Array:
        """How much each slate's log-loss would fall."""
        before, after = (sigmoid(x) for x in (self.logits, self.logits + change))
        return slate_losses(before, self.logs.clicks) - slate_losses(after, self.logs.clicks)


def empty_terms(name: str, logs: Logs, slates: Ids | None = None) -> Terms:
    """With a place for the cells of these logs, or of their `slates` with some items hidden."""
    slates = logs.slates if slates is None else slates
    shown = np.count_nonzero(slates != HIDDEN_ITEM, axis=1)
    room = int(shown @ shown if FAMILIES[name].others else shown.sum())
    terms = Terms(name, logs.n_items, logs.slate_size, logs.n_users, room)
    return terms.admit(slates, logs.users)


def best_step(terms: Terms, training: Part, check: Part) -> tuple[float, Array, Array]:
    """The Newton step on a family whose prior and length do best on the check.

    Returns the prior's variance times that length, the step, and its change to the check's logits.
    """
    totals = terms.totals(training.slates, training.logs.users, *training.slopes())
    first, second = check.slopes()
    precisions = np.array(_PRECISIONS, np.float32)
    changes = terms.newton_changes(check.slates, check.logs.users, totals, precisions)

    def proposal(precision: float, change: Array) -> tuple[float, float, float, Array]:
        # The terms of one impression move together, and would overshoot at a full step.
        rise, bend = float((first * change).sum()), float((second * change * change).sum())
        length = min(max(rise / (bend + 1e-12), 0), 1)
        return length * (rise - length * bend / 2), length, precision, change

    proposals = map(proposal, _PRECISIONS, np.moveaxis(changes, 2, 0).copy())
    _, length, precision, change = max(proposals, key=lambda found: found[0])
    direction = (totals[:, 0] - precision * terms.values) / (totals[:, 1] + precision)
    return length / precision, length * direction, length * change


class TermFitter:
    """Newton steps on one family at a time. The check chooses each step's prior and length."""

    def __init__(self, training: Part, check: Part) -> None:
        self.training, self.check = training, check
        self.terms = {"position": empty_terms("position", training.logs)}
        # Kept apart from the terms, whose prior would pull small logs towards a rate of a half.
        self._usual = np.append(position_logits(training.logs.clicks), 0).astype(np.float32)
        self._add(self.terms["position"], self._usual)

    def finished(self) -> dict[str, Terms]:
        self.terms["position"].values += self._usual
        return self.terms

    def fit(self, names: Iterable[str]) -> None:
        """Try each of these families once, in order."""
        personal = self.training.logs.n_users > 1
        self._settle()
        for name in names:
            applies = personal or not FAMILIES[name].personal
            if applies and name not in self.terms and self._step(name):
                self._settle()

    def _settle(self) -> None:
        """Else the next family would be let in for what the others have yet to learn."""
        for _ in range(_MOST_ROUNDS):
            if not sum(self._step(name) for name in self.terms):
                break

    def _step(self, name: str) -> bool:
        terms = self.terms.get(name) or empty_terms(name, self.training.logs)
        _, step, change = best_step(terms, self.training, self.check)
        gains = self.check.gains(change)
        # Where items differ, the model should hold all that the plain table does.
        admitted = name in self.terms or (name == "item × position" and "item" in self.terms)
        if gains.mean() < _LEAST_GAIN or not (admitted or clearly_positive(gains, self.check.logs)):
            return False
        self.terms[name] = terms
        terms.values += (step := step.astype(np.float32))
        self._add(terms, step)
        return True

    def _add(self, terms: Terms, step: Array) -> None:
        for part in (self.training, self.check):
            terms.add_to(part.logits, part.logs.slates, part.logs.users, step)
