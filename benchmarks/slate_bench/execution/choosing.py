"""From --jobs and --scheduler to an executor."""

import os

from slate_bench.errors import UsageError
from slate_bench.execution.executors import Executor, Local
from slate_env.numerics.checks import whole_number

MAX_JOBS = 1024


def open_executor(jobs: int | None = None, scheduler: str | None = None) -> Executor:
    if scheduler:
        if jobs is not None:
            raise UsageError("give --jobs or --scheduler: a cluster does one run per worker thread")
        from slate_bench.execution.cluster import Cluster

        return Cluster(scheduler)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return Local(whole_number("jobs", (cores or 1) if jobs is None else jobs, 1, MAX_JOBS))
