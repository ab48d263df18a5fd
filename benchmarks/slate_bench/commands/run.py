from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from tyro.conf import Positional, arg

from slate_bench.commands.options import ModelOptions, RunOptions
from slate_bench.errors import UsageError
from slate_bench.fitted import names_a_model
from slate_bench.suites import SUITES, Part, Variant
from slate_bench.tasks import NamedTask
from slate_env.checks import one_of, whole_number

MAX_RUNS = 1_000_000


@dataclass(frozen=True, kw_only=True)
class Run(ModelOptions, RunOptions):
    """Train and score agents, and print their leaderboard."""

    suite: Annotated[Positional[str], arg(metavar="SUITE")] = "quick"
    """Gives the tasks, agents and seeds that the options leave open."""
    task: Annotated[list[str], arg(metavar="TASK")] = field(default_factory=list)
    """A task or a model's file, in place of the suite's. The real-… suites need a model."""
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
        from slate_bench.results import digest
        from slate_bench.running.executors import open_executor
        from slate_bench.running.job import make_job
        from slate_bench.running.runner import configure_all, run_jobs
        from slate_bench.terminal import say
        from slate_bench.tuning.settings_file import read_settings

        parts = SUITES[one_of("suite", self.suite, SUITES)]
        tasks = [self._tasks(part) for part in parts]
        tuned_agent, values = read_settings(self.settings) if self.settings else (None, {})
        named = self.agent or ([tuned_agent] if tuned_agent else [])
        if tuned_agent and len(named) > 1:
            raise UsageError(f"{self.settings} is for {tuned_agent}: give one --agent with it")
        specs = named or dict.fromkeys(agent for part in parts for agent in part.agents)
        entries = [find_entry(spec) for spec in specs]
        most = MAX_RUNS // (sum(map(len, tasks)) * len(entries))
        first = whole_number("--first-seed", self.first_seed, 0, 2**62)
        counts = [part.seeds if self.seeds is None else self.seeds for part in parts]
        seeds = [range(first, first + whole_number("--seeds", n, 1, most)) for n in counts]

        with closing(open_executor(self.jobs, self.scheduler)) as executor:
            executor.warm_up(entries[0], len(tasks[0]) * counts[0])
            # These imports are slow, and the workers start meanwhile.
            from slate_bench.reporting.formats import render
            from slate_bench.reporting.leaderboard import build

            values |= self.changed_settings()
            entries = configure_all(executor, entries, values, self.device, self.timeout)
            jobs = [
                make_job(entry, task, seed, self.device, self.timeout)
                for part, own_tasks, own_seeds in zip(parts, tasks, seeds, strict=True)
                for entry in entries
                if named or entry.name in part.agents
                for task in own_tasks
                for seed in own_seeds
            ]
            jobs = list({digest(job.run): job for job in jobs}.values())
            results = run_jobs(executor, jobs, self.out, self.redo)

        if failed := sum(not result.scores for result in results):
            say(f"{failed} of {len(results)} runs failed; the same command tries them again")
        elif self.ship:
            ship(results)
        print(render(build(results, reference_results() if named else ())), end="")
        return 1 if failed else 0

    def _tasks(self, part: Part) -> list[NamedTask]:
        given = list(dict.fromkeys(self.task))
        if variants := [task for task in part.tasks if isinstance(task, Variant)]:
            if not given or not all(map(names_a_model, given)):
                raise UsageError(
                    f"{self.suite} takes a model that fit wrote: --task FILE.safetensors"
                )
            return [self.task_for(model, variant) for model in given for variant in variants]
        return [self.task_for(name) for name in given or map(str, part.tasks)]
