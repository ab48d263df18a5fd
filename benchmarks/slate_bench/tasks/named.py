"""A task as a run needs it: named, defined in plain values, and able to travel to a worker."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from slate_bench.entries.snapshot import OUR_PACKAGES
from slate_bench.errors import UsageError
from slate_bench.results.definition import Definition, digest
from slate_bench.tasks.origin import Origin
from slate_bench.tasks.task import Task
from slate_bench.tracks import TRACKS, Track
from slate_env.registration import world_target
from slate_env.storage.files import PathLike

_LONGEST_VALUE = 80  # characters of an argument; a longer one is recorded as its hash


@dataclass(frozen=True, eq=False)
class NamedTask:
    name: str
    definition: Definition
    source: Task | Origin  # an origin, where it needs the user's code
    paths: dict[str, str] = field(default_factory=dict)  # the hash of each file that it names
    files: dict[str, str] = field(default_factory=dict)  # where the file of each hash is
    # Of its world.
    parameters: tuple[str, ...] = ()
    has_oracle: bool = True
    has_requests: bool = False

    @property
    def family(self) -> Track:
        return TRACKS[self.definition.family]

    @property
    def shown_arguments(self) -> dict[str, Any]:
        """With each file's path in place of its hash."""
        paths = {found: path for path, found in self.paths.items()}
        given = self.definition.arguments.items()
        return {k: paths.get(v, v) if isinstance(v, str) else v for k, v in given}

    @contextmanager
    def loaded(self) -> Iterator[Task]:
        """The task itself, with its files where this machine has them."""
        for expected, path in self.files.items():
            if not Path(path).is_file() or content_hash(path) != expected:
                raise UsageError(f"{path} has changed since the command began")

        def here(path: Any) -> Any:
            found = self.files.get(self.paths.get(os.fspath(path), ""))
            return path if found is None else found if isinstance(path, str) else Path(found)

        source = self.source
        with source.loaded() if isinstance(source, Origin) else nullcontext(source) as task:
            yield task.with_paths(here)


def named(task: Task, name: str, family: str | None = None, code: str = "") -> NamedTask:
    paths: dict[str, str] = {}

    def hashed(value: Any) -> Any:
        if os.path.isfile(value):  # noqa: PTH113  # which takes any text
            paths[os.fspath(value)] = content_hash(value)
        return paths.get(os.fspath(value), value)

    plain, track = task.with_paths(hashed), task.on_track()
    definition = Definition(
        world=task.world if isinstance(task.world, str) else _name_of(task.world),
        budget=task.budget,
        arguments={key: _plain(value) for key, value in plain.arguments.items()},
        track=track.name,
        family=family or track.family,
        scored_slates=task.scored_slates,
        details=plain.details() | {key: _plain(value) for key, value in vars(track).items()},
        code=code,
    )
    files = {found: str(Path(path).absolute()) for path, found in paths.items()}
    return NamedTask(name, definition, task, paths, files)


def outside_parts(task: Task) -> list[Any]:
    """Whatever of the task is neither a plain value nor a part of slate-env."""
    world = world_target(task.world)
    values = [*task.arguments.values(), *vars(task.on_track()).values()]
    objects = [value for value in values if not _is_plain(value)]
    classes = [type(task), type(task.on_track()), task.logging_policy]
    return [part for part in (world, *classes) if part and not _is_ours(part)] + objects


def describe(definition: Definition) -> str:
    arguments = "".join(f", {name}={value}" for name, value in definition.arguments.items())
    details = "".join(f", {name}={value}" for name, value in definition.details.items())
    unit = TRACKS[definition.family].unit
    track = f"; on the track {definition.track}" * (definition.track != definition.family)
    return f"{definition.world}{arguments}; {definition.budget:,} {unit}{details}{track}"


def content_hash(path: PathLike) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]


def _name_of(thing: Any) -> str:
    return str(getattr(thing, "__name__", type(thing).__name__))


def _is_ours(part: Any) -> bool:
    """An instance is not, as it may hold anything."""
    if not (isinstance(part, str) or hasattr(part, "__qualname__")):
        return False
    module = part if isinstance(part, str) else part.__module__
    return module.partition(".")[0] in OUR_PACKAGES and "<" not in getattr(part, "__qualname__", "")


def _is_plain(value: Any) -> bool:
    if type(value) is dict:
        return all(isinstance(key, str | int) and _is_plain(part) for key, part in value.items())
    if type(value) in (list, tuple):
        return all(map(_is_plain, value))
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "biuf"
    return value is None or type(value) in (bool, int, float, str) or isinstance(value, Path)


def _plain(value: Any) -> Any:
    """As JSON holds it. An object is known by its name here, and by the task's code."""
    if not _is_plain(value):
        return _name_of(value)
    if isinstance(value, np.ndarray) and value.size > _LONGEST_VALUE:
        return f"array {digest([value.shape, value.dtype.str, value.tobytes()])}"
    text = json.dumps(value, default=lambda x: x.tolist() if hasattr(x, "tolist") else str(x))
    if len(text) > _LONGEST_VALUE and not isinstance(value, str):
        return f"{_name_of(value)} {digest(text)}"
    return json.loads(text, parse_constant=str)
