"""The user's files that an agent reads as it runs, beyond the code in its snapshot.

A result records their hashes, and is not reused once one of them has changed. That covers a
configuration file, pretrained weights, and modules that only a changed `sys.path` finds.
"""

import functools
import hashlib
import importlib.util
import os
import site
import sys
import sysconfig
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from slate_bench.sources import OUR_PACKAGES, Snapshot


class ReadWatcher:
    """Sees each file that Python opens, from now until the process ends."""

    def __init__(self, snapshot: Snapshot) -> None:
        from slate_env.response.cache import cache_folder

        self._home = snapshot.folders[0]
        self._skipped = {source.path for source in snapshot.modules.values()}
        self._hashes: dict[str, str] = {}
        ours = [Path(str(sys.modules[name].__file__)).parent for name in OUR_PACKAGES]
        installed = [
            *site.getsitepackages(),
            site.getusersitepackages(),
            sysconfig.get_path("stdlib"),
        ]
        folders: list[str | Path] = [
            *ours,
            *installed,
            cache_folder(),
            "/dev",
            "/etc",
            "/proc",
            "/sys",
        ]
        self._not_the_users = tuple(f"{Path(folder).absolute()}{os.sep}" for folder in folders)
        sys.addaudithook(self._notice)

    def reads(self, of_the_task: Iterable[str]) -> dict[str, str]:
        """By path from the agent's folder. A file that the agent also wrote is not an input."""
        self._skipped.update(map(os.path.abspath, of_the_task))
        kept = {path: found for path, found in self._hashes.items() if path not in self._skipped}
        return {os.path.relpath(path, self._home): found for path, found in kept.items() if found}

    def _notice(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or isinstance(arguments[0], int):
            return
        path = os.path.abspath(os.fsdecode(arguments[0]))  # noqa: PTH100  # it also folds ".."
        if path.startswith(self._not_the_users):
            return
        if arguments[2] & (os.O_WRONLY | os.O_RDWR):
            self._skipped.add(path)
            return
        if path.endswith(".pyc"):
            with suppress(ValueError):
                path = importlib.util.source_from_cache(path)
        if path not in self._hashes and path not in self._skipped:
            self._hashes[path] = ""  # hashing opens it again
            self._hashes[path] = _hash(Path(path)) or ""


def unchanged(reads: Mapping[str, str], snapshot: Snapshot | None) -> bool:
    """A file that is not on this machine, as with a cluster's own data, counts as unchanged."""
    home = Path(snapshot.folders[0] if snapshot else ".")
    return all(_hash(home / path) in (None, found) for path, found in reads.items())


def _hash(path: Path) -> str | None:
    with suppress(OSError):
        if path.is_file():
            status = path.stat()
            return _hash_of_version(path, status.st_mtime_ns, status.st_size)
    return None


@functools.cache
def _hash_of_version(path: Path, *_: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
