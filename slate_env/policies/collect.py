"""Logs from a world and a policy."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from slate_env import streams as random
from slate_env.core.observations import NO_ITEM, candidates_of, each, items_at, joined
from slate_env.core.world import OneStepWorld, World
from slate_env.logs.logs import Logs
from slate_env.numerics.checks import whole_number
from slate_env.policies.policy import Policy, PolicyLike, as_policy
from slate_env.policies.rollout import Transition, rollout
from slate_env.policies.uniform import Uniform
from slate_env.policies.users import Episodes
from slate_env.streams import Streams

MAX_LOGGED_IDS = 1_000_000_000  # n_slates × `row_size`


def collect_logs(
    world: World, n_slates: int, seed: int = 0, policy: PolicyLike | None = None
) -> Logs:
    """Show slates to arriving users, and record their feedback.

    Args:
        world: Such as `env.unwrapped.world`.
        n_slates: The number of rows. Episodes stay whole, so the last one may go past it.
        seed: Fixes the users, the clicks, and the slates of the uniform policy or a `PlackettLuce`.
        policy: By default, each position gets a uniform item, or a uniform candidate where there
            are any. Otherwise a `Policy` such as a trained agent, or a function from B observations
            to (B, k) actions or to the pair `(actions, propensities)`. The logs' propensities are
            None only if the policy gives none.
    """
    if not isinstance(world, World):
        raise TypeError(f"expected a world, such as env.unwrapped.world, got {world!r}")
    n_slates = whole_number("n_slates", n_slates, 1, MAX_LOGGED_IDS // world.row_size())
    streams = random.for_purpose(whole_number("seed", seed, 0), "logs", n_slates)
    if policy is None:
        policy = Uniform(world.n_items, world.slate_size, world.candidates)
    if world.one_step:
        columns = columns_of(list(rollout(Episodes(world, streams), policy, propensities=True)))
        for name in ("visits", "next_observations", "terminated", "truncated"):
            del columns[name]
    else:
        columns = _episodes(world, streams, as_policy(policy))
    if isinstance(world, OneStepWorld):
        columns["users"] = columns.pop("observations")
    return Logs(
        **columns,
        item_features=world.item_features,
        item_ids=world.item_ids,
        user_ids=world.user_ids,
        n_items=world.n_items,
        n_users=world.n_users,
    )


def columns_of(transitions: Sequence[Transition]) -> dict[str, Any]:
    """Arguments for `Logs`, with the rows of each step together. A visit is a row of the batch."""
    rows, observations, actions, propensities, feedback = zip(*transitions, strict=True)
    names = feedback[0]._fields
    columns = dict(zip(names, map(joined, zip(*feedback, strict=True)), strict=True))
    columns |= {"visits": joined(rows), "observations": joined(observations)}
    columns["slates"] = items_at(joined(actions), columns["observations"])
    if all(known is not None for known in propensities):
        columns["propensities"] = joined(propensities)
    if "shown" in columns["signals"]:
        columns["shown"] = columns["signals"].pop("shown")
    if candidates_of(columns["observations"]) is not None:
        columns["shown"] = columns.get("shown", True) & (columns["slates"] != NO_ITEM)
    return columns


def _episodes(world: World, streams: Streams, policy: Policy) -> dict[str, Any]:
    """As many as it takes to have a row for each stream. Each episode takes one of them."""
    transitions: list[Transition] = []
    started = rows = 0
    while (lacking := len(streams) - rows) > 0:
        count = min(math.ceil(lacking / (rows / started if rows else world.max_steps)), lacking)
        users = Episodes(world, streams[started : started + count])
        for transition in rollout(users, policy, propensities=True):
            transitions.append(transition._replace(rows=transition.rows + started))
            rows += len(transition.rows)
        started += count
    columns = columns_of(transitions)
    order = np.argsort(episodes := columns["visits"], kind="stable")
    order = order[: np.searchsorted(episodes[order], episodes[order[len(streams) - 1]], "right")]
    return {name: each(lambda array: array[order], column) for name, column in columns.items()}
