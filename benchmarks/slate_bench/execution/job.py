"""One agent on one seed of one task, as an order for a worker."""

import json
from dataclasses import dataclass, field

from slate_bench.entries.entry import Entry
from slate_bench.entries.snapshot import library_fingerprint
from slate_bench.errors import UsageError
from slate_bench.results.record import Run, digest
from slate_bench.tasks.fitted import find_task
from slate_bench.tasks.task import NamedTask

_LONGEST_LIST = 48  # characters of changed settings in a label


@dataclass(frozen=True)
class Job:
    entry: Entry
    run: Run
    timeout: float | None = None  # seconds
    files: dict[str, str] = field(default_factory=dict)  # the task's

    @property
    def task(self) -> NamedTask:
        return NamedTask(self.run.task, self.run.definition, self.files)


def make_job(
    entry: Entry,
    task: str | NamedTask,
    seed: int,
    device: str = "cpu",
    timeout: float | None = None,
) -> Job:
    named = find_task(task)
    entry = entry.on(named.definition.track)
    agent = _label(entry, device), entry.target, entry.code
    if entry.tracks and (track := named.definition.track) not in entry.tracks:
        raise UsageError(
            f"{named.name} is on the {track} track, and {entry.name} runs on "
            f"{' and '.join(entry.tracks)} tasks. Offline agents define fit, and the others learn"
        )
    run = Run(
        named.name, named.definition, *agent, entry.settings, device, seed, library_fingerprint()
    )
    return Job(entry, run, timeout, named.files)


def _label(entry: Entry, device: str) -> str:
    """Such as `list-cvae[beta=0.1]`, so that variants stand side by side on the leaderboard."""
    notes = [
        f"{name}={value if isinstance(value, str) else json.dumps(value)}"
        for name, value in entry.changed.items()
    ]
    if len(", ".join(notes)) > _LONGEST_LIST:
        notes = [f"settings {digest(entry.changed)[:8]}"]
    if device != "cpu":
        notes.append(device)
    return f"{entry.name}[{', '.join(notes)}]" if notes else entry.name
