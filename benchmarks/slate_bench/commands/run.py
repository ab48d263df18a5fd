import functools
from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

from tyro.conf import Positional, arg

from slate_bench.commands.options import ModelOptions, RunOptions
from slate_bench.errors import UsageError
from slate_bench.fitted import names_a_model
from slate_bench.suites import SUITES, Part, Variant
from slate_bench.tasks import TASKS, NamedTask
from slate_env.checks import one_of, whole_number

if TYPE_CHECKING:
    from slate_bench.entries import Entry

MAX_RUNS = 1_000_000
_Plan: TypeAlias = list[tuple[Part, list[NamedTask]]]


@dataclass(frozen=True, kw_only=True)
class Run(ModelOptions, RunOptions):
    """Train and score agents, and print their leaderboard."""

    suite: Annotated[Positional[str | None], arg(metavar="SUITE")] = None
    """Gives the tasks, agents and seeds that the options leave open. By default it is quick, or
    for online and assortment tasks and agents, the suite of that name."""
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

        if self.suite is not None:
            one_of("suite", self.suite, SUITES)
        task_for = functools.cache(self.task_for)
        tracks = dict.fromkeys(task_for(name).definition.track for name in self.task)
        tuned_agent, values = read_settings(self.settings) if self.settings else (None, {})
        named = self.agent or ([tuned_agent] if tuned_agent else [])
        if tuned_agent and len(named) > 1:
            raise UsageError(f"{self.settings} is for {tuned_agent}: give one --agent with it")
        plan = self._plan(tracks or ["offline"], task_for)
        specs = named or dict.fromkeys(agent for part, _ in plan for agent in part.agents)
        entries = [find_entry(spec) for spec in specs]
        first = whole_number("--first-seed", self.first_seed, 0, 2**62)
        if self.seeds is not None:
            most = MAX_RUNS // (sum(len(tasks) for _, tasks in plan) * len(entries) or 1)
            whole_number("--seeds", self.seeds, 1, most)

        with closing(open_executor(self.jobs, self.scheduler)) as executor:
            executor.warm_up(entries[0], len(plan[0][1]) * (self.seeds or plan[0][0].seeds))
            # These imports are slow, and the workers start meanwhile.
            from slate_bench.reporting.formats import render
            from slate_bench.reporting.leaderboard import build

            values |= self.changed_settings()
            entries = configure_all(executor, entries, values, self.device, self.timeout)
            jobs = {}
            for entry in entries:
                own = (
                    plan
                    if tracks or self.suite or not named
                    else self._plan(entry.tracks[:1], task_for)
                )
                for task, seeds in _share(entry, own, bool(named), bool(self.task)):
                    for seed in range(first, first + (self.seeds or seeds)):
                        job = make_job(entry, task, seed, self.device, self.timeout)
                        jobs[digest(job.run)] = job
            results = run_jobs(executor, list(jobs.values()), self.out, self.redo)

        if failed := sum(not result.scores for result in results):
            say(f"{failed} of {len(results)} runs failed; the same command tries them again")
        elif self.ship:
            ship(results)
        print(render(build(results, reference_results() if named else ())), end="")
        return 1 if failed else 0

    def _plan(self, tracks: Collection[str], task_for: Callable[..., NamedTask]) -> _Plan:
        suites = [self.suite] if self.suite else ["quick" if t == "offline" else t for t in tracks]
        plan = []
        for part in (part for suite in suites for part in SUITES[suite]):
            if variants := [task for task in part.tasks if isinstance(task, Variant)]:
                if not self.task or not all(map(names_a_model, self.task)):
                    raise UsageError(
                        f"{self.suite} takes a model that fit wrote: --task FILE.safetensors"
                    )
                tasks = [task_for(model, variant) for model in self.task for variant in variants]
            else:
                track = TASKS[str(part.tasks[0])].track
                tasks = [task_for(name) for name in self.task or part.tasks]
                tasks = [task for task in tasks if task.definition.track == track]
            plan += [(part, tasks)] * bool(tasks)
        planned = {task.definition.track for _, tasks in plan for task in tasks}
        if self.task and (left := set(tracks) - planned):
            raise UsageError(f"{self.suite} has no agents for the {min(left)} track")
        return plan


def _share(
    entry: "Entry", plan: _Plan, named: bool, tasks_named: bool
) -> list[tuple[NamedTask, int]]:
    """An agent's tasks, each with its number of seeds."""
    listed = [(part, tasks) for part, tasks in plan if entry.name in part.agents]
    if named and (tasks_named or not listed):  # it also runs where the suite does not have it
        covered = {task.name for _, tasks in listed for task in tasks}
        listed += [(part, [t for t in tasks if t.name not in covered]) for part, tasks in plan]
    share = [(task, part.seeds) for part, tasks in listed for task in tasks]
    fitting = [(task, seeds) for task, seeds in share if task.definition.track in entry.tracks]
    return fitting or share  # of which make_job says why they do not fit
