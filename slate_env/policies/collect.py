"""Logs from a world and a policy."""

import math
from collections.abc import Callable
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from slate_env import streams as random
from slate_env.core.candidates import uniform_slates
from slate_env.core.world import OneStepWorld, World
from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Array, Ids
from slate_env.numerics.checks import whole_number
from slate_env.numerics.ids import as_slates
from slate_env.policies.rollout import Chooser, Turn, asking_for_all, play, uniformly
from slate_env.streams import Streams

MAX_LOGGED_IDS = 1_000_000_000  # n_slates × `row_size`
_BLOCK = 8192  # users at a time, so that a world's scratch arrays stay small


@runtime_checkable
class Actor(Protocol):
    def act(self, observations: Array) -> ArrayLike: ...


Policy: TypeAlias = Callable[[Array], ArrayLike | tuple[ArrayLike, ArrayLike]] | Actor


def collect_logs(world: World, n_slates: int, seed: int = 0, policy: Policy | None = None) -> Logs:
    """Show slates to arriving users, and record their clicks.

    Args:
        world: Such as `env.unwrapped.world`.
        n_slates: The number of rows. Episodes stay whole, so the last one may go past it.
        seed: Fixes the users, the clicks and the uniform policy's slates.
        policy: By default, each position gets a uniform item, or a uniform candidate where users
            have any. Otherwise a trained agent, or a function from B observations to (B, k) slates.
            A function may return the pair `(slates, propensities)`, both (B, k); without them the
            logs' propensities are None.
    """
    if not isinstance(world, World):
        raise TypeError(f"expected a world, such as env.unwrapped.world, got {world!r}")
    n_slates = whole_number("n_slates", n_slates, 1, MAX_LOGGED_IDS // world.row_size())
    streams = random.for_purpose(whole_number("seed", seed, 0), "logs", n_slates)
    collect = _single_steps if isinstance(world, OneStepWorld) else _episodes
    columns = collect(world, streams, policy)
    return Logs(
        **columns,
        item_ids=world.item_ids,
        user_ids=world.user_ids,
        n_items=world.n_items,
        n_users=world.n_users,
    )


def _single_steps(world: World, streams: Streams, policy: Policy | None) -> dict[str, Any]:
    users = world.start(streams)
    if policy is None:
        sizes = world.n_items, world.slate_size
        slates, chances = uniform_slates(streams, users, *sizes, world.candidates)
    else:
        slates, chances = _ask(world, policy, users.copy(), first=True)
    clicks, rewards = np.empty(slates.shape, np.bool_), np.empty(len(slates))
    for start in range(0, len(slates), _BLOCK):
        rows = slice(start, start + _BLOCK)
        clicks[rows], rewards[rows], *_ = world._step(users[rows], slates[rows], streams[rows])
    columns = {"slates": slates, "clicks": clicks, "rewards": rewards, "users": users}
    return columns | {"propensities": chances}


def _episodes(world: World, streams: Streams, policy: Policy | None) -> dict[str, Any]:
    """As many as it takes to have a row for each stream. Each episode takes one of them."""
    turns: list[Turn] = []
    started = rows = 0
    while (lacking := len(streams) - rows) > 0:
        count = min(math.ceil(lacking / (rows / started if rows else world.max_steps)), lacking)
        own = streams[started : started + count]
        for turn in play(world, own, _chooser(world, own, policy)):
            turns.append(turn._replace(rows=turn.rows + started))
            rows += len(turn.rows)
        started += count
    episodes = np.concatenate([turn.rows for turn in turns])
    order = np.argsort(episodes, kind="stable")
    order = order[: np.searchsorted(episodes[order], episodes[order[len(streams) - 1]], "right")]
    joined: Any = (
        None if any(p is None for p in parts) else np.concatenate(parts)[order]
        for parts in zip(*turns, strict=True)
    )
    columns = Turn(*joined)._asdict()
    columns["visits"] = columns.pop("rows")
    for name, states in {"observations": "states", "next_observations": "following"}.items():
        columns[name] = np.ascontiguousarray(world.observe(columns.pop(states)))
    return columns


def _chooser(world: World, streams: Streams, policy: Policy | None) -> Chooser:
    if policy is None:
        return uniformly(world, streams)
    if isinstance(policy, Actor):
        return asking_for_all(lambda s, first: _ask(world, policy, world.observe(s).copy(), first))
    return lambda states, rows: _ask(world, policy, world.observe(states[rows]), True)


def _ask(world: World, policy: Policy, seen: Array, first: bool) -> tuple[Ids, Any]:
    if isinstance(policy, Actor) and hasattr(policy, "reset"):
        policy.reset(np.full(len(seen), first))
    answer: Any = (policy.act if isinstance(policy, Actor) else policy)(seen)
    is_pair = isinstance(answer, tuple) and len(answer) == 2 == np.ndim(answer[0])
    chosen, chances = answer if is_pair else (answer, None)
    slates = as_slates(chosen, world.n_items, (len(seen), world.slate_size))
    return slates.copy(), None if chances is None else np.array(chances)  # it may reuse its arrays
