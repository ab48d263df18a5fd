"""The judge of sessions: an agent's episodes, valued by the true world."""

import numpy as np

from slate_agents import Agent
from slate_agents.baselines.random import Oracle
from slate_bench.evaluation import clock
from slate_bench.evaluation.evaluator import References, Verdict, ask, distinct, once
from slate_env import streams
from slate_env.numerics.arrays import Array, Ids
from slate_env.policies.rollout import Turn, asking_for_all, play, uniformly
from slate_env.streams import hashes
from slate_env.worlds.session import SessionWorld

_EPISODE = 50  # slates that one scored episode stands for
_FEWEST_EPISODES = 100  # at a point of a learning curve


class SessionJudge:
    """Plays whole episodes, with the same users and the same luck for every agent of a seed."""

    def __init__(
        self, world: SessionWorld, seed: int, n_slates: int, key: str | None = None
    ) -> None:
        self.world, self._world_key = world, key and f"{key} {n_slates}"
        self._streams = streams.for_purpose(seed, "scoring", max(n_slates // _EPISODE, 1))

    def verdict(self, agent: Agent, n_slates: int | None = None) -> Verdict:
        world, seconds, asked = self.world, 0.0, 0
        own = self._streams[: n_slates and max(n_slates // _EPISODE, _FEWEST_EPISODES)]

        def timed(states: Array, first: bool) -> tuple[Ids, None]:
            nonlocal seconds, asked
            seen, start = states if type(agent) is Oracle else world.observe(states), clock.now()
            slates = ask(agent, world, seen, first)
            seconds, asked = seconds + clock.now() - start, asked + len(states)
            return slates, None

        turns = list(play(world, own.copy(), asking_for_all(timed)))
        slates, score = np.concatenate([turn.slates for turn in turns]), self._return(turns)
        return Verdict(score, None, distinct(hashes(slates)), seconds / asked, np.empty(0))

    def references(self, verdict: Verdict | None = None) -> References:
        return once(self._world_key, self._references)

    def _references(self) -> References:
        world, own = self.world, self._streams.copy()
        uniform = self._return(list(play(world, own, uniformly(world, own))))
        myopic = play(
            world, self._streams.copy(), lambda s, rows: (world.best_slates(s[rows]), None)
        )
        return References(uniform, None, False, self._return(list(myopic)))

    def _return(self, turns: list[Turn]) -> float:
        """Expected clicks stand for the clicks, which gives the same mean with less noise."""
        total = sum(self.world.expected_reward(turn.slates, turn.states).sum() for turn in turns)
        return float(total / len(turns[0].rows))
