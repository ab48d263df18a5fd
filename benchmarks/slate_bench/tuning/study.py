"""An Optuna study whose trials are the benchmark's own runs."""

import dataclasses
import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import fmean
from typing import Any

import filelock
import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.exceptions import StorageInternalError
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy import URL
from sqlalchemy.exc import DatabaseError

from slate_agents.settings import Range, plain
from slate_bench.entries.entry import Entry
from slate_bench.errors import UsageError
from slate_bench.execution.job import Job
from slate_bench.execution.runner import Runner
from slate_bench.results.record import Result
from slate_bench.terminal import say, significant
from slate_bench.tuning.sampler import standing_trials


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """A study's folder, for this command alone. The lock lies beside it, so that it can move."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder.with_name(f".{folder.name}.lock"), blocking=False).acquire()
    except filelock.Timeout:
        raise UsageError(
            f"another command is tuning in {folder}: wait for it, or use --out"
        ) from None
    with lock:
        yield


@contextmanager
def open_study(folder: Path, name: str) -> Iterator[optuna.Study]:
    """The folder's study of this name, new or as it was left."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        path = folder / "study.db"
        url = URL.create("sqlite", database=str(path)).render_as_string()
        try:
            storage = optuna.storages.RDBStorage(url)
            stack.callback(storage.engine.dispose)
            study = optuna.create_study(
                storage=storage, study_name=name, direction="maximize", load_if_exists=True
            )
            study.get_trials()
        except (DatabaseError, StorageInternalError, RuntimeError) as error:
            cause = str(error).splitlines()[0]
            raise UsageError(f"{path} cannot be read ({cause}): delete it to start again") from None
        yield study


def search_space(entry: Entry, fixed: Iterable[str]) -> dict[str, BaseDistribution]:
    """The declared ranges, without the settings that the user fixed."""
    space = {
        name: _distribution(declared)
        for name, declared in entry.ranges.items()
        if name not in set(fixed)
    }
    if not space:
        raise UsageError(
            f"{entry.name} has nothing to tune: declare ranges with slate_agents.tunable"
        )
    return space


def _distribution(declared: Range) -> BaseDistribution:
    low, high, log, choices, whole = declared
    if low is None or high is None:
        return CategoricalDistribution([_choice(value) for value in choices])
    if whole:
        return IntDistribution(math.ceil(low), math.floor(high), log)
    return FloatDistribution(low, high, log)


def _choice(value: Any) -> str:
    """Optuna stores only scalars, and a choice may be a tuple. So each one is its JSON."""
    return json.dumps(plain({"value": value})["value"])


def settings_of(entry: Entry, params: dict[str, Any]) -> dict[str, Any]:
    """A default of 0 comes back from the study's file as 0.0, and must still be the same run."""
    settings = dict(entry.settings)
    for name, value in params.items():
        declared = entry.ranges[name]
        read = json.loads if declared.choices else int if declared.whole else float
        settings[name] = read(value)
    return settings


def ended_trials(study: optuna.Study) -> list[FrozenTrial]:
    """Those with a score and those whose runs failed, but not one that never got settings."""
    return [
        t
        for t in standing_trials(study)
        if t.state is TrialState.COMPLETE or "error" in t.user_attrs
    ]


class Tuner:
    """Keeps the workers busy with trials. A trial's score is its mean over the same few seeds."""

    def __init__(
        self,
        study: optuna.Study,
        entry: Entry,
        space: dict[str, BaseDistribution],
        jobs_for: Callable[[Entry], list[Job]],
        runner: Runner,
    ) -> None:
        self._study, self._entry, self._space = study, entry, space
        self._jobs_for, self._runner = jobs_for, runner
        # By version of the agent: the trials that wait for it, its jobs, and their results so far.
        self._trials: dict[str, list[optuna.Trial]] = defaultdict(list)
        self._missing: dict[str, int] = {}
        self._results: dict[str, list[Result]] = {}

    def tune(self, trials: int, slots: int) -> None:
        """Go on until `trials` have ended, those of earlier commands included."""
        if not self._study.trials:
            self._study.enqueue_trial(self._defaults())
        # Optuna cannot reopen an interrupted command's trial, so a new one takes its settings.
        # The runs that it had finished are reused.
        for interrupted in self._study.get_trials(states=[TrialState.RUNNING]):
            if interrupted.params.keys() == self._space.keys():
                self._study.enqueue_trial(interrupted.params)
                self._ask()
            self._study.tell(interrupted.number, state=TrialState.FAIL)
        for failed in [trial for trial in ended_trials(self._study) if trial.value is None]:
            self._study.enqueue_trial(failed.params)  # the cause may have been mended since
            self._ask()
        results = self._runner.results()
        while True:
            waiting = sum(map(len, self._trials.values()))
            if (
                len(ended_trials(self._study)) + waiting < trials
                and sum(self._missing.values()) < slots
            ):
                self._ask()
            elif waiting:
                self._take(next(results))
            else:
                return

    def _defaults(self) -> dict[str, Any]:
        """The first trial. A default outside its range is left to the sampler."""
        defaults: dict[str, Any] = {}
        for name, kind in self._space.items():
            value = self._entry.settings[name]
            if isinstance(kind, CategoricalDistribution):
                value = _choice(value)
                within = value in kind.choices
            else:
                low, high, *_ = self._entry.ranges[name]
                within = isinstance(value, int | float) and low <= value <= high
            defaults |= {name: value} if within else {}
        return defaults

    def _ask(self) -> None:
        trial = self._study.ask(self._space)
        jobs = self._jobs_for(
            dataclasses.replace(self._entry, settings=settings_of(self._entry, trial.params))
        )
        version = jobs[0].run.version()
        self._trials[version].append(trial)
        if version not in self._missing:  # two trials may have drawn the same settings
            self._missing[version], self._results[version] = len(jobs), []
            for result in self._runner.submit(jobs):
                self._take(result)

    def _take(self, result: Result) -> None:
        version = result.run.version()
        self._results[version].append(result)
        self._missing[version] -= 1
        if not self._missing[version]:
            del self._missing[version]
            results = sorted(self._results.pop(version), key=lambda result: result.run.seed)
            for trial in self._trials.pop(version):
                self._tell(trial, results)

    def _tell(self, trial: optuna.Trial, results: list[Result]) -> None:
        if errors := [result.error for result in results if not result.scores]:
            trial.set_user_attr("error", errors[0])
            self._study.tell(trial, state=TrialState.FAIL)
            say(f"trial {trial.number} failed: {errors[0]}")
            return
        scores = [result.scores for result in results if result.scores]
        trial.set_user_attr("seconds", fmean(s.train_seconds for s in scores))
        self._study.tell(trial, score := fmean(s.objective for s in scores))
        best = significant(self._study.best_value, 3)
        say(f"trial {trial.number}: {significant(score, 3)}; the best is {best}")
