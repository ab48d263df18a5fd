"""What `--agent` names: a reference agent, an installed one, FILE.py:Class or module:Class."""

import dataclasses
import importlib
import operator
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any

import slate_agents
from slate_agents.registry import AGENTS, agent_class, current_target
from slate_agents.seeding import seeded_globals
from slate_bench.entries.snapshot import Snapshot, snapshot_of
from slate_bench.errors import UsageError

if TYPE_CHECKING:
    from slate_agents import Agent

ENTRY_POINT_GROUP = "slate_bench.agents"


@dataclass(frozen=True)
class Entry:
    """An agent as a worker needs it: all of its code, and all of its settings once configured."""

    name: str
    target: str  # "module:Class"
    code: str  # the fingerprint of its code, but for what is part of slate-env
    snapshot: Snapshot | None = None  # None for a reference agent, which workers have installed
    settings: dict[str, Any] = field(default_factory=dict)
    changed: dict[str, Any] = field(default_factory=dict)  # the settings that are not defaults
    ranges: dict[str, Any] = field(default_factory=dict)  # what the tuner may vary
    tracks: tuple[str, ...] = ()  # of a reference agent, its own first
    methods: tuple[str, ...] = ()  # which of fit and learn it defines, once configured
    in_sessions: "Entry | None" = None  # where it has other defaults there

    @property
    def outside_code(self) -> str | None:
        """A name for the user's code that it is, if it is any."""
        return f"{self.target} {self.code}" if self.snapshot else None

    @contextmanager
    def loaded(self) -> Iterator["type[Agent]"]:
        """Import the class. An outside agent's modules start afresh each time."""
        if self.snapshot is None:
            yield agent_class(self.name)
            return
        module_name, _, class_name = self.target.partition(":")
        with self.snapshot.importable():
            with seeded_globals(0):
                module = importlib.import_module(module_name)
            try:
                found = operator.attrgetter(class_name)(module)
            except AttributeError:
                raise UsageError(f"{module.__file__} defines no {class_name}") from None
            yield checked_class(found)

    def configured(self, cls: "type[Agent]", values: Mapping[str, Any]) -> "Entry":
        """This entry with the class's defaults, changed by those `values` that it has."""
        name = getattr(cls, "name", None) if self.name == self.target.partition(":")[2] else None
        name = name if isinstance(name, str) and name else self.name
        if name in AGENTS and self.target != AGENTS[name].target:
            raise UsageError(f"{self.target} cannot be named {name!r}, which is a reference agent")
        methods = [
            m for m in ("fit", "learn") if getattr(cls, m) is not getattr(slate_agents.Agent, m)
        ]
        named = dataclasses.replace(self, name=name, methods=tuple(methods))
        in_sessions = named._with(cls.SessionSettings, values) if cls.SessionSettings else None
        return dataclasses.replace(named._with(cls.Settings, values), in_sessions=in_sessions)

    def on(self, sessions: bool) -> "Entry":
        """With its defaults for sessions, or with its usual ones."""
        return (sessions and self.in_sessions) or dataclasses.replace(self, in_sessions=None)

    def _with(self, settings_class: type[Any], values: Mapping[str, Any]) -> "Entry":
        from slate_agents.settings import make_settings, plain, ranges

        try:
            defaults = plain(make_settings(settings_class, {}))
            own = {name: value for name, value in values.items() if name in defaults}
            settings = plain(make_settings(settings_class, own))
        except ValueError as error:
            raise UsageError(f"{self.name}: {error}") from None
        changed = {key: value for key, value in settings.items() if value != defaults[key]}
        return dataclasses.replace(
            self, settings=settings, changed=changed, ranges=ranges(settings_class)
        )


def installed_agents() -> dict[str, str]:
    """The name and "module:Class" of each agent that another package declares."""
    points = entry_points(group=ENTRY_POINT_GROUP)
    return {p.name: f"{p.module}:{p.attr}" for p in points if p.name not in AGENTS}


def find_entry(spec: str) -> Entry:
    """Read an agent's code, and run none of it."""
    spec = next((name for name in AGENTS if AGENTS[name].target == current_target(spec)), spec)
    if spec in AGENTS:
        return Entry(spec, AGENTS[spec].target, code="", tracks=AGENTS[spec].tracks)
    if spec.endswith(".py"):
        raise UsageError(f"name the agent's class too, as in --agent {spec}:MyAgent")
    installed = installed_agents()
    module, _, class_name = installed.get(spec, spec).rpartition(":")
    if not module or not class_name:
        known = ", ".join([*AGENTS, *installed])
        raise UsageError(
            f"unknown agent {spec!r}: give FILE.py:Class, module:Class or one of {known}"
        )
    module, snapshot = snapshot_of(module, "agent")
    name = spec if spec in installed else class_name
    return Entry(name, f"{module}:{class_name}", snapshot.fingerprint(), snapshot)


def checked_class(found: Any) -> "type[Agent]":
    from slate_agents import Agent

    if not (isinstance(found, type) and issubclass(found, Agent)):
        raise UsageError(f"an agent must be a subclass of slate_agents.Agent, got {found!r}")
    if found.__abstractmethods__:
        raise UsageError(f"{found.__name__} must define {', '.join(found.__abstractmethods__)}")
    if not dataclasses.is_dataclass(found.Settings):
        raise UsageError(f"{found.__name__}.Settings must be a dataclass")
    for setting in dataclasses.fields(found.Settings):
        if setting.default is setting.default_factory:  # both are missing
            raise UsageError(f"the setting {setting.name} of {found.__name__} needs a default")
    return found


def settings_in(entries: list[Entry]) -> list[str]:
    return list(dict.fromkeys(name for e in entries for name in e.settings | e.on(True).settings))


def require_used(values: Mapping[str, Any], entries: list[Entry]) -> None:
    """Each given setting must belong to one of the agents at least."""
    known = settings_in(entries)
    for name in values:
        if name not in known:
            agents = ", ".join(entry.name for entry in entries)
            raise UsageError(f"unknown setting {name!r}: {agents} has {', '.join(known) or 'none'}")
