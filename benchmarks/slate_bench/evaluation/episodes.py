"""The evaluator of worlds whose users change."""

from collections.abc import Iterable

import numpy as np

from slate_agents import Agent
from slate_bench.evaluation.evaluator import Evaluator, Metrics, References, Timed, count_distinct
from slate_env import World, streams
from slate_env.core.observations import items_at
from slate_env.policies.rollout import Transition

_EPISODE = 50  # slates that one scored episode stands for
_FEWEST_EPISODES = 100  # at a point of a learning curve


class EpisodeEvaluator(Evaluator):
    """The score is the mean return of whole episodes."""

    def __init__(self, world: World, seed: int, n_slates: int, key: str | None = None) -> None:
        super().__init__(world, key)
        self._streams = streams.for_purpose(seed, "scoring", max(n_slates // _EPISODE, 1))

    def evaluate(self, agent: Agent, n_slates: int | None = None) -> Metrics:
        chosen = self._streams[: n_slates and max(n_slates // _EPISODE, _FEWEST_EPISODES)]
        timed = Timed(agent)
        steps = list(self._play(timed, chosen, timed.is_oracle))
        slates = np.concatenate([items_at(step.actions, step.observations) for step in steps])
        count = count_distinct(streams.hashes(slates))
        return Metrics(
            _total(steps) / len(chosen), None, count, timed.seconds_per_slate, np.empty(0)
        )

    def references(self, metrics: Metrics | None = None) -> References:
        return self._once(self._references)

    def _references(self) -> References:
        count, myopic = len(self._streams), None
        if best_slates := getattr(self.world, "best_slates", None):
            myopic = _total(self._play(best_slates, self._streams, oracle=True)) / count
        uniform = _total(self._play(self._uniform, self._streams, oracle=False)) / count
        return References(uniform, myopic=myopic)


def _total(steps: Iterable[Transition]) -> float:
    return float(sum(step.feedback.rewards.sum() for step in steps))
