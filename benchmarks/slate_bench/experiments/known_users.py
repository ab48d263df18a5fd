"""Logs from users whose behaviour is known, so that an answer can be set against the truth.

None of this uses the library's click models. The last four kinds match none of them.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Bools, Floats, Ids

_N_ITEMS, _SLATE_SIZE = 100, 5
_ATTENTION = np.arange(1, _SLATE_SIZE + 1) ** -0.7
_AFTER_CLICK = np.linspace(0.6, 0.2, _SLATE_SIZE)


@dataclass(frozen=True)
class Segment:
    """Users who behave alike. `chance` is that of a click at j, given the clicks above."""

    chance: Callable[[Floats, Bools, int], Floats]
    share: float = 1.0
    taste: float = 0.0  # how far their own appeals are from the shared ones, in logarithms


def _position(scale: float) -> Callable[[Floats, Bools, int], Floats]:
    return lambda appeals, clicks, j: scale * _ATTENTION[j] * appeals[:, j]


def _choice(outside: float) -> Callable[[Floats, Bools, int], Floats]:
    def chance(appeals: Floats, clicks: Bools, j: int) -> Floats:
        weights = 3 * appeals[:, j:] * _ATTENTION[j:]
        found: Floats = ~clicks.any(axis=1) * weights[:, 0] / (outside + weights.sum(axis=1))
        return found

    return chance


def _scanning(
    after_click: Callable[[Floats, int], Floats | float], after_skip: float = 1.0
) -> Callable[[Floats, Bools, int], Floats]:
    def chance(appeals: Floats, clicks: Bools, j: int) -> Floats:
        reading = np.ones(len(appeals))
        for i, appeal in enumerate(appeals.T[:j]):
            skipped = reading * (1 - appeal) * after_skip / (1 - reading * appeal)
            reading = np.where(clicks[:, i], after_click(appeal, i), skipped)
        return reading * appeals[:, j]

    return chance


def _browsing(appeals: Floats, clicks: Bools, j: int) -> Floats:
    since_click = j + 1 - (clicks * np.arange(1, _SLATE_SIZE + 1)).max(axis=1)
    found: Floats = appeals[:, j] * 0.95 * since_click**-0.8
    return found


def _independent(appeals: Floats, clicks: Bools, j: int) -> Floats:
    odds = 30 * appeals[:, j] ** 2 * _ATTENTION[j] ** 2
    found: Floats = odds / (1 + odds)
    return found


def _two_clicks(appeals: Floats, clicks: Bools, j: int) -> Floats:
    found: Floats = (clicks.sum(axis=1) < 2) * np.minimum(2 * appeals[:, j], 0.9) * 0.85**j
    return found


_CASCADE = _scanning(lambda appeal, i: 0.0)
KINDS: dict[str, list[Segment]] = {
    "position": [Segment(_position(1))],
    "cascade": [Segment(_CASCADE)],
    "choice": [Segment(_choice(1))],
    "always-one": [Segment(_choice(0))],
    "noise": [Segment(lambda appeals, clicks, j: np.full(len(appeals), 0.05))],
    "rare": [Segment(_position(1 / 30))],
    "trend": [Segment(_position(0.5))],  # three times that at first, and with other items on sale
    "independent": [Segment(_independent)],
    "dcm": [Segment(_scanning(lambda appeal, i: _AFTER_CLICK[i]))],
    "dbn": [Segment(_scanning(lambda appeal, i: 0.8 * (1 - np.sqrt(appeal)), 0.8))],
    "ubm": [Segment(_browsing)],
    "mixture": [Segment(_position(1), 0.4), Segment(_CASCADE, 0.3), Segment(_choice(1), 0.3)],
    "idlers": [Segment(_position(0.05), 0.6), Segment(_position(1.4), 0.4)],
    "tastes": [Segment(_choice(1), 1 / 3, taste=0.6)] * 3,
    "two-clicks": [Segment(_two_clicks)],
}


class KnownUsers:
    """One world of a kind, with 100 items in slates of 5."""

    def __init__(self, kind: str, seed: int) -> None:
        self.kind, self._segments, self._rng = kind, KINDS[kind], np.random.default_rng([seed, 17])
        self.appeals = self._rng.beta(1.5, 10, _N_ITEMS).clip(max=0.66)
        self._own = [
            (self.appeals * np.exp(segment.taste * self._rng.standard_normal(_N_ITEMS))).clip(
                max=0.7
            )
            for segment in self._segments
        ]

    def logs(self, count: int, confounded: bool = False) -> Logs:
        """Uniform slates, or those of a sharp ranker that has errors of its own."""
        rng, trend = self._rng, self.kind == "trend"
        errors, times = 0.3 * rng.standard_normal(_N_ITEMS), np.arange(count) / count
        keys = rng.gumbel(size=(count, _N_ITEMS)) + 6 * confounded * (np.log(self.appeals) + errors)
        if trend:
            keys[: count // 2, _N_ITEMS // 2 :] = keys[count // 2 :, : _N_ITEMS // 2] = -np.inf
        slates = np.argsort(-keys, axis=1)[:, :_SLATE_SIZE]
        segments = rng.choice(len(self._segments), count, p=[s.share for s in self._segments])
        clicks = np.zeros(slates.shape, np.bool_)
        for number, (segment, appeals) in enumerate(zip(self._segments, self._own, strict=True)):
            rows = np.flatnonzero(segments == number)
            for j in range(_SLATE_SIZE):
                chance = segment.chance(appeals[slates[rows]], clicks[rows], j)
                clicks[rows, j] = rng.random(len(rows)) < chance * (
                    3 - 2 * times[rows] if trend else 1
                )
        return Logs(slates, clicks, n_items=_N_ITEMS, times=times if trend else None)

    def value(self, slates: Ids) -> Floats:
        """(B,): the true expected clicks, at the end of the logs, by a sum over all responses."""
        total = np.zeros(len(slates))
        for segment, own in zip(self._segments, self._own, strict=True):
            appeals, clicks = own[slates], np.zeros((1, len(slates), _SLATE_SIZE), np.bool_)
            probs = np.full((1, len(slates)), segment.share)
            for j in range(_SLATE_SIZE):
                chances = np.array([segment.chance(appeals, above, j) for above in clicks])
                total += (probs * chances).sum(axis=0)
                probs = np.concatenate([probs * (1 - chances), probs * chances])
                clicks = np.concatenate([clicks, clicks | (np.arange(_SLATE_SIZE) == j)])
        return total
