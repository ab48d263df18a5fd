"""One run, start to end, in this process."""

import math

from msgspec.structs import replace

from slate_agents import Agent
from slate_agents.baselines.oracle import Oracle
from slate_bench.errors import AgentError
from slate_bench.evaluation import clock
from slate_bench.evaluation.curve import CurveRecorder
from slate_bench.evaluation.events import Listener, ignore
from slate_bench.evaluation.repeatable import repeatable
from slate_bench.execution.job import Job
from slate_bench.results.definition import digest
from slate_bench.results.record import Run, Scores
from slate_env import streams


def train_and_score(cls: type[Agent], job: Job, listener: Listener = ignore) -> Scores:
    run = job.run
    agent_seed = int(streams.for_purpose(run.seed, "agent")[0]) >> 32
    with job.task.loaded() as task:
        track = task.on_track()
        with repeatable(run.seed % 2**32):
            instance = track.prepare(task, run.seed)
            evaluator = track.evaluator(
                instance.world, run.seed, task.scored_slates, _world_key(run)
            )
        instance.problem.action_space.seed(agent_seed)
        instance.problem.observation_space.seed(agent_seed)

        with repeatable(agent_seed):
            start = clock.now()
            agent = cls(instance.problem, run.settings, seed=agent_seed, device=run.device)
            agent.on_progress = curve = CurveRecorder(agent, evaluator, listener)
            if type(agent) is Oracle:  # which alone sees the world
                evaluator.reveal(agent)
            else:
                track.train(agent, instance)
            seconds = clock.now() - start - curve.seconds + agent.borrowed_seconds
            scores = track.score(agent, instance, evaluator)
    for name, value in {
        "score": scores.objective,
        "uniform": scores.uniform,
        **scores.measures,
    }.items():
        if not math.isfinite(value):
            raise AgentError(f"its {name} is {value}, and must be a finite number")
    return replace(scores, train_seconds=round(seconds, 4), curve=curve.columns())


def _world_key(run: Run) -> str | None:
    """The same for runs on the same world. A seed changes a fitted one only where it is grown.

    A user's world has none, as it may read a file that changes.
    """
    task = run.definition
    seed = task.arguments.keys() == {"model"} or run.seed
    return None if task.code else digest([task.world, task.arguments, task.scored_slates, seed])
