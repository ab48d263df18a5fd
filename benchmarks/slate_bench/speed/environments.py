"""Each environment, by each way of calling it, at each size."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gymnasium as gym

from slate_bench.speed import cases
from slate_bench.speed.cases import Case
from slate_bench.speed.sizes import BATCHES, WORLDS, Grids, Size, chosen, enter, require_known
from slate_env import OneStepWorld, bridges

_IDS = ("Sim", "SimPersonal", "Response", "Assortment", "Session")
_WITH_USERS = ("SimPersonal", "Response", "Assortment")
_PER_SLATE, _PER_CALL = "µs a slate", "ms a call"
_MOST_DECODED = 2**24  # users × items behind VectorBoxAction; a batch is cut to that, or to 256

_Timed = tuple[str, str, Callable[[], Case]]  # what is measured, on what, and its making


def measure(seconds: float, only: Sequence[str] = ()) -> Grids:
    grids: Grids = {}
    sizes = WORLDS | BATCHES
    names = [row for _, row, _ in _cases(Size())]
    require_known(only, [*sizes, *names])
    rows = chosen(names, only)
    for title in chosen(sizes, only):
        for unit, row, make in _cases(sizes[title]):
            if row in rows and (title not in BATCHES or "batch" in row):
                (case := make()).work()
                scale = 1e6 if unit == _PER_SLATE else 1e3
                enter(grids, row, title, {unit: scale / case.rate(seconds)})
    return grids


def _cases(size: Size) -> Iterator[_Timed]:
    for name in _WITH_USERS if size.n_users > 1 else _IDS:
        yield from _of_id(name, size)
    yield from _of_wrappers(size)


def _of_id(name: str, size: Size) -> Iterator[_Timed]:
    env_id = f"Slate{name}-v0"

    @functools.cache
    def arguments() -> dict[str, Any]:
        if name == "Response":
            model = cases.context_model(min(size.n_items, 3000), size.slate_size, size.n_users)
            return {"model": model, "n_items": size.n_items}
        users = {"n_users": max(size.n_users, 50)} if name == "SimPersonal" else {}
        return size.of_world(name in _WITH_USERS) | users

    def world() -> Any:
        return make().get_wrapper_attr("world")

    def make() -> gym.Env[Any, Any]:
        return gym.make(env_id, **arguments())

    def best() -> Case:
        if isinstance(own := world(), OneStepWorld):
            return Case(own.optimum, 1)
        return Case(functools.partial(own.best_slates, [make().reset(seed=0)[0]]), 1)

    def batch() -> Case:
        return cases.batched(gym.make_vec(env_id, size.batch, **arguments()))

    yield _PER_SLATE, f"{env_id}: single", lambda: cases.single(make())
    yield _PER_SLATE, f"{env_id}: batch", batch
    yield _PER_SLATE, f"{env_id}: collect_logs", lambda: cases.logging(world(), 100_000)
    yield _PER_CALL, f"{env_id}: gym.make", lambda: Case(make, 1)
    yield _PER_CALL, f"{env_id}: best slates", best


def _of_wrappers(size: Size) -> Iterator[_Timed]:
    """Around `SlateSim-v0`, or with users `SlateSimPersonal-v0`."""
    personal, k = size.n_users > 1, size.slate_size
    env_id = "SlateSimPersonal-v0" if personal else "SlateSim-v0"
    arguments: dict[str, Any] = size.of_world(personal)
    one = functools.partial(gym.make, env_id, **arguments)
    many = functools.partial(gym.make_vec, env_id, **arguments)

    def picks() -> Case:
        return cases.single(bridges.OnePickPerStep(one()), 50 * k)._replace(slates=50)

    def batch_of_picks() -> Case:
        step = cases.batched(bridges.VectorOnePickPerStep(many(num_envs=size.batch))).work
        return Case(lambda: [step() for _ in range(k)], size.batch)

    def batch_of_vectors() -> Case:
        users = min(size.batch, max(_MOST_DECODED // size.n_items, 256))
        return cases.batched(bridges.VectorBoxAction(many(num_envs=users)))

    wrappers: dict[str, Callable[[], Case]] = {
        "BoxAction": lambda: cases.single(bridges.BoxAction(one()), 50),
        "VectorBoxAction: batch": batch_of_vectors,
        "OnePickPerStep": picks,
        "VectorOnePickPerStep: batch": batch_of_picks,
        "SB3VecEnv: batch": lambda: cases.for_sb3(bridges.SB3VecEnv(many(num_envs=size.batch))),
    }
    return ((_PER_SLATE, row, make) for row, make in wrappers.items())
