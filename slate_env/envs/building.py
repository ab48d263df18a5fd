"""From a world's class, or its name, to a world."""

import inspect
import pkgutil
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from slate_env.core.world import World


def build_world(world: "str | Callable[..., World]", arguments: dict[str, Any]) -> "World":
    """Call a world class, which may be given by its "module:Class" name."""
    build: Callable[..., World] = pkgutil.resolve_name(world) if isinstance(world, str) else world
    signature = inspect.signature(build)
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise TypeError(f"{error}; this world takes {', '.join(signature.parameters)}") from None
    return build(**arguments)
