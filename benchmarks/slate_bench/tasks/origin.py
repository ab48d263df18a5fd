"""Where a user's task is written, so that any process can make it again."""

import importlib
import operator
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym

from slate_agents.seeding import seeded_globals
from slate_bench.entries.snapshot import Snapshot
from slate_bench.errors import UsageError
from slate_bench.tasks.task import Task


@dataclass(frozen=True)
class Origin:
    """A name in a module: of a task, a world, or an id that the module registers."""

    module: str
    name: str
    snapshot: Snapshot
    changes: dict[str, Any] = field(default_factory=dict)  # for `Task.changed`

    @contextmanager
    def loaded(self) -> Iterator[Task]:
        with self.snapshot.importable():
            with seeded_globals(0), warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*Overriding environment")
                module = importlib.import_module(self.module)
            try:
                found = operator.attrgetter(self.name)(module)
            except AttributeError:
                if self.name not in gym.registry:
                    raise UsageError(f"{module.__file__} defines no {self.name}") from None
                found = self.name
            yield as_task(found, self.name).changed(**self.changes)


def as_task(found: Any, name: str) -> Task:
    from slate_env import World

    if isinstance(found, Task):
        return found
    if isinstance(found, str) or (isinstance(found, type) and issubclass(found, World)):
        return Task(found)
    raise UsageError(f"{name} must be a slate_bench.Task or a World class, got {found!r}")
