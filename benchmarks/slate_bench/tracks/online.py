"""Agents learn by acting, and are ranked by the reward that learning costs them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from msgspec.structs import replace

from slate_bench import evaluation
from slate_bench.results.record import Scores
from slate_bench.tracks.acting import Acting, MeteredInstance
from slate_bench.tracks.columns import Column, Measure, significant_number
from slate_bench.tracks.track import TaskInstance

if TYPE_CHECKING:
    from slate_agents import Agent
    from slate_bench.results.rows import Row

_REGRET = Measure(
    "cumulative regret", "Summed over the budget, in expected reward", lambda row: row.regret, 0
)
_REWARD = Measure(
    "online reward", "The mean expected reward of a slate, over the budget", lambda r: r.objective
)
_FINAL = Column(
    "final score",
    "The score of the policy that the agent ends with",
    lambda row: significant_number(row.mean, 3),
)


class Online(Acting):
    name: ClassVar[str] = "online"
    family: ClassVar[str] = "online"
    suite: ClassVar[str] = "online"

    def score(
        self, agent: "Agent", instance: TaskInstance, evaluator: "evaluation.Evaluator"
    ) -> Scores:
        """What is left of the budget is played by the final policy."""
        assert isinstance(instance, MeteredInstance)
        scores, meter = super().score(agent, instance, evaluator), instance.meter
        if not isinstance(evaluator, evaluation.OneStepEvaluator):
            return scores
        if scores.optimum is None:
            return replace(scores, online_reward=meter.mean_reward(scores.score))
        best = evaluator.best_rewards(meter.served(), scores.optimum)
        return replace(scores, regret=meter.regret_curve(best, scores.optimum - scores.score))

    def headline(self, rows: Sequence["Row"]) -> Measure:
        """With no optimum there is no regret. The reward ranks agents in the same order."""
        return _REWARD if any(row.online_reward is not None for row in rows) else _REGRET

    def columns(self, rows: Sequence["Row"]) -> list[Column]:
        measure = self.headline(rows)
        lead = measure.lead("regret saved" if measure is _REGRET else "lead")
        return [*measure.columns("its interval"), lead, _FINAL]
