"""The progress hook, which scores a training agent at log-spaced steps."""

import copy
import math
from collections.abc import Mapping
from typing import Any, SupportsFloat

from slate_agents import Agent
from slate_agents.saving import has_weights
from slate_agents.seeding import seeded_globals
from slate_bench.evaluation import clock
from slate_bench.evaluation.evaluator import Evaluator
from slate_bench.evaluation.events import Event, Listener

_POINTS = 20  # at most, with the first step and the last
_LARGE_CATALOGUE = 100_000  # items; a ranker takes seconds to score more, so they get 4 points
_SLATES = 2000  # scored at each point
_SECONDS_BETWEEN_EVENTS = 0.25


class CurveRecorder:
    """The true score goes only to the results: the agent's call returns nothing."""

    def __init__(self, agent: Agent, evaluator: Evaluator, listener: Listener) -> None:
        self._agent, self._evaluator, self._listener = agent, evaluator, listener
        self._points: list[dict[str, float]] = []
        self._most = 4 if evaluator.world.n_items > _LARGE_CATALOGUE else _POINTS
        self._next_step, self._next_event = 0.0, 0.0
        self.seconds = 0.0  # spent scoring, which is not training time

    def __call__(self, step: int, steps: int, losses: Mapping[str, SupportsFloat]) -> None:
        now = clock.now()
        point = None
        if step >= self._next_step:
            point = {name: _number(value) for name, value in losses.items()}
            now = clock.now()  # reading a loss waits for the GPU, which was training
            point |= {"step": float(step), **self._scores()}
            self._points.append(point)
            grown = max(step + 1, round(step * max(steps, 2) ** (1 / (self._most - 1))))
            self._next_step = min(grown, steps) if step < steps else grown
        elif now < self._next_event:
            return
        self._listener(Event(step / max(steps, step, 1), point))
        self._next_event = now + _SECONDS_BETWEEN_EVENTS
        self.seconds += clock.now() - now

    def columns(self) -> dict[str, list[float | None]]:
        """The curve by name, to five digits. A missing or infinite loss is None."""
        names = dict.fromkeys(name for point in self._points for name in point)
        return {name: [_stored(name, point) for point in self._points] for name in names}

    def _scores(self) -> dict[str, float]:
        """Looking must not change what the agent goes on to draw, or what it remembers."""
        agent = self._agent if type(self._agent).reset is Agent.reset else _stand_in(self._agent)
        own, agent.rng = agent.rng, copy.deepcopy(agent.rng)
        with seeded_globals(0):
            score, by_model, *_ = self._evaluator.evaluate(agent, _SLATES)
        agent.rng = own
        return {"score": score} | ({} if by_model is None else {"model_score": by_model})


def _stand_in(agent: Agent) -> Agent:
    """A copy with a memory of its own. It shares the networks."""
    duplicate = copy.copy(agent)
    for name, value in vars(agent).items():
        if name not in ("problem", "on_progress") and not has_weights(value):
            vars(duplicate)[name] = _copied(value)
    return duplicate


def _copied(value: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)(map(_copied, value))
    # A recurrent network's state is part of a graph, which deepcopy refuses.
    return value.detach().clone() if hasattr(value, "detach") else copy.deepcopy(value)


def _number(value: Any) -> float:
    return float(value.item() if hasattr(value, "item") else value)


def _stored(name: str, point: dict[str, float]) -> float | None:
    value = point.get(name, math.nan)
    if not math.isfinite(value):
        return None
    return value if name == "step" else float(f"{value:.5g}")
