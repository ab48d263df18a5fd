"""The agent contract and the reference agents. An agent's libraries load when it is first used."""

from typing import TYPE_CHECKING

from slate_env.lazy import lazy_exports

if TYPE_CHECKING:
    from slate_agents.agent import Agent
    from slate_agents.problem import Problem
    from slate_agents.registry import agent_class
    from slate_agents.settings import tunable

__all__ = ["Agent", "Problem", "agent_class", "tunable"]
__getattr__ = lazy_exports(
    __name__,
    {"Agent": "agent", "Problem": "problem", "agent_class": "registry", "tunable": "settings"},
)
