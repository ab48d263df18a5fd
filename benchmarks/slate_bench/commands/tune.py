import functools
import shlex
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from tyro.conf import arg

from slate_bench.commands.options import RunOptions
from slate_bench.commands.task_options import TaskOptions
from slate_bench.tasks import FIRST_TUNING_SEED, TASKS
from slate_bench.tasks.named import NamedTask
from slate_env.numerics.checks import whole_number

if TYPE_CHECKING:
    from slate_bench.entries.entry import Entry
    from slate_bench.execution.executors import Executor
    from slate_bench.execution.job import Job


@dataclass(frozen=True, kw_only=True)
class Tune(TaskOptions, RunOptions):
    """Search an agent's declared ranges by Bayesian optimisation, on seeds from 1000 up."""

    task: Annotated[str, arg(metavar="TASK")]
    """The task, as run takes it, whose score is maximised."""
    agent: Annotated[str, arg(metavar="AGENT")]
    """A name, FILE.py:Class or module:Class. Settings given by --set stay fixed."""
    trials: Annotated[int, arg(metavar="N")] = 20
    """In all, so a larger number goes on with the same study."""
    seeds: Annotated[int, arg(metavar="N")] = 5
    """Runs in each trial."""
    acquisition: Literal["ei", "pi", "ucb"] = "ei"
    """Expected improvement, probability of improvement or upper confidence bound."""
    per_second: bool = False
    """Prefer settings that train quickly: maximise the improvement per second."""

    def __call__(self) -> int:
        from slate_bench.entries.entry import find_entry
        from slate_bench.execution.choosing import open_executor
        from slate_bench.execution.runner import configure_all
        from slate_bench.tasks.plan import shared_method

        task = self.task_for(self.task)
        whole_number("--trials", self.trials, 1, 1000)
        whole_number("--seeds", self.seeds, 1, 1000)
        found = find_entry(self.agent)
        with closing(open_executor(self.jobs, self.scheduler)) as executor:
            (entry,) = configure_all(
                executor, [found], self.changed_settings(), self.device, self.timeout
            )
            if shared_method([entry]) != "fit":
                task = self.task_for(self.task, method="learn")
            return self._tune(executor, entry.on(task.family.sessions), task)

    def _task_words(self) -> list[str]:
        """The options that name this task to `run`."""
        words = ["--task", self.task, *(w for change in self.world for w in ("--world", change))]
        for name in ("budget", "track", "n_items", "logs", "features"):
            if (value := getattr(self, name)) is not None:
                words += [f"--{name.replace('_', '-')}", str(value)]
        return words + ["--online"] * self.online

    def _jobs(self, task: NamedTask, entry: "Entry") -> "list[Job]":
        from slate_bench.execution.job import make_job

        seeds = range(FIRST_TUNING_SEED, FIRST_TUNING_SEED + self.seeds)
        return [make_job(entry, task, seed, self.device, self.timeout) for seed in seeds]

    def _set_aside_if_stale(self, executor: "Executor", job: "Job", folder: Path) -> None:
        """A study goes on only if its first run still gives the same numbers."""
        from slate_bench.execution.staleness import rerun_and_compare
        from slate_bench.results.store import Store
        from slate_bench.terminal import say

        stored = [r for r in Store(folder / "tuning-trials").of_task(job.run.task) if r.scores]
        rows = [(job, stored)] if job.outside_code and stored else []
        if "changed" in rerun_and_compare(executor, rows):
            aside = folder.rename(folder.with_name(f"outdated-{time.time_ns()}-{folder.name}"))
            say(f"{job.run.agent} now gives other numbers, so its study has moved to {aside}")

    def _tune(self, executor: "Executor", entry: "Entry", task: NamedTask) -> int:
        from slate_bench.execution.runner import running
        from slate_bench.results.definition import digest
        from slate_bench.results.store import Store, safe_name
        from slate_bench.terminal import say
        from slate_bench.tuning.plot import plot_progress
        from slate_bench.tuning.sampler import BayesSampler
        from slate_bench.tuning.settings_file import write_settings
        from slate_bench.tuning.study import (
            Tuner,
            ended_trials,
            locked,
            open_study,
            search_space,
            settings_of,
        )

        space = search_space(entry, self.changed_settings())
        jobs = functools.partial(self._jobs, task)
        # Whatever changes the meaning of a trial's score starts a new study.
        name = digest([jobs(entry)[0].run, self.seeds, list(space)])
        folder = self.out / "tuning" / safe_name(task.name) / f"{safe_name(entry.name)}-{name[:8]}"
        with locked(folder), ExitStack() as stack:
            self._set_aside_if_stale(executor, jobs(entry)[0], folder)
            study = stack.enter_context(open_study(folder, name))
            # A new seed on resuming, or the random first trials would be drawn again.
            seed = len(study.trials)
            study.sampler = BayesSampler(self.acquisition, per_second=self.per_second, seed=seed)
            total = max(self.trials - len(ended_trials(study)), 0) * self.seeds
            with running(executor, Store(folder / "tuning-trials"), total) as runner:
                Tuner(study, entry, space, jobs, runner).tune(self.trials, executor.slots)
            trials = ended_trials(study)
            if failed := sum(trial.value is None for trial in trials):
                say(f"{failed} of {len(trials)} trials failed")
            if failed == len(trials):
                return 1
            best = study.best_trial

        path, settings = folder / "best.json", settings_of(entry, best.params)
        record = {
            "task": task.name,
            "score": best.value,
            "trials": len(trials),
            "seeds": self.seeds,
        }
        write_settings(path, self.agent, settings, **record)
        plot_progress(trials, folder / "progress.png")
        words = ["run", "--settings", str(path), *(self._task_words() * (task.name not in TASKS))]
        say(f"See {folder / 'progress.png'}, and use: slate-bench {shlex.join(words)}")
        print(path.read_text(), end="")
        return 1 if failed else 0
