import functools
import importlib
import itertools
import math
import shlex
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from tyro.conf import Positional, arg

from slate_bench.commands.options import RunOptions, assignments
from slate_bench.commands.task_options import TaskOptions, read_value
from slate_bench.errors import UsageError
from slate_bench.tasks import TASKS
from slate_bench.tasks.plan import Plan, shared_method, tracks_of
from slate_bench.tasks.suites import SUITES
from slate_bench.tasks.sweeps import bare
from slate_env.numerics.checks import one_of, whole_number

if TYPE_CHECKING:
    from slate_bench.entries.entry import Entry
    from slate_bench.execution.executors import Executor
    from slate_bench.execution.job import Job
    from slate_bench.reporting.leaderboard import Leaderboard
    from slate_bench.results.record import Result

MAX_RUNS = 1_000_000


@dataclass(frozen=True, kw_only=True)
class Run(TaskOptions, RunOptions):
    """Train and score agents, and print their leaderboard.

    For example: slate-bench run --task sim-100 --agent mine.py:Mine --seeds 5
    """

    suite: Annotated[Positional[str | None], arg(metavar="SUITE")] = None
    """Gives the tasks, agents and seeds that the options leave open. By default it is quick, or
    for the tasks and agents of another track, the suite of that track's name."""
    task: Annotated[list[str], arg(metavar="TASK")] = field(default_factory=list)
    """In place of the suite's: a task's name, a model's file, a world's id, or FILE.py:NAME for a
    Task or a World class. The real-… suites need a model."""
    agent: Annotated[list[str], arg(metavar="AGENT")] = field(default_factory=list)
    """A name, FILE.py:Class or module:Class, in place of the suite's agents.
    These are ranked among the reference results, or on another task among the runs in --out."""
    sweep: Annotated[list[str], arg(metavar="NAME=A,B,C")] = field(default_factory=list)
    """Run at each value of a world's argument, budget, or an agent's setting."""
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
        from slate_bench.execution.choosing import open_executor
        from slate_bench.execution.runner import run_jobs
        from slate_bench.tuning.settings_file import read_settings

        if self.suite is not None:
            one_of("suite", self.suite, SUITES)
        pairs = self._plan().pairs()
        tuned_agent, values = read_settings(self.settings) if self.settings else (None, {})
        named = self.agent or ([tuned_agent] if tuned_agent else [])
        if tuned_agent and len(named) > 1:
            raise UsageError(f"{self.settings} is for {tuned_agent}: give one --agent with it")
        specs = named or dict.fromkeys(agent for part, _ in pairs for agent in part.agents)
        entries = [find_entry(spec) for spec in specs]
        whole_number("--first-seed", self.first_seed, 0, 2**62)
        if self.seeds is not None:
            count = len(pairs) * len(entries) * math.prod(map(len, self._swept().values()))
            whole_number("--seeds", self.seeds, 1, MAX_RUNS // count)

        with closing(open_executor(self.jobs, self.scheduler)) as executor:
            executor.warm_up(entries[0], len(pairs) * (self.seeds or pairs[0][0].seeds))
            importlib.import_module("slate_bench.reporting.formats")  # while the workers start
            jobs = self._jobs(executor, entries, values | self.changed_settings(), bool(named))
            results = run_jobs(executor, jobs, self.out, self.redo)
        return self._report(results, bool(named))

    def _plan(self, **changes: Any) -> Plan:
        return Plan(
            self.suite, self.task, functools.cache(functools.partial(self.task_for, **changes))
        )

    def _swept(self) -> dict[str, list[str]]:
        swept = assignments("--sweep", self.sweep)
        fixed = {*assignments("--world", self.world), *self.changed_settings()}
        if both := {*map(bare, swept)} & (fixed | {"budget" * (self.budget is not None)}):
            raise UsageError(f"{min(both)} is both swept and fixed: leave one of them out")
        texts = {name: _values_in(text) for name, text in swept.items()}
        if empty := [name for name in texts if "" in texts[name]]:
            raise UsageError(f"--sweep takes NAME=A,B,C, and {empty[0]} has an empty value")
        return texts

    def _jobs(
        self, executor: "Executor", found: "list[Entry]", values: dict[str, Any], named: bool
    ) -> "list[Job]":
        from slate_agents.settings import Typed
        from slate_bench.entries.entry import settings_in
        from slate_bench.execution.job import make_job
        from slate_bench.execution.runner import configure_all
        from slate_bench.results.definition import digest
        from slate_bench.tasks.sweeps import points

        def configured(further: dict[str, Any]) -> "list[Entry]":
            typed = {name: Typed(value) for name, value in further.items()}
            return configure_all(executor, found, values | typed, self.device, self.timeout)

        entries, jobs, parameters = configured({}), {}, list[str]()
        method, swept = shared_method(entries) if named else "fit", self._swept()
        if swept:  # a change, even an empty one, has the world looked at
            pairs = self._plan(swept={"arguments": {}}).pairs(tracks_of(entries[0])[0])
            parameters = list(dict.fromkeys(name for _, task in pairs for name in task.parameters))
        sweep = {name: list(map(read_value, texts)) for name, texts in swept.items()}
        for point in points(sweep, parameters, settings_in(entries)):
            plan = self._plan(swept=point.changes, method=method)
            for entry in configured(point.settings) if point.settings else entries:
                for task, seeds in plan.share(entry, named):
                    for seed in range(self.first_seed, self.first_seed + (self.seeds or seeds)):
                        job = make_job(entry, task, seed, self.device, self.timeout, point)
                        jobs[digest(job.run)] = job
        return list(jobs.values())

    def _report(self, results: "list[Result]", named: bool) -> int:
        from slate_bench.reference import reference_results, ship
        from slate_bench.reporting.formats import render
        from slate_bench.reporting.leaderboard import build
        from slate_bench.terminal import say

        failed = sum(not result.scores for result in results)
        if self.ship and not failed:
            ship(results)
        others = [*reference_results(), *self._earlier_runs(results)] if named else []
        leaderboard = build(results, others if failed < len(results) else ())
        print(render(leaderboard), end="", flush=True)
        if self.sweep:
            self._plot_sweeps(leaderboard)
        if failed:
            say(f"{failed} of {len(results)} runs failed; the same command tries them again")
        else:
            among = " --with-reference" * (named and results[0].run.task in TASKS)
            report = f"report {shlex.quote(str(self.out))}{among}"
            say(f"For a page with curves: slate-bench {report} --format html > leaderboard.html")
        return 1 if failed else 0

    def _plot_sweeps(self, leaderboard: "Leaderboard") -> None:
        from slate_bench.reporting.figures import save, sweep_plot
        from slate_bench.reporting.sweeps import sweeps_of
        from slate_bench.results.store import safe_name
        from slate_bench.terminal import say

        for sweep in sweeps_of(leaderboard):
            name = f"sweep-{safe_name(sweep.name)}-{safe_name(sweep.task).strip('_')}.png"
            save(sweep_plot(sweep), path := self.out / "figures" / name)
            say(f"The plot is in {path}")

    def _earlier_runs(self, results: "list[Result]") -> "list[Result]":
        """Other agents' in the folder, on the tasks that have no reference results."""
        from slate_bench.results.store import Store

        runs = [result.run for result in results]
        agents, code = {run.agent for run in runs}, {run.target: run.code for run in runs}
        tasks = {run.task for run in runs} - TASKS.keys()
        found = (r for task in tasks for r in Store(self.out / "runs").of_task(task))
        current = (r for r in found if code.get(r.run.target, r.run.code) == r.run.code)
        return [result for result in current if result.run.agent not in agents]


def _values_in(text: str) -> list[str]:
    """Split at the commas that are not inside brackets."""
    depths = itertools.accumulate((char in "([{") - (char in ")]}") for char in text)
    marked = "".join(
        "\0" if c == "," and not depth else c for c, depth in zip(text, depths, strict=True)
    )
    return [part.strip() for part in marked.split("\0")]
