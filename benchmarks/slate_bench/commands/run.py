import functools
import shlex
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from tyro.conf import Positional, arg

from slate_bench.commands.options import ModelOptions, RunOptions
from slate_bench.errors import UsageError
from slate_bench.tasks.plan import Plan
from slate_bench.tasks.suites import SUITES
from slate_bench.tasks.task import TASKS
from slate_env.numerics.checks import one_of, whole_number

if TYPE_CHECKING:
    from slate_bench.results.record import Result

MAX_RUNS = 1_000_000


@dataclass(frozen=True, kw_only=True)
class Run(ModelOptions, RunOptions):
    """Train and score agents, and print their leaderboard.

    For example: slate-bench run --task sim-100 --agent mine.py:Mine --seeds 5
    """

    suite: Annotated[Positional[str | None], arg(metavar="SUITE")] = None
    """Gives the tasks, agents and seeds that the options leave open. By default it is quick, or
    for the tasks and agents of another track, the suite of that track's name."""
    task: Annotated[list[str], arg(metavar="TASK")] = field(default_factory=list)
    """A task or a model's file, in place of the suite's. The real-… suites need a model."""
    agent: Annotated[list[str], arg(metavar="AGENT")] = field(default_factory=list)
    """A name, FILE.py:Class or module:Class, in place of the suite's agents.
    These are ranked among the reference results, or on a model among the runs in --out."""
    seeds: Annotated[int | None, arg(metavar="N")] = None
    """The number of seeds, in place of the suite's."""
    first_seed: Annotated[int, arg(metavar="N")] = 0
    """Where the seeds start, to share a suite out between machines."""
    settings: Annotated[Path | None, arg(metavar="FILE")] = None
    """Settings from a JSON file, such as the one that tune writes. --set overrides them."""
    redo: bool = False
    """Do finished runs again, as after upgrading a library that the agent uses."""
    ship: bool = False
    """Write the results into the package as its reference results (for contributors)."""

    def __call__(self) -> int:
        from slate_bench.entries.entry import find_entry
        from slate_bench.execution.executors import open_executor
        from slate_bench.execution.job import make_job
        from slate_bench.execution.runner import configure_all, run_jobs
        from slate_bench.reference import reference_results, ship
        from slate_bench.results.record import digest
        from slate_bench.terminal import say
        from slate_bench.tuning.settings_file import read_settings

        if self.suite is not None:
            one_of("suite", self.suite, SUITES)
        plan = Plan(self.suite, self.task, functools.cache(self.task_for))
        pairs = plan.pairs()
        tuned_agent, values = read_settings(self.settings) if self.settings else (None, {})
        named = self.agent or ([tuned_agent] if tuned_agent else [])
        if tuned_agent and len(named) > 1:
            raise UsageError(f"{self.settings} is for {tuned_agent}: give one --agent with it")
        specs = named or dict.fromkeys(agent for part, _ in pairs for agent in part.agents)
        entries = [find_entry(spec) for spec in specs]
        first = whole_number("--first-seed", self.first_seed, 0, 2**62)
        if self.seeds is not None:
            most = MAX_RUNS // (len(pairs) * len(entries))
            whole_number("--seeds", self.seeds, 1, most)

        with closing(open_executor(self.jobs, self.scheduler)) as executor:
            executor.warm_up(entries[0], len(pairs) * (self.seeds or pairs[0][0].seeds))
            # These imports are slow, and the workers start meanwhile.
            from slate_bench.reporting.formats import render
            from slate_bench.results.leaderboard import build

            values |= self.changed_settings()
            entries = configure_all(executor, entries, values, self.device, self.timeout)
            jobs = {}
            for entry in entries:
                for task, seeds in plan.share(entry.name, entry.tracks, bool(named)):
                    for seed in range(first, first + (self.seeds or seeds)):
                        job = make_job(entry, task, seed, self.device, self.timeout)
                        jobs[digest(job.run)] = job
            results = run_jobs(executor, list(jobs.values()), self.out, self.redo)

        failed = sum(not result.scores for result in results)
        if self.ship and not failed:
            ship(results)
        others = [*reference_results(), *self._earlier_runs(results)] if named else []
        print(render(build(results, others if failed < len(results) else ())), end="", flush=True)
        if failed:
            say(f"{failed} of {len(results)} runs failed; the same command tries them again")
        else:
            among = " --with-reference" * (bool(named) and results[0].run.task in TASKS)
            report = f"report {shlex.quote(str(self.out))}{among}"
            say(f"For a page with curves: slate-bench {report} --format html > leaderboard.html")
        return 1 if failed else 0

    def _earlier_runs(self, results: "list[Result]") -> "list[Result]":
        """Other agents' in the folder, on the tasks that have no reference results."""
        from slate_bench.results.store import Store

        agents, tasks = {r.run.agent for r in results}, {r.run.task for r in results} - TASKS.keys()
        found = (r for task in tasks for r in Store(self.out / "runs").of_task(task))
        return [result for result in found if result.run.agent not in agents]
