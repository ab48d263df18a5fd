"""Runs on a Dask cluster."""

import dataclasses
import functools
import logging
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from distributed import Client, KilledWorker, UploadFile, Worker, get_worker

from slate_bench.entries.entry import Entry
from slate_bench.errors import AgentError, UsageError
from slate_bench.evaluation.events import Listener
from slate_bench.execution.executors import Executor
from slate_bench.execution.job import Job
from slate_bench.execution.workers import Pool, failure
from slate_bench.results.record import Result
from slate_bench.terminal import say


class Cluster(Executor):
    """Each Dask worker thread drives a worker process, as a local thread does.

    A task's files go to every worker, and results come back to this machine.
    Dask redoes the runs of a worker that is lost.
    """

    def __init__(self, address: str) -> None:
        # Dask logs a traceback for each broken connection. The command says it in a line.
        for name in ("distributed", "distributed.client", "tornado", "asyncio"):
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)
        try:
            self._client: Any = Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UsageError(f"no Dask scheduler answers at {address}: {error}") from None
        self._executor = self._client.get_executor(pure=False)
        threads = sum(self._client.nthreads().values())
        if not threads:
            say(f"The scheduler at {address} has no workers yet: waiting for one")
        self.slots, self._uploads = max(threads, 1), set[str]()

    def configure(self, *arguments: Any) -> Future[Entry]:
        return self._call(_configure_on_cluster, *arguments)

    def submit(self, job: Job, listener: Listener) -> Future[Result]:
        files = job.task.files
        names = {key: f"{self._client.id}-{key}{Path(files[key]).suffix}" for key in files}
        for content, name in names.items():
            if name not in self._uploads:
                plugin = _TemporaryUpload(files[content], load=False)
                plugin.filename = name
                self._client.register_plugin(plugin, name)  # which reaches later workers too
                self._uploads.add(name)
        return self._call(_perform_on_cluster, _with_files(job, names))

    def result(self, job: Job, future: Future[Result]) -> Result:
        try:
            return future.result()
        except KilledWorker:
            return failure(job, AgentError("each Dask worker that tried this run was lost"))

    def close(self) -> None:
        with suppress(OSError):  # the scheduler is gone
            for name in self._uploads if self._client.status == "running" else ():
                self._client.unregister_worker_plugin(name)
        self._client.close()

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        # As a partial, the arguments are opaque to Dask, which would search them for its own keys.
        future: Future[Any] = self._executor.submit(functools.partial(function, *arguments))
        return future


class _TemporaryUpload(UploadFile):
    """A file that workers keep until the command ends."""

    def teardown(self, worker: Worker) -> None:
        Path(worker.local_directory, self.filename).unlink(missing_ok=True)


_CLUSTER_POOL = Pool()  # the processes of a Dask worker; they end when it does


def _configure_on_cluster(*arguments: Any) -> Entry:
    return _CLUSTER_POOL.configure(*arguments)


def _perform_on_cluster(job: Job) -> Result:
    folder = Path(get_worker().local_directory)
    files = {content: str(folder / name) for content, name in job.task.files.items()}
    return _CLUSTER_POOL.perform(_with_files(job, files))


def _with_files(job: Job, files: dict[str, str]) -> Job:
    return dataclasses.replace(job, task=dataclasses.replace(job.task, files=files))
