"""Fitting terms that go by id, trusting each family as far as held-out slates support it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from slate_env.arrays import Array
from slate_env.fitting.measures import clearly_positive, slate_losses
from slate_env.logs import Logs
from slate_env.response.context import sigmoid
from slate_env.response.table import position_rates
from slate_env.response.terms import FAMILIES, Terms

# The precisions to try for a Gaussian prior on a family's values.
_PRECISIONS = (0.3, 1, 3, 10, 30, 100, 300, 1000)
_MOST_ROUNDS = 12
_LEAST_GAIN = 2e-5  # in nats a position


@dataclass
class Part:
    """Logs, and the logits that the model gives them so far."""

    logs: Logs
    logits: Array = field(init=False)

    def __post_init__(self) -> None:
        self.logits = np.zeros(self.logs.slates.shape, np.float32)

    def slopes(self) -> tuple[Array, Array]:
        """The first derivative of the log-likelihood in each logit, and minus the second."""
        chances = sigmoid(self.logits)
        return self.logs.clicks - chances, chances * (1 - chances)

    def gains(self, change: Array) -> Array:
        """How much each slate's log-loss would fall."""
        before, after = (sigmoid(x) for x in (self.logits, self.logits + change))
        return slate_losses(before, self.logs.clicks) - slate_losses(after, self.logs.clicks)


class TermFitter:
    """Newton steps on one family at a time. The check chooses each step's prior and length."""

    def __init__(self, training: Part, check: Part) -> None:
        self.training, self.check = training, check
        rates = position_rates(training.logs.clicks)
        self.terms = {"position": self._empty("position")}
        self._move(self.terms["position"], np.append(np.log(rates / (1 - rates)), 0))

    def fit(self, names: Iterable[str]) -> None:
        """Try each of these families once, in order."""
        personal = self.training.logs.n_users > 1
        self._settle()
        for name in names:
            applies = personal or "user" not in FAMILIES[name].fields
            if applies and name not in self.terms and self._step(name):
                self._settle()

    def _settle(self) -> None:
        """Else the next family would be let in for what the others have yet to learn."""
        for _ in range(_MOST_ROUNDS):
            if not sum(self._step(name) for name in self.terms):
                break

    def _step(self, name: str) -> bool:
        logs, held_out = self.training.logs, self.check.logs
        terms = self.terms.get(name) or self._empty(name)
        slope, curvature = terms.totals(logs.slates, logs.users, *self.training.slopes())
        first, second = self.check.slopes()

        def proposal(precision: float) -> tuple[float, Array, Array]:
            direction = (slope - precision * terms.values) / (curvature + precision)
            change = np.zeros_like(first)
            terms.add_to(change, held_out.slates, held_out.users, direction)
            # The terms of one impression move together, and would overshoot at a full step.
            rise, bend = float((first * change).sum()), float((second * change * change).sum())
            length = min(max(rise / (bend + 1e-12), 0), 1)
            return length * (rise - length * bend / 2), length * direction, length * change

        _, step, change = max(map(proposal, _PRECISIONS), key=lambda found: found[0])
        gains = self.check.gains(change)
        if gains.mean() < _LEAST_GAIN or not (
            name in self.terms or clearly_positive(gains, held_out)
        ):
            return False
        self.terms[name] = terms
        self._move(terms, step)
        return True

    def _empty(self, name: str) -> Terms:
        logs = self.training.logs
        room = logs.slates.size * (logs.slate_size if FAMILIES[name].others else 1)
        terms = Terms(name, logs.n_items, logs.slate_size, logs.n_users, room)
        return terms.admit(logs.slates, logs.users)

    def _move(self, terms: Terms, step: Array) -> None:
        step = step.astype(np.float32)
        terms.values += step
        for part in (self.training, self.check):
            terms.add_to(part.logits, part.logs.slates, part.logs.users, step)
