from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from tyro.conf import Positional, arg

from slate_bench.commands.options import RunOptions
from slate_bench.errors import UsageError
from slate_bench.tasks import SUITES, task_named
from slate_env.checks import one_of, whole_number

MAX_RUNS = 1_000_000


@dataclass(frozen=True, kw_only=True)
class Run(RunOptions):
    """Train and score agents, and print their leaderboard."""

    suite: Annotated[Positional[str], arg(metavar="SUITE")] = "quick"
    """Gives the tasks, agents and seeds that the options leave open."""
    task: Annotated[list[str], arg(metavar="TASK")] = field(default_factory=list)
    """A task, in place of the suite's."""
    agent: Annotated[list[str], arg(metavar="AGENT")] = field(default_factory=list)
    """A name, FILE.py:Class or module:Class, in place of the suite's agents.
    These are ranked among the reference results."""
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
        from slate_bench.entries import find_entry
        from slate_bench.reference import reference_results, ship
        from slate_bench.running.executors import open_executor
        from slate_bench.running.job import make_job
        from slate_bench.running.runner import configure_all, run_jobs
        from slate_bench.terminal import say
        from slate_bench.tuning.settings_file import read_settings

        suite = SUITES[one_of("suite", self.suite, SUITES)]
        tasks = [task for task in dict.fromkeys(self.task or suite.tasks) if task_named(task)]
        tuned_agent, values = read_settings(self.settings) if self.settings else (None, {})
        named = self.agent or ([tuned_agent] if tuned_agent else [])
        if tuned_agent and len(named) > 1:
            raise UsageError(f"{self.settings} is for {tuned_agent}: give one --agent with it")
        entries = [find_entry(spec) for spec in named or suite.agents]
        most = MAX_RUNS // (len(tasks) * len(entries))
        count = whole_number("--seeds", suite.seeds if self.seeds is None else self.seeds, 1, most)
        first = whole_number("--first-seed", self.first_seed, 0, 2**62)

        with closing(open_executor(self.jobs, self.scheduler)) as executor:
            executor.warm_up(entries[0], len(tasks) * count)
            # These imports are slow, and the workers start meanwhile.
            from slate_bench.reporting.formats import render
            from slate_bench.reporting.leaderboard import build

            jobs = [
                make_job(entry, task, seed, self.device, self.timeout)
                for entry in configure_all(
                    executor, entries, values | self.changed_settings(), self.device, self.timeout
                )
                for task in tasks
                for seed in range(first, first + count)
            ]
            results = run_jobs(executor, jobs, self.out, self.redo)

        if failed := sum(not result.scores for result in results):
            say(f"{failed} of {len(results)} runs failed; the same command tries them again")
        elif self.ship:
            ship(results)
        print(render(build(results, reference_results() if named else ())), end="")
        return 1 if failed else 0
