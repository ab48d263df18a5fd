"""Each reference agent's training and acting, at each size."""

import dataclasses
import time
from collections.abc import Sequence
from typing import Any

import slate_env
from slate_agents import Agent, Problem, agent_class
from slate_agents.problem import TooLargeError
from slate_agents.registry import AGENTS
from slate_bench.evaluation.repeatable import repeatable
from slate_bench.speed.cases import Case
from slate_bench.speed.process import empty_cache, forget_peak, peak_megabytes
from slate_bench.speed.sizes import MORE_DATA, WORLDS, Grids, Size, chosen, enter, require_known
from slate_bench.tasks import TASKS
from slate_bench.terminal import say
from slate_bench.tracks import TRACKS
from slate_env import streams
from slate_env.envs.vector import SlateVectorEnv
from slate_env.numerics.arrays import Array

_SLATES, _INTERACTIONS = 100_000, 1000  # usually
_STEPS = 100  # of gradient descent, wherever a setting counts them
_OBSERVATIONS = 100_000
_MEASURES = "training, s", "acting on one, µs", "acting on 100,000, ms", "peak MB added"


def measure(seconds: float, only: Sequence[str] = (), device: str = "cpu") -> Grids:
    grids: Grids = {}
    sizes = WORLDS | MORE_DATA
    names = [name for name in AGENTS if name != "oracle"]
    require_known(only, [*sizes, *names])
    for name in chosen(names, only):
        tracks = ("offline", "online") if name == "planner" else AGENTS[name].tracks[:1]
        for track in tracks:
            row = name if len(tracks) == 1 else f"{name}, {track}"
            time_agent(name, track, Size(data=0.1), 0, device)  # loads its kernels
            for title in chosen(sizes, only):
                if TRACKS[track].sessions and sizes[title].n_users > 1:
                    continue  # a session's users have no ids
                say(f"{row}, {title}")
                figures = time_agent(name, track, sizes[title], seconds, device)
                enter(grids, row, title, dict(zip(_MEASURES, figures, strict=True)))
    return grids


def time_agent(name: str, track: str, size: Size, seconds: float, device: str) -> list[Any]:
    env_id = str(next(task.world for task in TASKS.values() if task.track == track))
    if env_id == "SlateSim-v0" and size.n_users > 1:
        env_id = "SlateSimPersonal-v0"
    from_logs = TRACKS[track].method == "fit"
    arguments: dict[str, Any] = size.of_world(size.n_users > 1)
    world, cls = slate_env.make_world(env_id, **arguments), agent_class(name)
    budget = round(size.data * (_SLATES if from_logs else _INTERACTIONS))
    logs = slate_env.collect_logs(world, budget) if from_logs else None
    seen = world.observe(world.start(streams.from_seed(0, _OBSERVATIONS)))
    problem = Problem.from_world(world, budget)
    before = forget_peak()
    with repeatable(0), empty_cache():
        start = time.perf_counter()
        try:
            agent = cls(problem, _short(cls), device=device)
        except TooLargeError:
            return [None] * len(_MEASURES)
        if logs:
            agent.fit(logs)
        else:
            agent.learn(SlateVectorEnv(lambda: world, agent.num_envs))
        agent.act(seen[:1])  # some put off their work until they are asked
        training = time.perf_counter() - start
        one = Case(lambda: agent.act(seen[:1]), 1).rate(seconds)
        many = _time_of_many(agent, seen, problem.has_sessions or name == "list-cvae")
    return [training, 1e6 / one, 1e3 * many, peak_megabytes() - before]


def _short(cls: type[Agent]) -> dict[str, int]:
    names = {field.name for field in dataclasses.fields(cls.Settings)}
    return dict.fromkeys(names & {"steps", "embedding_steps", "decoder_steps"}, _STEPS)


def _time_of_many(agent: Agent, seen: Array, one_by_one: bool) -> float:
    """In one call. If each gets its own slate and a hundredth takes 50 ms, it stands for all."""
    for count in (len(seen) // 100, len(seen))[not one_by_one :]:
        start = time.perf_counter()
        agent.act(seen[:count])
        if (elapsed := time.perf_counter() - start) > 0.05:
            break
    return elapsed * len(seen) / count
