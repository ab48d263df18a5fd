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
        if self.logging_policy is not None and self.on_track().method != "fit":
            raise ValueError(f"a logging policy needs logs, and {self.on_track().name} has none")

    def on_track(self) -> Track:
        return self.track if isinstance(self.track, Track) else TRACKS[self.track or "offline"]

    def parameters(self) -> list[str]:
        """The names of the world's arguments."""
        return list(inspect.signature(world_class(self.world)).parameters)

    def make_world(self, seed: int) -> "World":
        takes = inspect.signature(build := world_class(self.world)).parameters
        open_ended = any(p.kind is p.VAR_KEYWORD for p in takes.values())
        bases = getattr(build, "__mro__", ()) if open_ended else ()
        seeded = "world_seed" in takes or any(
            "world_seed" in inspect.signature(base.__init__).parameters for base in bases
        )
        arguments = ({"world_seed": seed} if seeded else {}) | dict(self.arguments)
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
    """A policy that is a function needs one argument, and its maker needs two."""
    if not callable(policy) or (hasattr(policy, "act") and not isinstance(policy, type)):
        return False
    parameters = inspect.signature(policy).parameters.values()
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters) == 2
