"""A sweep: the same runs at each value of a world's argument, the budget or an agent's setting."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from slate_bench.errors import UsageError
from slate_bench.results.definition import digest
from slate_bench.tasks.named import NamedTask

MAX_POINTS = 1000


class Point(NamedTuple):
    """One value for each swept name."""

    changes: dict[str, Any]  # to the task, as `Task.changed` takes them
    settings: dict[str, Any]  # of the agents that have them
    names: dict[str, str]  # each name as it was given, and "budget", "world" or "agent"
    sweep_id: str  # the same for all points of one sweep

    def labels(self, task: NamedTask, settings: Mapping[str, Any]) -> dict[str, Any]:
        """What a result records of it, from its task and its agent's settings."""
        values: dict[str, Mapping[str, Any]] = {"world": task.shown_arguments}
        values["budget"] = {"budget": task.definition.budget}
        values["agent"] = settings
        places = ((name, values[kind], bare(name)) for name, kind in self.names.items())
        return {name: place[key] for name, place, key in places if key in place}


def bare(name: str) -> str:
    return name.removeprefix("world.").removeprefix("agent.")


def points(
    sweep: Mapping[str, Sequence[Any]], parameters: Collection[str], settings: Collection[str]
) -> list[Point]:
    """Every combination of the values, given the names that the world and the agents have."""
    kinds = {name: _kind(name, parameters, settings) for name in sweep}
    for name, values in sweep.items():
        if isinstance(values, str) or not hasattr(values, "__len__") or not len(values):
            raise UsageError(f"a sweep needs a list of values for {name}, got {values!r}")
    found = []
    for count, values in enumerate(itertools.product(*sweep.values())):
        if count == MAX_POINTS:
            raise UsageError(f"a sweep may have {MAX_POINTS:,} combinations of values at most")
        own: dict[str, dict[str, Any]] = {"budget": {}, "world": {}, "agent": {}}
        for name, value in zip(sweep, values, strict=True):
            own[kinds[name]][bare(name)] = value
        changes = own["budget"] | ({"arguments": own["world"]} if own["world"] else {})
        found.append(Point(changes, own["agent"], kinds, digest(repr(sweep))))
    return found


def _kind(name: str, parameters: Collection[str], settings: Collection[str]) -> str:
    if name == "budget":
        return name
    has = {"world": bare(name) in parameters, "agent": bare(name) in settings}
    kinds = [kind for kind in has if has[kind] and name in (bare(name), f"{kind}.{bare(name)}")]
    if len(kinds) > 1:
        raise UsageError(
            f"{name} is both the world's and an agent's: sweep world.{name} or agent.{name}"
        )
    if not kinds:
        raise UsageError(
            f"cannot sweep {name!r}: give budget, an argument of the world "
            f"({', '.join(parameters) or 'none'}) or a setting ({', '.join(settings) or 'none'})"
        )
    return kinds[0]
