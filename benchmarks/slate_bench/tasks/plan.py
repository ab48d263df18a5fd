"""Which runs a command means: what its options name, and for the rest what a suite holds."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from slate_bench.entries.entry import Entry
from slate_bench.errors import UsageError
from slate_bench.tasks import TASKS
from slate_bench.tasks.finding import names_a_model
from slate_bench.tasks.named import NamedTask
from slate_bench.tasks.suites import SUITES, Part, Variant
from slate_bench.tracks import TRACKS

_FOR_REQUESTS = ("random", "oracle")  # of the suites' agents, those that need no user ids


def tracks_of(entry: Entry) -> list[str]:
    """Those that an agent can run on, its own first."""
    return list(entry.tracks) or [name for name, track in TRACKS.items() if track.admits(entry)]


def shared_method(entries: Iterable[Entry]) -> str:
    """For a task that names no track: "fit", unless one of these agents can only learn."""
    methods = [{TRACKS[name].method for name in tracks_of(entry)} for entry in entries]
    return "learn" if {"learn"} in methods else "fit"


@dataclass(frozen=True)
class Plan:
    suite: str | None
    tasks: Sequence[str]  # in place of the suite's
    task_for: Callable[..., NamedTask]  # from a name, and maybe a variant

    def pairs(self, track: str = "offline") -> list[tuple[Part, NamedTask]]:
        """Each part of the suite with each of its tasks. `track` decides if nothing else does."""
        tracks = dict.fromkeys(self.task_for(name).definition.family for name in self.tasks)
        suites = [self.suite] if self.suite else [TRACKS[name].suite for name in tracks or [track]]
        parts = [part for suite in suites for part in SUITES[suite]]
        pairs = [(part, task) for part in parts for task in self._tasks_of(part)]
        if left := tracks.keys() - {task.definition.family for _, task in pairs}:
            raise UsageError(f"{self.suite} has no agents for the {min(left)} track")
        definitions = {task.name: task.definition for _, task in pairs}
        for _, task in pairs:
            if definitions[task.name] != task.definition:
                raise UsageError(f"two different tasks are both {task.name}: give one a `name`")
        return pairs

    def share(self, entry: Entry, named: bool) -> list[tuple[NamedTask, int]]:
        """An agent's tasks, each with its number of seeds. `named` is whether the user chose it."""
        agent, pairs = entry.name, self.pairs(tracks_of(entry)[0] if named else "offline")
        own = [
            (p, task) for p, task in pairs if agent in p.agents and (named or _suits(agent, task))
        ]
        if named and (self.tasks or not own):  # it also runs where the suite does not have it
            own += [(part, task) for part, task in pairs if self.tasks or part.open]
        own.sort(key=lambda pair: (agent not in pair[0].agents, pair[1].name not in pair[0].tasks))
        seeds = {task.name: part.seeds for part, task in reversed(own)}  # of the closest part
        share = [(task, seeds[name]) for name, task in {t.name: t for _, t in own}.items()]
        fitting = [(task, seeds) for task, seeds in share if task.family.admits(entry)]
        return fitting or share * named  # of which make_job says why they do not fit

    def _tasks_of(self, part: Part) -> Iterator[NamedTask]:
        if variants := [task for task in part.tasks if isinstance(task, Variant)]:
            if not self.tasks or not all(map(names_a_model, self.tasks)):
                raise UsageError(
                    f"{self.suite} takes a model that fit wrote: --task FILE.safetensors"
                )
            return (self.task_for(model, variant) for model in self.tasks for variant in variants)
        track = TASKS[str(part.tasks[0])].track
        tasks = map(self.task_for, self.tasks or part.tasks)
        return (task for task in tasks if task.definition.family == track or not self.tasks)


def _suits(agent: str, task: NamedTask) -> bool:
    if agent == "oracle":
        return task.has_oracle
    return agent in _FOR_REQUESTS or not task.has_requests
