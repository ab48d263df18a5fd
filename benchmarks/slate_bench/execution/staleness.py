"""Whether stored runs of outside code still hold.

A fingerprint covers the code, and not the files that the code reads: nothing can list those
reliably. So before stored runs are reused or added to, one of them is run again and compared.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal, TypeAlias

import msgspec

from slate_bench.evaluation.events import ignore
from slate_bench.execution.executors import Executor
from slate_bench.execution.job import Job
from slate_bench.execution.machine import describe_machine
from slate_bench.results.record import Result, Scores
from slate_bench.results.store import Store
from slate_bench.terminal import say

Finding: TypeAlias = Literal["same", "changed", "random", "failed"]
# A stored score is outdated if it lies this many times as far from two reruns as they lie from
# each other. Under normal noise, that happens by chance once in 180 times.
_FAR = 100


def retire_stale_runs(executor: Executor, store: Store, jobs: Iterable[Job]) -> None:
    """Take out of the store those runs of these jobs' agents and tasks that cannot be trusted.

    An agent that gives other numbers each time shows little by a rerun. Its runs are reused only
    to resume a command that did not finish.
    """
    wanted: dict[str, list[Job]] = {}
    for job in jobs:
        if job.outside_code:
            wanted.setdefault(job.run.version(), []).append(job)
    rows = [(own, stored) for own in wanted.values() if (stored := store.of_version(own[0].run))]
    findings = rerun_and_compare(executor, [(own[0], stored) for own, stored in rows])
    for (own, stored), finding in zip(rows, findings, strict=True):
        title, seeds = f"{own[0].run.agent} on {own[0].run.task}", {job.run.seed for job in own}
        if finding == "changed":
            say(f"{title} now gives other numbers, so its earlier runs are set aside")
        elif finding == "same" or store.is_unfinished(own[0].run):
            continue
        else:
            stored = [result for result in stored if result.run.seed in seeds]
            why = "gives other numbers each time" if finding == "random" else "failed its rerun"
            say(f"{title} {why}, so its earlier runs are not reused")
        for result in stored:
            store.retire(result)


def rerun_and_compare(
    executor: Executor, rows: Sequence[tuple[Job, Sequence[Result]]]
) -> list[Finding]:
    """For each job and its stored results: what a rerun of the oldest of them shows.

    One from this kind of machine is preferred, as networks train differently on others.
    """
    chosen = [
        min(stored, key=lambda r: (r.machine.get("cpu") != describe_machine()["cpu"], r.time))
        for _, stored in rows
    ]
    jobs = [replace(job, run=old.run) for (job, _), old in zip(rows, chosen, strict=True)]
    for job in jobs:
        say(f"Checking that {job.run.agent} on {job.run.task} still gives its stored numbers")

    def rerun(numbers: Iterable[int]) -> dict[int, Scores | None]:
        futures = {number: executor.submit(jobs[number], ignore) for number in numbers}
        return {n: executor.result(jobs[n], future).scores for n, future in futures.items()}

    first = rerun(range(len(jobs)))
    second = rerun(n for n, new in first.items() if _numbers(new) != _numbers(chosen[n].scores))
    return [
        _finding(old.scores, first[n], second[n]) if n in second else "same"
        for n, old in enumerate(chosen)
    ]


def _finding(stored: Scores | None, first: Scores | None, second: Scores | None) -> Finding:
    if not (stored and first and second):
        return "failed"
    if _numbers(first) == _numbers(second):
        return "changed"
    far = abs(stored.objective - (first.objective + second.objective) / 2) > _FAR * abs(
        first.objective - second.objective
    )
    return "changed" if far else "random"


def _numbers(scores: Scores | None) -> Scores | None:
    """All but the times. The curve's losses show a change that leaves the final score as it was."""
    return scores and msgspec.structs.replace(scores, train_seconds=0, seconds_per_slate=0)
