"""One agent on one seed of one task, as an order for a worker."""

import json
from dataclasses import dataclass

from slate_bench.entries import Entry
from slate_bench.results import Run, digest
from slate_bench.tasks import task_named

_LONGEST_LIST = 48  # characters of changed settings in a label


@dataclass(frozen=True)
class Job:
    entry: Entry
    run: Run
    timeout: float | None = None  # seconds


def make_job(
    entry: Entry, task: str, seed: int, device: str = "cpu", timeout: float | None = None
) -> Job:
    label = _label(entry, device)
    run = Run(task, task_named(task), label, entry.target, entry.code, entry.settings, device, seed)
    return Job(entry, run, timeout)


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
