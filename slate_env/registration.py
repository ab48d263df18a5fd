"""Gymnasium ids for worlds."""

import importlib
import pkgutil
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import gymnasium as gym

from slate_env.envs.building import build_world
from slate_env.envs.spec import JsonSpec

if TYPE_CHECKING:
    from slate_env.core.world import World


def register(env_id: str, world: "str | Callable[..., World]") -> None:
    """Give a world class, or its "module:Class" name, a single and a batched environment."""
    gym.register(
        env_id,
        entry_point="slate_env.envs.single:SlateEnv",
        vector_entry_point="slate_env.envs.vector:SlateVectorEnv",
        kwargs={"world": world},
        # These wrappers would add an eighth to each step, and `step` makes its own checks.
        order_enforce=False,
        disable_env_checker=True,
    )
    # `make_vec` gives each batch a copy of the registered spec.
    gym.registry[env_id] = JsonSpec.from_spec(gym.spec(env_id))


def make_world(env_id: str, **arguments: Any) -> "World":
    """The world behind a registered id, without an environment around it."""
    return build_world(gym.spec(env_id).kwargs["world"], arguments)


def world_target(world: "str | Callable[..., World]") -> "str | Callable[..., World]":
    """What an id was registered with. A class or a "module:Class" name stays as it is."""
    if not isinstance(world, str):
        return world
    module, _, name = world.rpartition(":")
    if module and not name.isidentifier():  # such as "my_worlds:Fading-v0"
        importlib.import_module(module)
    elif module:
        return world
    if name not in gym.registry or "world" not in gym.registry[name].kwargs:
        ids = ", ".join(key for key, spec in gym.registry.items() if "world" in spec.kwargs)
        raise ValueError(f"{world!r} is not the id of a world: these are {ids}")
    target: str | Callable[..., World] = gym.registry[name].kwargs["world"]
    return target


def world_class(world: "str | Callable[..., World]") -> "Callable[..., World]":
    target = world_target(world)
    return pkgutil.resolve_name(target) if isinstance(target, str) else target
