"""Choosing a click model by the held-out likelihood of whole responses."""

from collections.abc import Collection

import numpy as np

from slate_env.click_models.registry import CLICK_MODELS
from slate_env.core.world import Repeats
from slate_env.logs.logs import Logs
from slate_env.logs.splits import folds
from slate_env.logs.visits import standard_error
from slate_env.numerics.arrays import Floats
from slate_env.response.id_model import IdModel
from slate_env.training.id_fitting import fit_id_model
from slate_env.training.id_objective import Design

_FOLDS = 4
_MOST_IMPRESSIONS = 600_000  # that each model is fitted to and scored on, over all folds
_STRAYS = 0.002  # of the slates with a click may have a second, for a model of one click
_TIE = 1.0  # nats, within which the simpler model is chosen


class ClickSelection:
    """Fits click models by id as they are asked for, and scores them by cross-validation.

    Large logs need fewer folds, and at last only a part of one. `training`, `validation` and
    `model` are of the first fold.
    """

    def __init__(self, logs: Logs, repeats: Repeats = "allow", seed: int = 0) -> None:
        every = -(-logs.slates.size // _MOST_IMPRESSIONS)
        count = min(max(_MOST_IMPRESSIONS // logs.slates.size, 1), _FOLDS)
        parts = folds(logs, _FOLDS, seed, "click model")
        self._folds = [
            (Design(rest[::every], repeats), Design(own[:: every // 3 + 1], repeats))
            for _, (rest, own) in zip(range(count), parts, strict=False)
        ]
        self.training, self.validation = self._folds[0]
        counts = logs.clicks.sum(axis=1)
        self._one_click = (counts > 1).sum() <= _STRAYS * (counts > 0).sum()
        self._models: dict[str, list[IdModel]] = {}
        self._log_likelihoods: dict[str, list[Floats]] = {}

    def model(self, name: str) -> IdModel:
        """The first one chooses the families of effects, and the others start from it."""
        if name not in self._models:
            kind, first = CLICK_MODELS[name], next(iter(self._models.values()), None)
            own: list[IdModel] = []
            for fold, (training, _) in enumerate(self._folds):
                # A start from another fold has seen the held-out slates, but the mode has not.
                start = own[0] if own else first[fold] if first else None
                own.append(fit_id_model(training, kind, start, *[()] * bool(start)))
            pairs = zip(self._folds, own, strict=True)
            self._log_likelihoods[name] = [held.log_likelihoods(fit) for (_, held), fit in pairs]
            self._models[name] = own
        return self._models[name][0]

    def held_out(self, name: str) -> list[tuple[Design, IdModel]]:
        """Each fold's held-out logs, and the model that has not seen them."""
        self.model(name)
        return [(held, fit) for (_, held), fit in zip(self._folds, self._models[name], strict=True)]

    def is_behind(self, name: str, other: str, margin: float = 2, share: float = 0) -> bool:
        """By that many standard errors, and by that share of its log-likelihood."""
        self.model(name), self.model(other)
        total = variance = 0.0
        for fold, (_, held) in enumerate(self._folds):
            gains = self._log_likelihoods[other][fold] - self._log_likelihoods[name][fold]
            total += gains.sum()
            variance += (len(gains) * standard_error(gains, held.logs)) ** 2
        least = -share * sum(map(np.sum, self._log_likelihoods[name]))
        return bool(total > max(margin * variance**0.5 + _TIE, least))

    def plausible(self, names: Collection[str] = CLICK_MODELS) -> list[str]:
        """The best one, and then the others that it is not clearly ahead of."""
        if self.training.logs.slate_size == 1 and "independent" in names:
            return ["independent"]  # on slates of one item, all are the same
        possible = [n for n in names if self._one_click or not CLICK_MODELS[n].one_click] or [
            *names
        ]
        for name in sorted(possible, key=lambda name: name not in ("choice", "independent")):
            self.model(name)
        totals = {name: sum(map(np.sum, self._log_likelihoods[name])) for name in possible}
        best = next(name for name in possible if totals[name] >= max(totals.values()) - _TIE)
        return [best, *(n for n in possible if n != best and not self.is_behind(n, best))]
