"""The contract that every agent meets."""

import dataclasses
import functools
from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self, SupportsFloat, TypeAlias

import numpy as np
from gymnasium.vector import VectorEnv

from slate_agents import saving
from slate_agents.problem import Problem
from slate_agents.settings import make_settings, plain
from slate_env.core.observations import Observations
from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Ids
from slate_env.policies.policy import Policy
from slate_env.storage.files import PathLike

ProgressHook: TypeAlias = Callable[[int, int, Mapping[str, SupportsFloat]], None]
_NOT_STATE = {"problem", "settings", "device", "on_progress", "num_envs", "_built"}


class Agent(Policy):
    """A policy that learns. Define `fit` (or `learn`) and `act`. The rest is optional.

    Attributes:
        problem: The task's sizes, spaces, budget, and public item features and prices.
        settings: An instance of the class's `Settings`.
        rng: The generator for all of the agent's randomness.
        device: Where networks go, such as "cpu" or "cuda".
        borrowed_seconds: What cached work once cost. It is added to the training time.
    """

    @dataclasses.dataclass(frozen=True)
    class Settings:
        """A subclass may define its own frozen dataclass of this name, with defaults."""

    SessionSettings: ClassVar[Any] = None  # a subclass of that, with other defaults for sessions
    settings: Any
    transient: ClassVar[tuple[str, ...]] = ()  # attributes that `save` leaves out

    def __init__(
        self, problem: Problem, settings: Any = None, *, seed: int = 0, device: str = "cpu"
    ) -> None:
        """`settings` is a `Settings`, or a dict of the values that differ from the defaults."""
        if not isinstance(problem, Problem):
            raise TypeError(f"expected Problem.from_world(…) or from_logs(…), got {problem!r}")
        wanted = self.settings_class(problem.has_sessions)
        if settings is None or isinstance(settings, Mapping):
            settings = make_settings(wanted, settings or {})
        if not isinstance(settings, wanted):
            expected = (
                f"{type(self).__name__}.{'Session' * (wanted is self.SessionSettings)}Settings"
            )
            raise TypeError(f"settings must be a dict or a {expected}, got {settings!r}")
        self.problem, self.settings = problem, settings
        self.rng = np.random.default_rng(seed)
        self.device = device
        self.on_progress: ProgressHook | None = None
        self.borrowed_seconds = 0.0
        self.setup()
        self._built = set(vars(self))

    @classmethod
    def settings_class(cls, sessions: bool) -> Any:
        return (sessions and cls.SessionSettings) or cls.Settings

    @functools.cached_property
    def num_envs(self) -> int:
        """The width of the vector environment that `learn` gets: the setting of this name, or 1."""
        return int(getattr(self.settings, "num_envs", 1))

    def setup(self) -> None:
        """Build networks here, so that `load` has them to put the saved weights in."""

    def fit(self, logs: Logs) -> None:
        """Learn from logs: the offline track."""
        raise NotImplementedError(f"{type(self).__name__} defines no fit(logs)")

    def learn(self, envs: VectorEnv[Any, Any, Any]) -> None:
        """Learn by acting, for `problem.budget` interactions: the online track."""
        raise NotImplementedError(f"{type(self).__name__} defines no learn(envs)")

    @abstractmethod
    def act(self, observations: Observations) -> Ids:
        """(B, k) actions for a batch of B observations: item numbers, or places in candidates."""

    def progress(self, step: int, steps: int, /, **losses: SupportsFloat) -> None:
        """Call this after each of `steps` training steps, counted from 1, when `act` would work.

        The harness then draws a progress bar and a learning curve, and logs the losses.
        """
        if self.on_progress:
            self.on_progress(step, steps, losses)

    def save(self, path: PathLike) -> None:
        """Write the problem, the settings and all attributes to one safetensors file."""
        left_out = _NOT_STATE | set(self.transient)
        state = {name: value for name, value in vars(self).items() if name not in left_out}
        for name in state.keys() - self._built:
            if saving.has_weights(state[name]):
                raise TypeError(f"cannot save self.{name}: build networks in setup()")
        # As `load` reads them.
        settings = plain(make_settings(type(self.settings), plain(self.settings)))
        header = {"agent": _target(type(self)), "settings": settings}
        problem = {f.name: getattr(self.problem, f.name) for f in dataclasses.fields(self.problem)}
        saving.write(path, header, {"problem": problem, "state": state})

    @classmethod
    def load(cls, path: PathLike, device: str = "cpu") -> Self:
        """Read what `save` wrote. `Agent.load` opens any reference agent.

        A file never chooses code to run, so your own agent is opened by `YourAgent.load`.
        """
        from slate_agents.registry import AGENTS, agent_class, current_target

        saved, settings, problem, state = saving.read(path)
        saved = current_target(saved)
        candidates = [agent_class(name) for name in AGENTS if AGENTS[name].target == saved]
        found = candidates[0] if candidates and issubclass(candidates[0], cls) else cls
        name = saved.partition(":")[2]
        if found.__qualname__ != name:
            raise ValueError(f"{path} holds a {name}: open it with {name}.load")
        agent = found(problem, settings, device=device)
        for attribute, value in state.items():
            setattr(agent, attribute, saving.revive(value, getattr(agent, attribute, None), device))
        return agent


def _target(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"
