"""What `--task` and `evaluate` take: a name, a model's file, a `Task`, a world, or FILE.py:NAME."""

import dataclasses
import functools
import os
from collections.abc import Mapping
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import gymnasium as gym
from msgspec.structs import replace

from slate_bench.entries.snapshot import snapshot_module, snapshot_of
from slate_bench.errors import UsageError
from slate_bench.results.definition import Definition, digest
from slate_bench.results.labels import with_notes
from slate_bench.tasks import TASKS
from slate_bench.tasks.behaviour import behaviour_of
from slate_bench.tasks.fitted import FittedTask, fitted_task
from slate_bench.tasks.named import NamedTask, named, outside_parts
from slate_bench.tasks.origin import Origin, as_task
from slate_bench.tasks.task import Task
from slate_bench.tracks import TRACKS, Track
from slate_env.registration import world_target
from slate_env.storage.files import PathLike

if TYPE_CHECKING:
    from slate_env import World

ENTRY_POINT_GROUP = "slate_bench.tasks"
TaskLike: TypeAlias = "PathLike | Task | type[World] | NamedTask"
_OBJECTS: dict[int, Any] = {}  # the parts of tasks made in this process, so that no id is reused


@functools.cache
def reference_definitions() -> dict[str, Definition]:
    return {name: named(task, name).definition for name, task in TASKS.items()}


def installed_tasks() -> dict[str, str]:
    """The name and "module:NAME" of each task that another package declares."""
    points = entry_points(group=ENTRY_POINT_GROUP)
    return {p.name: f"{p.module}:{p.attr}" for p in points if p.name not in TASKS}


def names_a_model(task: Any) -> bool:
    if not isinstance(task, str | os.PathLike) or task in TASKS or Path(task).suffix == ".py":
        return False
    return Path(task).suffix == ".safetensors" or Path(task).is_file()


def find_task(
    spec: TaskLike, changes: Mapping[str, Any] | None = None, method: str = "fit"
) -> NamedTask:
    """The task, with `changes` as `Task.changed` takes them.

    If it names no track, it gets the one for agents that have this method.
    """
    changes = dict(changes or {})
    if isinstance(spec, NamedTask):
        return spec
    if names_a_model(spec):
        spec = fitted_task(spec)  # type: ignore[arg-type]
    if isinstance(spec, FittedTask) and not changes:
        return named(spec, str(spec.name))
    if not isinstance(spec, str | os.PathLike):
        task = as_task(spec, "a task")
        return _resolved(task, task.name, changes, method)
    if (text := os.fspath(spec)) in TASKS:
        return (
            _resolved(TASKS[text], text, changes, method) if changes else named(TASKS[text], text)
        )
    if text in gym.registry:
        return _resolved(Task(text), text, changes, method)

    if text.endswith(".py"):
        raise UsageError(f"name the task or the world's class too, as in --task {text}:MyWorld")
    installed = installed_tasks()
    place, _, name = installed.get(text, text).rpartition(":")
    if not place or not name:
        known = ", ".join(map(repr, [*TASKS, *installed]))
        raise UsageError(
            f"task must be one of {known}, a model's file, a world's id or FILE.py:NAME, "
            f"got {text!r}"
        )
    module, snapshot = snapshot_of(place, "task")
    with (origin := Origin(module, name, snapshot)).loaded() as task:
        return _resolved(
            task, text if text in installed else task.name or name, changes, method, origin
        )


def _resolved(
    base: Task, name: str | None, changes: dict[str, Any], method: str, origin: Origin | None = None
) -> NamedTask:
    """Build the world once, so that a mistake shows before any run starts."""
    task = base.changed(**changes)
    title = name or named(task, "").definition.world
    if unknown := [name for name in task.arguments if not task.takes(name)]:
        takes = ", ".join(task.parameters()) or "none"
        raise UsageError(f"{title}: the world has no argument {unknown[0]!r}; it takes {takes}")
    try:
        world = task.make_world(0)
    except ValueError as error:
        raise UsageError(f"{title}: {error}") from None

    open_track = task.track is None and task.logging_policy is None and method == "learn"
    asked = TRACKS["online"] if open_track else task.on_track()
    family = _suited(TRACKS[asked.family], world, title)
    if not isinstance(task.track, Track):
        task, changes = task.changed(track=family.name), changes | {"track": family.name}

    code, parts = "", outside_parts(task)
    if parts and origin:
        origin = dataclasses.replace(_with_worlds_code(origin, task), changes=changes)
        code = origin.snapshot.fingerprint()
    elif parts:  # they live in this process alone
        _OBJECTS.update({id(part): part for part in parts})
        code = f"objects {digest([p if isinstance(p, str) else id(p) for p in parts])}"
    found = named(task, title, family.name, code)
    if parts and origin:
        definition = replace(found.definition, behaviour=behaviour_of(task, title))
        found = dataclasses.replace(found, definition=definition)
    return dataclasses.replace(
        found,
        name=_label(found, base, name, changes),
        source=origin if parts and origin else task,
        parameters=tuple(task.parameters()),
        has_oracle=world.has_oracle(),
        has_requests=world.one_step
        and not isinstance(world.observation_space(), gym.spaces.Discrete),
    )


def _suited(track: Track, world: "World", title: str) -> Track:
    """The track itself, or for a world with state its counterpart for sessions."""
    if track.sessions and world.one_step:
        raise UsageError(f"the {track.name} track needs users who change, and {title} has none")
    if track.sessions or world.one_step:
        return track
    return next(
        other for other in TRACKS.values() if other.sessions and other.method == track.method
    )


def _with_worlds_code(origin: Origin, task: Task) -> Origin:
    """No import statement leads to a world that is registered as "module:Class"."""
    target = world_target(task.world)
    module = (
        target.partition(":")[0] if isinstance(target, str) else getattr(target, "__module__", "")
    )
    if module in origin.snapshot.modules or not outside_parts(Task(task.world)):
        return origin
    further = snapshot_module(module, origin.snapshot.folders).modules
    modules = further | origin.snapshot.modules
    return dataclasses.replace(
        origin, snapshot=dataclasses.replace(origin.snapshot, modules=modules)
    )


def _label(found: NamedTask, base: Task, name: str | None, changes: dict[str, Any]) -> str:
    """Its name, and in brackets what differs from the task of that name."""
    definition = found.definition
    if name is None:
        same = (known for known, other in reference_definitions().items() if other == definition)
        if known := next(same, None):
            return known
        base = Task(base.world)
    before = named(base, "").definition
    changed = [k for k, v in definition.arguments.items() if before.arguments.get(k, ...) != v]
    notes = {key: found.shown_arguments[key] for key in changed}
    if definition.budget != before.budget:
        notes["budget"] = definition.budget
    usual = TRACKS[before.family]
    moved = found.family.method != usual.method or not (
        found.family.sessions or found.family is usual
    )
    return with_notes(name or definition.world, notes, *[definition.family] * moved)
