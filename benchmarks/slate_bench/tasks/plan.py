"""Which runs a command means: what its options name, and for the rest what a suite holds."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from slate_bench.errors import UsageError
from slate_bench.tasks.fitted import names_a_model
from slate_bench.tasks.suites import SUITES, Part, Variant, suite_of_track
from slate_bench.tasks.task import TASKS, NamedTask


@dataclass(frozen=True)
class Plan:
    suite: str | None
    tasks: Sequence[str]  # in place of the suite's
    task_for: Callable[..., NamedTask]  # from a name, and maybe a variant

    def pairs(self, track: str = "offline") -> list[tuple[Part, NamedTask]]:
        """Each part of the suite with each of its tasks. `track` decides if nothing else does."""
        tracks = dict.fromkeys(self.task_for(name).definition.track for name in self.tasks)
        suites = [self.suite] if self.suite else map(suite_of_track, tracks or [track])
        parts = [part for suite in suites for part in SUITES[suite]]
        pairs = [(part, task) for part in parts for task in self._tasks_of(part)]
        if left := tracks.keys() - {task.definition.track for _, task in pairs}:
            raise UsageError(f"{self.suite} has no agents for the {min(left)} track")
        return pairs

    def share(self, agent: str, tracks: Sequence[str], named: bool) -> list[tuple[NamedTask, int]]:
        """An agent's tasks, each with its number of seeds."""
        pairs = self.pairs(tracks[0] if named else "offline")
        own = [(part, task) for part, task in pairs if agent in part.agents]
        if named and (self.tasks or not own):  # it also runs where the suite does not have it
            own += pairs
        own.sort(key=lambda pair: (agent not in pair[0].agents, pair[1].name not in pair[0].tasks))
        seeds = {task.name: part.seeds for part, task in reversed(own)}  # of the closest part
        share = [(task, seeds[name]) for name, task in {t.name: t for _, t in own}.items()]
        fitting = [(task, seeds) for task, seeds in share if task.definition.track in tracks]
        return fitting or share  # of which make_job says why they do not fit

    def _tasks_of(self, part: Part) -> Iterator[NamedTask]:
        if variants := [task for task in part.tasks if isinstance(task, Variant)]:
            if not self.tasks or not all(map(names_a_model, self.tasks)):
                raise UsageError(
                    f"{self.suite} takes a model that fit wrote: --task FILE.safetensors"
                )
            return (self.task_for(model, variant) for model in self.tasks for variant in variants)
        tasks, track = map(self.task_for, self.tasks or part.tasks), TASKS[str(part.tasks[0])].track
        return (task for task in tasks if task.definition.track == track)
