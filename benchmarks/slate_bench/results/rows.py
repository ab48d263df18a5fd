"""One agent's results on one task: a row of the leaderboard."""

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from numpy.typing import ArrayLike

from slate_agents.registry import AGENTS
from slate_bench.results.intervals import Estimate, estimate
from slate_bench.results.record import Result, Run, Scores

# Of a report in JSON or CSV. Each is an attribute of `Row`.
COLUMNS = (
    *("task", "agent", "sweep", "rank", "runs", "mean", "ci_low", "ci_high", "optimum", "myopic"),
    *("cumulative_regret", "cumulative_regret_ci_low", "cumulative_regret_ci_high"),
    *("online_reward", "normalised", "model_score", "distinct_slates", "train_seconds"),
    *("seconds_per_slate", "measures", "next_agent", "lead", "lead_ci_low", "lead_ci_high"),
    *("lead_significant", "sees_world", "flattered", "reference", "failed", "failures", "scores"),
    *("settings", "verdict"),
)


def _mean_of(field: str) -> Any:
    return property(lambda row: row.average(field))


def _part_of(name: str, part: str) -> Any:
    return property(lambda row: getattr(getattr(row, name), part, None))


@dataclass(repr=False, eq=False)
class Row:
    """One version of one agent on one task. It has each column of a JSON report as an attribute."""

    agent: str
    results: list[Result]  # one for each seed, in order
    reference: bool = False  # from the package's reference results
    # Its table fills these in.
    task: str = ""
    rank: int | None = None
    next_agent: str | None = None
    lead_estimate: Estimate | None = None  # over that agent

    mean, ci_low, ci_high = (_part_of("score", part) for part in Estimate._fields)
    lead, lead_ci_low, lead_ci_high = (_part_of("lead_estimate", p) for p in Estimate._fields)
    lead_significant = _part_of("lead_estimate", "excludes_zero")
    cumulative_regret, cumulative_regret_ci_low, cumulative_regret_ci_high = (
        _part_of("regret", part) for part in Estimate._fields
    )
    optimum, myopic, model_score = map(_mean_of, ("optimum", "myopic", "model_score"))
    online_reward, distinct_slates = map(_mean_of, ("online_reward", "distinct_slates"))
    train_seconds, seconds_per_slate = map(_mean_of, ("train_seconds", "seconds_per_slate"))

    def __repr__(self) -> str:
        return f"Row({self.agent!r} on {self.run.task!r}, runs={self.runs}, mean={self.mean})"

    @property
    def run(self) -> Run:
        return self.results[0].run

    @property
    def settings(self) -> dict[str, Any]:
        return self.run.settings

    @property
    def sweep(self) -> dict[str, Any]:
        return {name: value for result in self.results for name, value in result.sweep.items()}

    @functools.cached_property
    def by_seed(self) -> dict[int, Scores]:
        return {result.run.seed: result.scores for result in self.results if result.scores}

    @property
    def scores(self) -> dict[int, float]:
        return {seed: scores.score for seed, scores in self.by_seed.items()}

    @property
    def measures(self) -> dict[str, float]:
        """The means of the further figures that the track took."""
        each = [scores.measures for scores in self.by_seed.values()]
        names = dict.fromkeys(name for own in each for name in own)
        return {name: fmean(own[name] for own in each if name in own) for name in names}

    @property
    def failures(self) -> dict[int, str]:
        return {r.run.seed: r.error or "" for r in self.results if not r.scores}

    @property
    def failed(self) -> int:
        return len(self.failures)

    @property
    def runs(self) -> int:
        return len(self.by_seed)

    @property
    def sees_world(self) -> bool:
        return self.run.target == AGENTS["oracle"].target

    @property
    def flattered(self) -> bool:
        """Whether the world is of the agent's own class of model."""
        alike = self.run.definition.details.get("model_kind") == "context"
        return alike and self.run.target == AGENTS["planner"].target

    @property
    def verdict(self) -> str | None:
        """What `fit` said of a fitted world."""
        return self.run.definition.details.get("verdict")

    @property
    def ranked(self) -> bool:
        """A mean over the seeds that happened to work is not comparable."""
        return self.runs == len(self.results) and not self.sees_world

    @functools.cached_property
    def bounds(self) -> tuple[float, float]:
        """The least and the most that a score can be."""
        lows, highs = ([s.bounds[end] for s in self.by_seed.values()] for end in (0, 1))
        low = min((-math.inf if bound is None else bound for bound in lows), default=0)
        return low, max((math.inf if bound is None else bound for bound in highs), default=0)

    @functools.cached_property
    def score(self) -> Estimate | None:
        return estimate(list(self.scores.values()), *self.bounds)

    @functools.cached_property
    def objective(self) -> Estimate | None:
        return estimate([scores.objective for scores in self.by_seed.values()], *self.bounds)

    @functools.cached_property
    def regret(self) -> Estimate | None:
        """Summed while learning, on an online task."""
        regrets = [scores.cumulative_regret for scores in self.by_seed.values()]
        known = [regret for regret in regrets if regret is not None]
        return self.regret_after(self.run.definition.budget, known)

    @property
    def normalised(self) -> float | None:
        return self.normalised_on(self.by_seed)

    def normalised_on(self, seeds: Iterable[int]) -> float | None:
        """0 is the score of uniform slates, and 1 the reference score, where there is one."""
        shares = []
        for scores in (self.by_seed[seed] for seed in seeds):
            if scores.reference_score is None:
                return None
            span = scores.reference_score - scores.uniform
            shares.append((scores.objective - scores.uniform) / span if span else 1.0)
        return fmean(shares) if shares else None

    def average(self, field: str) -> float | None:
        values = [getattr(scores, field) for scores in self.by_seed.values()]
        return fmean(values) if values and None not in values else None

    def difference(self, values: ArrayLike, count: float = 1) -> Estimate | None:
        """Of values that each add up `count` differences between two scores."""
        most = count * (self.bounds[1] - self.bounds[0])
        return estimate(values, -most, most)

    def regret_after(self, interactions: float, regrets: Sequence[float]) -> Estimate | None:
        """An agent can pass an optimum that is only the best found, and else regret is positive."""
        most = interactions * (self.bounds[1] - self.bounds[0])
        return estimate(regrets, 0 if min(regrets, default=0) >= 0 else -most, most)

    def lead_over(self, other: "Row") -> Estimate | None:
        """The paired difference, on the seeds that both have. With regrets, it is regret saved."""
        unit = self.run.definition.budget if self.regret else 1
        mine, theirs = self.by_seed, other.by_seed
        leads = [unit * (mine[s].objective - theirs[s].objective) for s in mine if s in theirs]
        return self.difference(leads, unit)
