"""A fingerprint of what a user's world does, which shows a change to any file that it reads."""

from typing import Any

import numpy as np

from slate_agents.seeding import seeded_globals
from slate_bench.errors import UsageError
from slate_bench.results.definition import digest
from slate_bench.tasks.task import Task

_SLATES = 1000


def behaviour_of(task: Task, title: str) -> str:
    """The hash of some logs of seed 0, or "" for a world that gives other logs each time."""
    first, second = (_sample(task, title) for _ in range(2))
    return first if first == second else ""


def _sample(task: Task, title: str) -> str:
    with seeded_globals(0):
        world: Any = task.make_world(0)
        logs = Task(task.world, _SLATES, logging_policy=task.logging_policy).make_logs(world, 0)
    values = logs.rewards
    if world.one_step and hasattr(world, "click_probs"):
        values = world.click_probs(
            logs.actions, logs.users if logs.observations is None else logs.observations
        )
        if (bad := values[~((values > -1e-6) & (values < 1 + 1e-6))]).size:
            raise UsageError(f"{title}: a click's probability must be from 0 to 1, got {bad[0]}")
    # To four digits, as the last ones can differ between machines.
    return digest([logs.slates.tolist(), logs.clicks.tolist(), f"{np.abs(values).sum():.4g}"])
