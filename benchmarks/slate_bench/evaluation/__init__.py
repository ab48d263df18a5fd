"""Measuring an agent in the true world, while it trains and afterwards."""

from typing import TYPE_CHECKING

from slate_env.lazy import lazy_exports

if TYPE_CHECKING:
    from slate_bench.evaluation.episodes import EpisodeEvaluator
    from slate_bench.evaluation.evaluator import Evaluator
    from slate_bench.evaluation.metered import Meter
    from slate_bench.evaluation.one_step import OneStepEvaluator

__all__ = ["EpisodeEvaluator", "Evaluator", "Meter", "OneStepEvaluator"]
__getattr__ = lazy_exports(
    __name__,
    {
        "EpisodeEvaluator": "episodes",
        "Evaluator": "evaluator",
        "Meter": "metered",
        "OneStepEvaluator": "one_step",
    },
)
