"""The folder that holds the records of runs."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from slate_bench.errors import UsageError
from slate_bench.results.record import Result, Run, decode
from slate_env.storage.files import TooNewError, UnreadableError, writable, written_whole

_UNFINISHED = ".unfinished"
_FILE_NAME = re.compile(r"seed-\d+(\.failed)?\.json")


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

    def require_room(self, run: Run) -> None:
        """Before a run starts, so that it is not done for nothing."""
        writable(self._path(run))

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
        except TooNewError:
            raise
        except (FileNotFoundError, UnreadableError):
            return None
        return result if result.run == run and result.scores else None

    def of_task(self, task: str) -> Iterator[Result]:
        """Its runs that can be read."""
        return _readable(self.folder / safe_name(task))

    def of_version(self, run: Run) -> list[Result]:
        """The finished runs that differ from this one in their seed at most."""
        return [result for result in _readable(self._path(run).parent) if result.scores]

    def retire(self, result: Result) -> None:
        """Keep it on disk, under a name that neither `run` nor `report` reads."""
        with suppress(FileNotFoundError):  # another command has done so
            path = self._path(result.run)
            path.replace(path.with_suffix(f".outdated-{int(result.time)}"))

    def is_unfinished(self, run: Run) -> bool:
        """Whether the last command with this run's version was interrupted, or a seed failed."""
        return self._path(run).with_name(_UNFINISHED).exists()

    def mark_unfinished(self, run: Run, unfinished: bool) -> None:
        path = self._path(run).with_name(_UNFINISHED)
        with suppress(OSError):  # with no room for it, there is none for results, and that is said
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch() if unfinished else path.unlink()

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
        except TooNewError:
            raise
        except UnreadableError as error:
            raise UsageError(f"{error}. Delete it, or redo its run") from None
    if not results:
        raise UsageError(
            f"{folder} holds no results: make some with slate-bench run --out {folder}"
        )
    return results


def _readable(folder: Path) -> Iterator[Result]:
    for path in _result_files(folder):
        with suppress(OSError, ValueError):
            yield decode(path.read_bytes(), path)


def _result_files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name != "tuning-trials")
        yield from (Path(parent, name) for name in sorted(names) if _FILE_NAME.fullmatch(name))
