"""Tasks and suites. Their definitions are frozen: a change makes old results incomparable."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import slate_env
from slate_env.checks import one_of, whole_number

if TYPE_CHECKING:
    from slate_agents import Problem
    from slate_env import Logs, OneStepWorld

SCORED_SLATES = 100_000
LEADERBOARD_SEEDS = range(20)
FIRST_TUNING_SEED = 1000


@dataclass(frozen=True)
class Task:
    """A world's arguments, a track and a budget. Seed s is the world's seed and the logs'."""

    env_id: str
    budget: int  # logged slates
    arguments: dict[str, Any] = field(default_factory=dict)
    track: str = "offline"
    scored_slates: int = SCORED_SLATES

    def world(self, seed: int) -> "OneStepWorld":
        world = slate_env.make_world(self.env_id, world_seed=seed, **self.arguments)
        if not isinstance(world, slate_env.OneStepWorld):
            raise ValueError(f"an offline task needs a one-step world, got {self.env_id}")
        return world

    def __str__(self) -> str:
        arguments = "".join(f", {name}={value}" for name, value in self.arguments.items())
        return f"{self.env_id}{arguments}; {self.budget:,} logged slates"


TASKS = {
    "sim-100": Task("SlateSim-v0", 100_000),
    "sim-100-scarce": Task("SlateSim-v0", 10_000),
    "sim-1000": Task("SlateSim-v0", 1_000_000, {"n_items": 1000}),
    "personal": Task("SlateSimPersonal-v0", 1_000_000),
}


@dataclass(frozen=True)
class Suite:
    tasks: tuple[str, ...]
    agents: tuple[str, ...]
    seeds: int


_CORE = ("list-cvae", "greedy-mlp", "position-table", "random", "oracle")
_MLPS = ("pairwise-mlp", "position-mlp", "ar-position-mlp")
_LSTMS = ("greedy-lstm", "ar-lstm")
SUITES = {
    "quick": Suite(("sim-100", "sim-100-scarce"), _CORE, 10),
    "paper": Suite(
        ("sim-100", "sim-1000", "personal"),
        ("list-cvae", "greedy-mlp", *_MLPS, *_LSTMS, "random"),
        20,
    ),
    "reference": Suite(tuple(TASKS), (*_CORE, *_MLPS), len(LEADERBOARD_SEEDS)),
}


@dataclass(frozen=True)
class TaskInstance:
    """One seed of a task. An agent gets `problem` and `logs`; only the scorer gets `world`."""

    world: "OneStepWorld"
    logs: "Logs"
    problem: "Problem"


def task_named(name: str) -> Task:
    return TASKS[one_of("task", name, TASKS)]


def make_task(task: str | Task, seed: int = 0) -> TaskInstance:
    """The very world and logs that a run of this task and seed uses."""
    from slate_agents import Problem

    task = task_named(task) if isinstance(task, str) else task
    seed = whole_number("seed", seed, 0)
    world = task.world(seed)
    logs = slate_env.collect_logs(world, task.budget, seed)
    return TaskInstance(world, logs, Problem.from_world(world, task.budget))
