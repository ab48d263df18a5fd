"""The record of one run, and the folder that holds such records."""

import hashlib
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from slate_bench.errors import UsageError
from slate_bench.tasks import Task
from slate_env.files import Format, written_whole

_FORMAT = Format("result", 1)
_FILE_NAME = re.compile(r"seed-\d+(\.failed)?\.json")


class Run(msgspec.Struct, frozen=True):
    """All that decides a run's numbers."""

    task: str
    definition: Task
    agent: str  # its name, with any changed settings: the label on the leaderboard
    target: str  # "module:Class"
    code: str  # the fingerprint of the agent's code
    settings: dict[str, Any]
    device: str
    seed: int

    def version(self) -> str:
        """The same for runs that differ only in their seed."""
        return digest(msgspec.structs.replace(self, seed=0))


class Scores(msgspec.Struct, frozen=True):
    score: float  # the expected reward of a slate, or in a session of an episode
    optimum: float | None  # unknown in a session
    optimum_exact: bool
    uniform: float  # the score of uniformly random slates
    distinct_slates: int
    train_seconds: float
    seconds_per_slate: float
    curve: dict[str, list[float | None]]  # "step", "score" and each loss, at the same points
    model_score: float | None = None  # the score by the paper's response model, for its agents
    regret: dict[str, list[float]] | None = None  # online: "interactions", and "regret" up to each
    myopic: float | None = None  # in a session, the score of the myopic oracle

    @property
    def yardstick(self) -> float:
        """What a normalised score of 1 stands for."""
        return (self.myopic if self.optimum is None else self.optimum) or 0.0

    @property
    def cumulative_regret(self) -> float | None:
        return self.regret["regret"][-1] if self.regret else None

    @property
    def merit(self) -> float:
        """What ranks and tunes agents: the score, or online the mean reward of the whole run."""
        if self.regret is None:
            return self.score
        return self.yardstick - self.regret["regret"][-1] / self.regret["interactions"][-1]


class Result(msgspec.Struct, frozen=True, omit_defaults=True):
    """A run and how it ended: with `scores`, or with an `error`."""

    run: Run
    scores: Scores | None = None
    error: str | None = None
    traceback: str = ""
    machine: dict[str, str] = {}  # the hardware, and the versions of the packages
    time: float = 0.0  # when it ended, or was last asked for; the newest version is the one shown
    reads: dict[str, str] = {}  # the hash of each further file of the user's that the agent read

    def encode(self) -> bytes:
        return msgspec.json.encode(_FORMAT.stamp(msgspec.to_builtins(self)))


def decode(data: bytes, path: object) -> Result:
    """Raises `msgspec.DecodeError` for a damaged record."""
    return msgspec.convert(_FORMAT.check(msgspec.json.decode(data), str(path)), Result)


def digest(value: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:12]


def safe_name(label: str) -> str:
    """A label as one folder name that is valid everywhere."""
    return re.sub(r"[^A-Za-z0-9=-]+", "_", label)[:80]


class Store:
    """One file per run, at TASK/AGENT/VERSION/seed-N.json.

    No file is shared between runs and each is written whole. So commands can share a folder, and
    folders merge by copying. A failure has a name of its own and never replaces a success.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def save(self, result: Result) -> None:
        with written_whole(self._path(result.run, failed=not result.scores)) as scratch:
            scratch.write_bytes(result.encode() + b"\n")
        if result.scores:
            self._path(result.run, failed=True).unlink(missing_ok=True)

    def finished(self, run: Run) -> Result | None:
        """The result of this very run, if it has succeeded here before."""
        path = self._path(run)
        try:
            result = decode(path.read_bytes(), path)
        except (FileNotFoundError, msgspec.DecodeError):
            return None
        return result if result.run == run and result.scores else None

    def bring_forward(self, result: Result) -> None:
        """Make an earlier version of an agent the newest again, after a change was undone."""
        if len(list(self._path(result.run).parents[1].iterdir())) > 1:
            self.save(msgspec.structs.replace(result, time=time.time()))

    def _path(self, run: Run, failed: bool = False) -> Path:
        name = f"seed-{run.seed}{'.failed' if failed else ''}.json"
        return self.folder / safe_name(run.task) / safe_name(run.agent) / run.version() / name


def read_folder(folder: Path) -> list[Result]:
    """Every result at any depth below a folder. The tuner's trials are left out."""
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder")
    results = []
    for path in _result_files(folder):
        try:
            results.append(decode(path.read_bytes(), path))
        except msgspec.DecodeError as error:
            raise UsageError(f"{path} is damaged ({error}): delete it or redo its run") from None
    if not results:
        raise UsageError(
            f"{folder} holds no results: make some with slate-bench run --out {folder}"
        )
    return results


def _result_files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name != "tuning-trials")
        yield from (Path(parent, name) for name in sorted(names) if _FILE_NAME.fullmatch(name))
