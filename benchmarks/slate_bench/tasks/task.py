"""A task: a world, its arguments, a track, a budget and a logging policy."""

import copy
import dataclasses
import inspect
import os
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, Self

import slate_agents
import slate_env
from slate_bench.errors import UsageError
from slate_bench.tracks import TRACKS, Track
from slate_env.envs.building import build_world
from slate_env.numerics.checks import one_of, whole_number
from slate_env.registration import world_class

if TYPE_CHECKING:
    from slate_agents import Problem
    from slate_env import Logs, World

MAX_BUDGET = 1_000_000_000


@dataclass(frozen=True, eq=False)
class Task:
    """Seed s is the seed of the logs, and the world's `world_seed` if it takes one.

    Args:
        world: A registered id, or a `World` class.
        budget: Logged slates, or interactions.
        arguments: The world's. A file among them travels to a cluster, and is part of the task.
        track: "offline", "online", another track's name, or a `Track`. For a world with state, the
            first two mean "session-offline" and "session". By default it is offline, or online for
            agents that can only `learn`.
        logging_policy: What `collect_logs` takes, or a function `(world, seed)` that returns it.
            By default, uniform slates.
        name: On the leaderboard. By default, its variable's name, or the world's.
        scored_slates: How many of the trained agent's slates are scored.
    """

    world: "str | Callable[..., World]"
    budget: int = 100_000
    arguments: Mapping[str, Any] = field(default_factory=dict)
    track: str | Track | None = None
    logging_policy: Any = None
    _: KW_ONLY
    name: str | None = None
    scored_slates: int = 100_000

    def __post_init__(self) -> None:
        if not (isinstance(self.world, str) or callable(self.world)):
            raise TypeError(f"a task's world must be a World class or an id, got {self.world!r}")
        if not isinstance(self.arguments, Mapping):
            raise TypeError(f"a task's arguments must be a dict, got {self.arguments!r}")
        for name in ("budget", "scored_slates"):
            vars(self)[name] = whole_number(name, getattr(self, name), 1, MAX_BUDGET)
        if isinstance(self.track, type) and issubclass(self.track, Track):
            vars(self)["track"] = self.track()
        if not (self.track is None or isinstance(self.track, Track)):
            one_of("track", self.track, TRACKS)
        if isinstance(self.track, Track) and not hasattr(self.track, "family"):
            bases = ", ".join(type(track).__name__ for track in TRACKS.values())
            raise TypeError(f"a track must be a subclass of one of {bases}")
        if self.logging_policy is not None and self.on_track().method != "fit":
            raise ValueError(f"a logging policy needs logs, and {self.on_track().name} has none")

    def on_track(self) -> Track:
        return self.track if isinstance(self.track, Track) else TRACKS[self.track or "offline"]

    def parameters(self) -> list[str]:
        """The names of the world's arguments, with those that `**kwargs` passes to its bases."""
        return [name for name in self._signature() if name != "**"]

    def takes(self, name: str) -> bool:
        return not {name, "**"}.isdisjoint(self._signature())

    def _signature(self) -> dict[str, None]:
        """ "**" stands for any other name."""
        build, names = world_class(self.world), dict[str, None]()
        bases = [base for base in getattr(build, "__mro__", ()) if "__init__" in vars(base)]
        for base in bases or [build]:
            if base is slate_env.World:  # its own are not the user's to give, so they are left open
                break
            own = inspect.signature(base).parameters.values()
            names |= {p.name: None for p in own if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
            if not any(p.kind is p.VAR_KEYWORD for p in own):
                return names
        return names | {"**": None}

    def make_world(self, seed: int) -> "World":
        build, arguments = world_class(self.world), dict(self.arguments)
        seeded = {"world_seed": seed} if "world_seed" in self.parameters() else {}
        try:
            world = build_world(build, seeded | arguments)
        except TypeError as error:  # a subclass may fix the seed itself
            if "multiple values for keyword argument 'world_seed'" not in str(error):
                raise
            world = build_world(build, arguments)
        if not isinstance(world, slate_env.World):
            raise UsageError(f"a task's world must be a slate_env.World, got {world!r}")
        return world

    def make_logs(self, world: "World", seed: int) -> "Logs":
        policy = self.logging_policy
        if _makes_a_policy(policy):
            policy = policy(world, seed)
        elif hasattr(policy, "act"):
            policy = copy.deepcopy(policy)  # so that one seed does not inherit another's draws
        return slate_env.collect_logs(world, self.budget, seed, policy)

    def make_problem(self, world: "World", budget: int) -> "Problem":
        return slate_agents.Problem.from_world(world, budget)

    def details(self) -> dict[str, Any]:
        """What its definition records beyond the world, the track and the budget."""
        if (policy := self.logging_policy) is None:
            return {}
        return {"logging_policy": getattr(policy, "__name__", type(policy).__name__)}

    def changed(self, **changes: Any) -> Self:
        """With another `budget` or `track`, or with further `arguments`."""
        arguments = {**self.arguments, **changes.pop("arguments", {})}
        return dataclasses.replace(self, arguments=arguments, **changes)

    def with_paths(self, replace: Callable[[Any], Any]) -> Self:
        """With each value that could be a file's path passed through a function."""
        texts = {k: v for k, v in self.arguments.items() if isinstance(v, str | os.PathLike)}
        return self.changed(arguments={name: replace(value) for name, value in texts.items()})


def _makes_a_policy(policy: Any) -> bool:
    """A policy that is a function needs one argument, and its maker takes a world and a seed."""
    if not callable(policy) or (hasattr(policy, "act") and not isinstance(policy, type)):
        return False
    parameters = inspect.signature(policy).parameters
    needed = [p for p in parameters.values() if p.default is p.empty and p.kind < p.VAR_POSITIONAL]
    return len(needed) == 2 or next(iter(parameters), None) == "world"
