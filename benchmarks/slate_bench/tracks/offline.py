"""Agents learn from logs, and are scored by the expected reward of a slate."""

from typing import TYPE_CHECKING, ClassVar

from slate_bench.tracks.track import TaskInstance, TaskSource, Track

if TYPE_CHECKING:
    from slate_agents import Agent


class Offline(Track):
    name: ClassVar[str] = "offline"
    family: ClassVar[str] = "offline"
    method = "fit"
    unit = "logged slates"
    suite: ClassVar[str] = "quick"

    def prepare(self, task: TaskSource, seed: int) -> TaskInstance:
        logs = task.make_logs(world := task.make_world(seed), seed)
        return TaskInstance(world, logs, task.make_problem(world, len(logs)), seed)

    def train(self, agent: "Agent", instance: TaskInstance) -> None:
        agent.fit(instance.logs)
