"""Where runs happen: in this machine's processes, or on a Dask cluster."""

from abc import ABC, abstractmethod
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from slate_bench.entries.entry import Entry
from slate_bench.evaluation.events import Listener
from slate_bench.execution.job import Job
from slate_bench.execution.workers import Pool
from slate_bench.results.record import Result


class Executor(ABC):
    slots: int  # runs at a time

    @abstractmethod
    def configure(self, *arguments: Any) -> Future[Entry]:
        """`Pool.configure`, wherever the runs will happen."""

    @abstractmethod
    def submit(self, job: Job, listener: Listener) -> Future[Result]: ...

    @abstractmethod
    def close(self) -> None:
        """Give up whatever has not ended."""

    def warm_up(self, entry: Entry, runs: int) -> None:  # noqa: B027
        """A hint that this many runs of an agent are about to come."""

    def result(self, job: Job, future: Future[Result]) -> Result:
        return future.result()


class Local(Executor):
    def __init__(self, slots: int) -> None:
        self.slots = slots
        self._threads, self._pool = ThreadPoolExecutor(slots), Pool(most_idle=slots)

    def warm_up(self, entry: Entry, runs: int) -> None:
        self._pool.warm_up(entry, min(runs, self.slots))

    def configure(self, *arguments: Any) -> Future[Entry]:
        return self._threads.submit(self._pool.configure, *arguments)

    def submit(self, job: Job, listener: Listener) -> Future[Result]:
        return self._threads.submit(self._pool.perform, job, listener)

    def close(self) -> None:
        self._pool.close()
        self._threads.shutdown(cancel_futures=True)
