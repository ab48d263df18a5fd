"""Work that is timed by its rate."""

import itertools
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import VecEnv

import slate_env
from slate_env.response.context import ContextModel
from slate_env.training.context import fit_context_model


class Case(NamedTuple):
    work: Callable[[], object]
    slates: float  # or steps, in one call of `work`

    def rate(self, seconds: float) -> float:
        """Slates a second, over one call or more."""
        start, calls = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < seconds or not calls:
            self.work()
            calls += 1
        return calls * self.slates / elapsed


def single(env: gym.Env[Any, Any], steps: int = 500) -> Case:
    """Random actions, drawn beforehand, and a reset after each episode."""
    env.reset(seed=0)
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(steps)]

    def work() -> None:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return Case(work, steps)


def batched(envs: gym.vector.VectorEnv[Any, Any, Any]) -> Case:
    envs.reset(seed=0)
    envs.action_space.seed(0)
    actions = itertools.cycle([envs.action_space.sample() for _ in range(4)])
    return Case(lambda: envs.step(next(actions)), envs.num_envs)


def for_sb3(envs: VecEnv) -> Case:
    envs.reset()
    some = [envs.action_space.sample() for _ in range(min(envs.num_envs, 256))]
    actions = np.resize(some, (envs.num_envs, len(some[0])))
    return Case(lambda: envs.step(actions), envs.num_envs)


def logging(world: slate_env.World, n_slates: int) -> Case:
    return Case(
        lambda: slate_env.collect_logs(world, n_slates),
        len(slate_env.collect_logs(world, n_slates)),
    )


def context_model(n_items: int = 3000, slate_size: int = 5, n_users: int = 1) -> ContextModel:
    """As on the YOOCHOOSE sessions: the network, and up to 500,000 pairs among its terms."""
    sizes = {"n_items": n_items, "slate_size": slate_size, "n_users": n_users}
    logs = slate_env.collect_logs(slate_env.make_world("SlateSimPersonal-v0", **sizes), 200)
    weights = fit_context_model(logs[:100], logs[100:], steps=2).weights
    weights, rng = weights | {"out": np.ones_like(weights["out"])}, np.random.default_rng(0)
    for name, cells in {"item": n_items, "neighbour": n_items, "pair": n_items**2}.items():
        chosen = np.sort(rng.choice(cells, min(cells, 500_000), replace=False))
        weights[f"{name}: cells"] = chosen
        weights[f"{name}: values"] = rng.random(len(chosen), np.float32)
    return ContextModel(weights, repeats="ignore")
