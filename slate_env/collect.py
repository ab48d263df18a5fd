"""Logs from a world and a policy."""

from collections.abc import Callable
from typing import Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from slate_env import streams as random
from slate_env.arrays import Array
from slate_env.candidates import uniform_slates
from slate_env.checks import whole_number
from slate_env.ids import as_slates
from slate_env.logs import Logs
from slate_env.worlds.world import OneStepWorld, World

MAX_LOGGED_IDS = 1_000_000_000  # n_slates × slate_size


@runtime_checkable
class Actor(Protocol):
    def act(self, observations: Array) -> ArrayLike: ...


Policy: TypeAlias = Callable[[Array], ArrayLike | tuple[ArrayLike, ArrayLike]] | Actor


def collect_logs(world: World, n_slates: int, seed: int = 0, policy: Policy | None = None) -> Logs:
    """Show slates to `n_slates` arriving users, and record their clicks.

    Args:
        world: A one-step world, such as `env.unwrapped.world`.
        n_slates: The number of rows.
        seed: Fixes the users, the clicks and the uniform policy's slates.
        policy: By default, each position gets a uniform item, or a uniform candidate where users
            have any. Otherwise a trained agent, or a function from (B,) users to (B, k) slates.
            A function may return the pair `(slates, propensities)`, both (B, k); without them the
            logs' propensities are None.
    """
    if not isinstance(world, OneStepWorld):
        raise TypeError(f"expected a one-step world, such as env.unwrapped.world, got {world!r}")
    n_slates = whole_number("n_slates", n_slates, 1, MAX_LOGGED_IDS // world.slate_size)
    shape = (n_slates, world.slate_size)
    streams = random.for_purpose(whole_number("seed", seed, 0), "logs", n_slates)
    users = world.start(streams)
    propensities: ArrayLike | None
    if policy is None:
        sizes = world.n_items, world.slate_size
        slates, propensities = uniform_slates(streams, users, *sizes, world.candidates)
    else:
        answer = (policy.act if isinstance(policy, Actor) else policy)(users.copy())
        chosen, propensities = answer if isinstance(answer, tuple) else (answer, None)
        slates = as_slates(chosen, world.n_items, shape).copy()  # the policy may reuse its arrays
        propensities = None if propensities is None else np.array(propensities)
    clicks, rewards, *_ = world._step(users, slates, streams)
    return Logs(
        slates,
        clicks,
        rewards,
        users,
        propensities=propensities,
        item_ids=world.item_ids,
        user_ids=world.user_ids,
        n_items=world.n_items,
        n_users=world.n_users,
    )
