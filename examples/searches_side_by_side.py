"""Each slate search beside its nearest alternative: the table of docs/searches.md."""

import functools
import time
from collections import defaultdict

import gymnasium as gym
import numpy as np

from slate_agents import Problem, agent_class
from slate_agents.planner.posterior import probit_scale
from slate_agents.planner.search import Search
from slate_env import collect_logs, make_world
from slate_env.search.ascent import coordinate_ascent
from slate_env.search.beam import beam_search
from slate_env.search.best_set import best_set
from slate_env.search.greedy import greedy_slates

N, K = 100, 10
rng = np.random.default_rng(0)


def ascent(value, starts, swap=False):
    slates = np.array([rng.permutation(N)[:K] for _ in range(starts)])
    return coordinate_ascent(value, np.arange(N), slates, swap)[None]


def rankers(seed):
    scores = np.random.default_rng(seed).random((1024, K, N))

    def beam(own):
        return beam_search(lambda rows: own[rows.shape[1] - 1, rows[:, -1]], N, K, 1)

    def greedy():
        return greedy_slates(lambda above: scores[:, above.shape[1]].copy(), 1024, K, "allow")

    def value(slates):
        return np.take_along_axis(scores, np.array(slates)[..., None], 2).sum(axis=(1, 2))

    return value, {"greedy": greedy, "beam of 1": lambda: [beam(own) for own in scores]}


def simulator(seed):
    world = make_world("SlateSim-v0", world_seed=seed)
    value = world.expected_reward
    return value, {"beam": lambda: world.optimum().slates, "ascent × 1": lambda: ascent(value, 1)}


def response_model(seed):
    value = make_world("SlateResponse-v0", repeats="ignore").expected_reward
    filler = np.random.default_rng(seed).integers(N, size=K)

    def completed(prefixes):
        return value(np.c_[prefixes, np.tile(filler[prefixes.shape[1] :], (len(prefixes), 1))])

    def beam():
        return beam_search(lambda rows: completed(rows) - completed(rows[:, :-1]), N, K, 32)[None]

    return value, {"ascent × 16": lambda: ascent(value, 16, swap=True), "beam of 32": beam}


def planner(seed):
    world = make_world("SlateSim-v0", world_seed=seed)
    problem, lists = Problem.from_world(world), np.tile(np.arange(N), (K, 1))
    agent = agent_class("planner")(problem, {"network_steps": 0, "sweeps": 0})
    agent.fit(collect_logs(world, 30_000))
    search = Search(problem, agent.posterior, agent.settings.caution)
    _, variances = agent.posterior.moments(lists.T.copy(), np.zeros(N, np.int64))
    value = functools.partial(search.values, user=0, scales=probit_scale(variances.mean(axis=0)))
    return value, {
        "annealing": lambda: search.best(0, lists, 1000, rng)[None],
        "ascent × 16": lambda: ascent(value, 16),
        "ascent × 64": lambda: ascent(value, 64),
    }


def assortment(seed):
    world, slates = make_world("SlateAssortment-v0", world_seed=seed), np.empty((1, K), np.int64)

    def exact():
        best_set(world.preferences[0], world.mean_prices, slates[0])
        return slates

    value = world.expected_reward
    return value, {"best set": exact, "ascent × 1": lambda: ascent(value, 1)}


def session(seed):
    env = gym.make("SlateSession-v0")
    world, (state, _) = env.unwrapped.world, env.reset(seed=seed)

    def value(slates):
        return world.expected_reward(slates, np.tile(state, (len(slates), 1)))

    return value, {
        "local search": lambda: world.best_slates([state]),
        "ascent × 1": lambda: ascent(value, 1, swap=True),
    }


for case in (rankers, simulator, response_model, planner, assortment, session):
    found = defaultdict(list)
    for seed in range(21):
        value, searches = case(seed)
        for name, search in searches.items():
            start = time.process_time()
            slates = search()
            milliseconds = 1000 * (time.process_time() - start)
            found[name].append((value(slates).mean(), milliseconds))
    for name, rows in found.items():
        mean, milliseconds = np.mean(rows[1:], axis=0)  # the first run compiles
        print(f"{case.__name__:15} {name:13} {mean:7.3f} {milliseconds:9.3f} ms", flush=True)
