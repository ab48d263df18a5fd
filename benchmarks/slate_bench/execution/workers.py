"""Worker processes. Whatever an agent does to its process, the other runs go on."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from slate_bench.entries.entry import Entry
from slate_bench.errors import AgentError
from slate_bench.evaluation.events import Event, Listener, ignore
from slate_bench.execution.job import Job
from slate_bench.execution.machine import describe_machine
from slate_bench.results.record import Result

_IMPORT_SECONDS = 60  # allowed for imports, beyond the time limit
_THREAD_COUNTS = ("OMP", "MKL", "OPENBLAS", "NUMBA")
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in _THREAD_COUNTS} | {
    "VECLIB_MAXIMUM_THREADS": "1",
    "POLARS_MAX_THREADS": "1",
}


class Worker:
    """A process that runs `child.py`, in a process group of its own."""

    def __init__(self, owner: str | None) -> None:
        self.owner = owner
        self._timed_out_after: float | None = None
        self._process = subprocess.Popen(
            # -P keeps the working folder off the import path, where it could hide a library.
            [sys.executable, "-P", "-u", "-m", "slate_bench.execution.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD | {"PYTHONHASHSEED": "0"},
            start_new_session=True,
        )
        threading.Thread(target=self._reap, daemon=True).start()

    @property
    def alive(self) -> bool:
        return self._process.returncode is None

    def ask(self, request: tuple[str, Any], listener: Listener, timeout: float | None) -> Any:
        """The answer, or the error that the child sends. `timeout` runs from the first event."""
        assert self._process.stdin and self._process.stdout
        timer, training = self._start_timer(timeout and timeout + _IMPORT_SECONDS), False
        try:
            self._process.stdin.write(pickle.dumps(request))
            self._process.stdin.flush()
            while isinstance(answer := pickle.load(self._process.stdout), Event):
                if not training:
                    timer.cancel()
                    timer, training = self._start_timer(timeout), True
                listener(answer)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            raise AgentError(self._cause_of_death()) from None
        finally:
            timer.cancel()
        if isinstance(answer, Exception):
            raise answer
        return answer

    def kill(self) -> None:
        """End the process and any that it started."""
        with suppress(ProcessLookupError, PermissionError):
            if hasattr(os, "killpg"):
                os.killpg(self._process.pid, signal.SIGKILL)
            else:
                self._process.kill()

    def close(self) -> None:
        if self.alive:
            self.kill()
        self._process.wait()
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            with suppress(BrokenPipeError):
                pipe.close()

    def _reap(self) -> None:
        """A dead worker's own children would hold its pipe open."""
        self._process.wait()
        self.kill()

    def _start_timer(self, seconds: float | None) -> threading.Timer:
        def time_out() -> None:
            self._timed_out_after = seconds
            self.kill()

        timer = threading.Timer(seconds or 0, time_out)
        if seconds:
            timer.start()
        return timer

    def _cause_of_death(self) -> str:
        status = self._process.wait()
        if self._timed_out_after:
            return f"timed out after {self._timed_out_after:g} s"
        if status >= 0:
            return f"its process died with exit status {status}"
        hint = " (out of memory?)" if status == -signal.SIGKILL else ""
        return f"its process died of {signal.Signals(-status).name}{hint}"


class Pool:
    """Keeps workers warm between runs, for any number of threads to use.

    A user's agent or world never shares a process with other code, so nothing that it changes in a
    library can reach other scores. A worker that failed is not used again.
    """

    def __init__(self, most_idle: int = 1) -> None:
        self._most_idle = most_idle
        self._lock = threading.Lock()
        self._idle: list[Worker] = []
        self._busy: set[Worker] = set()
        self._closed = False

    def warm_up(self, entry: Entry, count: int) -> None:
        """Start workers for an agent now, so that they do their imports side by side."""
        with self._lock:
            self._idle += [Worker(entry.outside_code) for _ in range(count)]

    def configure(
        self, entry: Entry, values: dict[str, Any], device: str, timeout: float | None
    ) -> Entry:
        """Import an agent to learn its name and settings."""
        with self._worker(entry.outside_code) as worker:
            configured: Entry = worker.ask(("configure", (entry, values, device)), ignore, timeout)
        return configured

    def perform(self, job: Job, listener: Listener = ignore) -> Result:
        """Do a run. An agent's failure is a result like any other."""
        try:
            with self._worker(job.outside_code) as worker:
                result: Result = worker.ask(("perform", (job,)), listener, job.timeout)
        except AgentError as error:
            if self._closed:
                raise CancelledError from None
            return failure(job, error)
        return result

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for worker in self._busy:
                worker.kill()
            while self._idle:
                self._idle.pop().close()

    @contextmanager
    def _worker(self, owner: str | None) -> Iterator[Worker]:
        with self._lock:
            if self._closed:
                raise CancelledError
            worker = next((w for w in self._idle if w.owner == owner and w.alive), None)
            if worker:
                self._idle.remove(worker)
            else:
                if len(self._idle) >= self._most_idle:
                    self._idle.pop(0).close()
                worker = Worker(owner)
            self._busy.add(worker)
        healthy = False
        try:
            yield worker
            healthy = True
        finally:
            with self._lock:
                self._busy.remove(worker)
                if healthy and not self._closed:
                    self._idle.append(worker)
                else:
                    worker.close()


def failure(job: Job, error: AgentError) -> Result:
    return job.result(error=error.cause, traceback=error.traceback, machine=describe_machine())
