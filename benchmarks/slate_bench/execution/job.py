"""One agent on one seed of one task, as an order for a worker."""

import time
from dataclasses import dataclass, field
from typing import Any

from slate_bench.entries.entry import Entry
from slate_bench.entries.snapshot import library_fingerprint
from slate_bench.errors import UsageError
from slate_bench.results.labels import with_notes
from slate_bench.results.record import Result, Run
from slate_bench.tasks.finding import TaskLike, find_task
from slate_bench.tasks.named import NamedTask
from slate_bench.tasks.plan import tracks_of
from slate_bench.tasks.sweeps import Point


@dataclass(frozen=True)
class Job:
    entry: Entry
    task: NamedTask
    run: Run
    timeout: float | None = None  # seconds
    sweep: dict[str, Any] = field(default_factory=dict)  # for its result
    sweep_ids: dict[str, str] = field(default_factory=dict)

    def result(self, **outcome: Any) -> Result:
        return Result(
            self.run, time=time.time(), sweep=self.sweep, sweep_ids=self.sweep_ids, **outcome
        )

    @property
    def outside_code(self) -> str | None:
        """A name for the user's code that it runs, if any."""
        parts = (self.entry.outside_code, self.run.definition.code)
        return " ".join(filter(None, parts)) or None


def make_job(
    entry: Entry,
    task: TaskLike,
    seed: int,
    device: str = "cpu",
    timeout: float | None = None,
    point: Point | None = None,
) -> Job:
    named = find_task(task)
    if not named.family.admits(entry):
        raise UsageError(
            f"{named.name} is on the {named.definition.track} track, and {entry.name} runs on "
            f"{' and '.join(tracks_of(entry))} tasks. Offline agents define fit, others learn"
        )
    if entry.name == "oracle" and not named.has_oracle:
        raise UsageError(f"{named.name} has no oracle: its world defines no optimum or best_slates")
    entry = entry.on(named.family.sessions)
    label = with_notes(entry.name, entry.changed, *[device] * (device != "cpu"))
    agent = label, entry.target, entry.code, entry.settings
    run = Run(named.name, named.definition, *agent, device, seed, library_fingerprint())
    sweep = point.labels(named, entry.settings) if point else {}
    return Job(
        entry, named, run, timeout, sweep, dict.fromkeys(sweep, point.sweep_id) if point else {}
    )
