"""One agent's results on one task, with their means and intervals over seeds."""

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from slate_agents.registry import AGENTS
from slate_bench.results.record import Result, Run, Scores


class Estimate(NamedTuple):
    """A mean over seeds with its 95% Student-t interval, which one seed does not give."""

    mean: float
    low: float | None
    high: float | None

    @property
    def excludes_zero(self) -> bool | None:
        return None if self.low is None or self.high is None else not self.low <= 0 <= self.high


def estimate(values: ArrayLike, low: float = -math.inf, high: float = math.inf) -> Estimate | None:
    """The interval is cut to `low` and `high`, between which the true mean is known to lie."""
    sample = np.asarray(values, float)
    if len(sample) < 2:
        return Estimate(float(sample[0]), None, None) if len(sample) else None
    mean, error = float(sample.mean()), sample.std(ddof=1) / math.sqrt(len(sample))
    half = float(stdtrit(len(sample) - 1, 0.975) * error)
    return Estimate(mean, min(max(mean - half, low), mean), max(min(mean + half, high), mean))


@dataclass(repr=False)
class Row:
    """One version of one agent on one task."""

    agent: str
    results: list[Result]  # one for each seed, in order
    shipped: bool = False  # from the package's reference results

    def __repr__(self) -> str:
        return f"Row({self.agent!r} on {self.run.task!r}, runs={self.runs}, mean={self.mean})"

    @property
    def run(self) -> Run:
        return self.results[0].run

    @functools.cached_property
    def by_seed(self) -> dict[int, Scores]:
        return {result.run.seed: result.scores for result in self.results if result.scores}

    @property
    def scores(self) -> dict[int, float]:
        return {seed: scores.score for seed, scores in self.by_seed.items()}

    @property
    def failures(self) -> dict[int, str]:
        return {r.run.seed: r.error or "" for r in self.results if not r.scores}

    @property
    def runs(self) -> int:
        return len(self.by_seed)

    @functools.cached_property
    def bounds(self) -> tuple[float, float]:
        """Of a score."""
        finished = [result for result in self.results if result.scores] or self.results
        lows, highs = zip(*(result.bounds for result in finished), strict=True)
        return min(lows), max(highs)

    def difference(self, values: ArrayLike, count: float = 1) -> Estimate | None:
        """Of values that each add up `count` differences between two scores."""
        most = count * (self.bounds[1] - self.bounds[0])
        return estimate(values, -most, most)

    def regret_after(self, interactions: float, regrets: Sequence[float]) -> Estimate | None:
        """An agent can pass an optimum that is only the best found, and else regret is positive."""
        most = interactions * (self.bounds[1] - self.bounds[0])
        return estimate(regrets, 0 if min(regrets, default=0) >= 0 else -most, most)

    @functools.cached_property
    def score(self) -> Estimate | None:
        return estimate(list(self.scores.values()), *self.bounds)

    @functools.cached_property
    def regret(self) -> Estimate | None:
        """Summed while learning, on an online task."""
        regrets = [scores.cumulative_regret for scores in self.by_seed.values()]
        known = [regret for regret in regrets if regret is not None]
        return self.regret_after(self.run.definition.budget, known)

    @property
    def cumulative_regret(self) -> float | None:
        return self.regret and self.regret.mean

    @property
    def mean(self) -> float | None:
        return self.score and self.score.mean

    @property
    def ci_low(self) -> float | None:
        return self.score and self.score.low

    @property
    def ci_high(self) -> float | None:
        return self.score and self.score.high

    @property
    def sees_world(self) -> bool:
        return self.run.target == AGENTS["oracle"].target

    @property
    def flattered(self) -> bool:
        """Whether the world is of the agent's own class of model."""
        return self.run.definition.context_model and self.run.target == AGENTS["planner"].target

    @property
    def ranked(self) -> bool:
        """A mean over the seeds that happened to work is not comparable."""
        return self.runs == len(self.results) and not self.sees_world

    def normalised(self, seeds: Iterable[int] = ()) -> float | None:
        """0 is the score of uniform slates, and 1 the yardstick's. By default, on all seeds."""
        chosen = [self.by_seed[seed] for seed in seeds or self.by_seed]
        spans = [(s.merit - s.uniform, s.yardstick - s.uniform) for s in chosen]
        return fmean(gain / span if span else 1.0 for gain, span in spans) if spans else None

    def average(self, field: str) -> float | None:
        values = [getattr(scores, field) for scores in self.by_seed.values()]
        return fmean(values) if values and None not in values else None

    def lead_over(self, other: "Row") -> Estimate | None:
        """The paired difference, on the seeds that both have. Online, it is regret saved."""
        unit = self.run.definition.budget if self.run.definition.by_regret else 1
        mine, theirs = self.by_seed, other.by_seed
        leads = [unit * (mine[s].merit - theirs[s].merit) for s in mine if s in theirs]
        return self.difference(leads, unit)
