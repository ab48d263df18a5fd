"""Slate recommendation worlds, their Gymnasium environments, and logs.

Importing this package registers the environments. Numba loads only when a world is first used.
"""

from typing import TYPE_CHECKING

from slate_env.lazy import lazy_exports
from slate_env.registration import make_world, register

if TYPE_CHECKING:
    from slate_env.core.requests import RequestWorld
    from slate_env.core.world import OneStepWorld, Optimum, World
    from slate_env.logs.logs import Logs
    from slate_env.policies.collect import collect_logs
    from slate_env.policies.plackett_luce import PlackettLuce
    from slate_env.policies.policy import Policy

__version__ = "0.1.0"
__all__ = [
    "Logs",
    "OneStepWorld",
    "Optimum",
    "PlackettLuce",
    "Policy",
    "RequestWorld",
    "World",
    "collect_logs",
    "make_world",
    "register",
]
__getattr__ = lazy_exports(
    __name__,
    {
        "Logs": "logs.logs",
        "OneStepWorld": "core.world",
        "Optimum": "core.world",
        "PlackettLuce": "policies.plackett_luce",
        "Policy": "policies.policy",
        "RequestWorld": "core.requests",
        "World": "core.world",
        "collect_logs": "policies.collect",
    },
)

register("SlateSim-v0", "slate_env.worlds.interaction:InteractionWorld")
register("SlateSimPersonal-v0", "slate_env.worlds.interaction:PersonalWorld")
register("SlateAssortment-v0", "slate_env.worlds.assortment:AssortmentWorld")
register("SlateResponse-v0", "slate_env.worlds.response:ResponseWorld")
register("SlateSession-v0", "slate_env.worlds.session:SessionWorld")
