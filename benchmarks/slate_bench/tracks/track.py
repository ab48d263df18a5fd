"""What every track does."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol

from msgspec.structs import replace

from slate_bench import evaluation
from slate_bench.results.record import Scores
from slate_bench.tracks.columns import SCORE, Column, Measure, score_columns

if TYPE_CHECKING:
    from slate_agents import Agent, Problem
    from slate_bench.entries.entry import Entry
    from slate_bench.results.rows import Row
    from slate_env import Logs, World


class TaskSource(Protocol):
    """What a track asks of a `Task`."""

    @property
    def budget(self) -> int: ...
    @property
    def scored_slates(self) -> int: ...
    def make_world(self, seed: int) -> "World": ...
    def make_logs(self, world: "World", seed: int) -> "Logs": ...
    def make_problem(self, world: "World", budget: int) -> "Problem": ...


@dataclass(frozen=True)
class TaskInstance:
    """One seed of a task. An agent gets `problem` and `logs`, and only the evaluator `world`."""

    world: "World"
    logs: "Logs"  # empty, for an agent that learns by acting
    problem: "Problem"
    seed: int


class Track(ABC):
    """Subclass one of the reference tracks, and override any of these methods."""

    name: ClassVar[str]  # by default, the class's
    family: ClassVar[str]  # the reference track whose agents and columns it has
    method: ClassVar[Literal["fit", "learn"]]  # that an agent needs
    unit: ClassVar[str]  # of the budget
    suite: ClassVar[str]  # whose agents run on it, unless others are named
    sessions: ClassVar[bool] = False  # whether its users change
    reference_score: ClassVar[str] = "optimum"  # what a normalised score of 1 is

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)

    @abstractmethod
    def prepare(self, task: TaskSource, seed: int) -> TaskInstance:
        """The world of this seed, and what an agent gets of it."""

    @abstractmethod
    def train(self, agent: "Agent", instance: TaskInstance) -> None: ...

    def evaluator(
        self, world: "World", seed: int, n_slates: int, key: str | None = None
    ) -> "evaluation.Evaluator":
        """It scores the agent at the end, and for the learning curve."""
        kind = evaluation.OneStepEvaluator if world.one_step else evaluation.EpisodeEvaluator
        return kind(world, seed, n_slates, key)

    def score(
        self, agent: "Agent", instance: TaskInstance, evaluator: "evaluation.Evaluator"
    ) -> Scores:
        """The trained agent's record."""
        scores = evaluator.scores(agent)
        further = {name: float(x) for name, x in self.measures(agent, instance).items()}
        return replace(scores, measures=further)

    def measures(self, agent: "Agent", instance: TaskInstance) -> dict[str, Any]:
        """Further numbers about the trained agent. Each becomes a column of the report."""
        return {}

    def admits(self, entry: "Entry") -> bool:
        """An agent with neither `fit` nor `learn` fails offline, and online it only acts."""
        if entry.tracks:
            return self.family in entry.tracks
        return self.method in entry.methods or not entry.methods

    def headline(self, rows: Sequence["Row"]) -> Measure:
        """What ranks these rows."""
        return SCORE

    def columns(self, rows: Sequence["Row"]) -> list[Column]:
        """Those between an agent's name and its costs."""
        return score_columns(rows)

    def notes(self, rows: Sequence["Row"]) -> list[str]:
        """What qualifies the table."""
        scores = [scores for row in rows for scores in row.by_seed.values()]
        if any(s.optimum is not None and not s.optimum_exact for s in scores):
            return ["The optimum is the best slate that search found; a better one may exist."]
        return []
