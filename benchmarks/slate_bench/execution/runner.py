"""Many runs: do those that are missing, and store each as it ends."""

import queue
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from slate_bench.entries.entry import Entry, require_used
from slate_bench.errors import UsageError
from slate_bench.evaluation.events import Event
from slate_bench.execution.display import Display
from slate_bench.execution.executors import Executor
from slate_bench.execution.job import Job
from slate_bench.execution.staleness import retire_stale_runs
from slate_bench.execution.tensorboard import EventFile
from slate_bench.results.record import Result
from slate_bench.results.store import Store
from slate_bench.terminal import say


def configure_all(
    executor: Executor,
    entries: Sequence[Entry],
    values: dict[str, Any],
    device: str,
    timeout: float | None,
) -> list[Entry]:
    """Import each agent in a worker, so that mistakes show before any run starts."""
    futures = [executor.configure(entry, values, device, timeout) for entry in entries]
    configured = list({(e.name, e.target, e.code): e for e in map(Future.result, futures)}.values())
    require_used(values, configured)
    names = [(entry.name, entry.target) for entry in configured]
    for name, target in names:
        if names.count((name, target)) > 1:
            raise UsageError(f"two different agents are both {target}: set `name` in one class")
    return configured


class Runner:
    """Takes jobs at any time, and hands back their results in the order in which they end."""

    def __init__(
        self, executor: Executor, store: Store, display: Display, curves: Path | None
    ) -> None:
        self._executor, self._store, self._display, self._curves = executor, store, display, curves
        self._open: dict[Future[Result], tuple[Job, EventFile | None]] = {}
        self._ended: queue.SimpleQueue[Future[Result]] = queue.SimpleQueue()

    def submit(self, jobs: Iterable[Job], redo: bool = False) -> list[Result]:
        """Start the jobs that the store lacks, and return the results that it has."""
        found = []
        for job in jobs:
            result = None if redo else self._store.finished(job.run)
            if result:
                found.append(self._labelled(result, job))
            else:
                self._start(job)
        self._display.skipped(len(found))
        return found

    def results(self) -> Iterator[Result]:
        while self._open:
            yield self._collect(self._ended.get())

    def rescue(self) -> None:
        """Store what has ended and is not stored yet."""
        for future in [future for future in self._open if future.done()]:
            with suppress(Exception):
                self._collect(future)

    def _labelled(self, result: Result, job: Job) -> Result:
        """A run that was done before may now be a point of a sweep."""
        if job.sweep and any(result.sweep_ids.get(n) != own for n, own in job.sweep_ids.items()):
            labels = {
                "sweep": result.sweep | job.sweep,
                "sweep_ids": result.sweep_ids | job.sweep_ids,
            }
            self._store.save(result := replace(result, time=time.time(), **labels))
        return result

    def _start(self, job: Job) -> None:
        self._store.require_room(job.run)
        curve = EventFile(self._curves, job.run) if self._curves else None

        def listen(event: Event) -> None:
            self._display.training(job.run, event.done)
            if curve and event.point:
                curve.add(event.point)

        future = self._executor.submit(job, listen)
        self._open[future] = job, curve
        future.add_done_callback(self._ended.put)

    def _collect(self, future: Future[Result]) -> Result:
        job, curve = self._open[future]
        result = self._executor.result(job, future)
        try:
            self._store.save(result)
        except OSError as error:
            del self._open[future]
            raise OSError(
                f"cannot write to {self._store.folder}: {_set_aside(result, error)}"
            ) from None
        del self._open[future]
        if curve and result.scores:
            curve.finish(result.scores)
        self._display.ended(result)
        return result


def _set_aside(result: Result, error: OSError) -> str:
    """Keep a result that its own folder would not take, and say where."""
    cause = error.strerror or error
    try:
        Store(spare := Path(tempfile.mkdtemp(prefix="slate-bench-"))).save(result)
    except OSError:
        say(result.encode().decode())
        return f"{cause}; the last result is printed above"
    return f"{cause}; the last result is in {spare}, whose contents you can copy there"


@contextmanager
def running(
    executor: Executor, store: Store, total: int, curves: Path | None = None
) -> Iterator[Runner]:
    """A runner with its progress bars. However the block ends, finished runs are kept."""
    store.folder.mkdir(parents=True, exist_ok=True)
    display = Display(total)
    runner = Runner(executor, store, display, curves)
    with display.bars:
        try:
            yield runner
        finally:
            runner.rescue()


def run_jobs(executor: Executor, jobs: Sequence[Job], folder: Path, redo: bool) -> list[Result]:
    """The results of all the jobs, old and new."""
    store = Store(folder / "runs")
    retire_stale_runs(executor, store, jobs)
    rows = {job.run.version(): job.run for job in jobs if job.outside_code}
    with running(executor, store, len(jobs), folder / "tensorboard") as runner:
        for run in rows.values():
            store.mark_unfinished(run, True)
        found = runner.submit(jobs, redo)
        for result in {result.run.version(): result for result in found}.values():
            store.bring_forward(result)
        if found:
            say(f"{len(found)} of {len(jobs)} runs are already in {folder}; --redo does them again")
        results = [*found, *runner.results()]
    for version in rows.keys() - {result.run.version() for result in results if not result.scores}:
        store.mark_unfinished(rows[version], False)
    return results
