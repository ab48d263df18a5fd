"""One run, start to end, in this process."""

import math
from contextlib import suppress

from threadpoolctl import threadpool_limits

from slate_agents import Agent
from slate_agents.baselines.random import Oracle
from slate_bench.evaluation import clock
from slate_bench.evaluation.curve import CurveRecorder
from slate_bench.evaluation.events import Listener, ignore
from slate_bench.evaluation.metered import BudgetSpent, Meter
from slate_bench.evaluation.one_step import Judge, judge_of
from slate_bench.evaluation.repeatable import repeatable
from slate_bench.execution.job import Job
from slate_bench.results.record import Run, Scores, digest
from slate_bench.tasks.instances import make_task
from slate_env import World, streams


def train_and_score(cls: type[Agent], job: Job, listener: Listener = ignore) -> Scores:
    run = job.run
    with threadpool_limits(1):
        task = make_task(job.task, run.seed)
        judge = judge_of(task.world, run.seed, run.definition.scored_slates, _world_key(run))
    meter = None
    if run.definition.track != "offline":
        meter = Meter(task.world, task.problem, run.seed)
    agent_seed = int(streams.for_purpose(run.seed, "agent")[0]) >> 32
    task.problem.action_space.seed(agent_seed)
    task.problem.observation_space.seed(agent_seed)

    with repeatable(agent_seed):
        best = judge.best() if cls is Oracle and isinstance(judge, Judge) else None
        start = clock.now()
        agent = cls(task.problem, run.settings, seed=agent_seed, device=run.device)
        agent.on_progress = curve = CurveRecorder(agent, judge, listener)
        if type(agent) is Oracle:
            agent.see(task.world, best)
        elif meter and cls.learn is not Agent.learn:
            with suppress(BudgetSpent):
                agent.learn(meter.envs(agent.num_envs))
        elif not meter:
            agent.fit(task.logs)
        train_seconds = clock.now() - start - curve.seconds + agent.borrowed_seconds
        verdict = judge.verdict(agent)
        references, regret = judge.references(verdict), None
        if meter and isinstance(judge, Judge) and (optimum := references.optimum) is not None:
            best_rewards = judge.best_rewards(meter.users(), optimum)
            regret = meter.curve(best_rewards, optimum - verdict.score)

    low, high = task.world.reward_range()
    return Scores(
        score=verdict.score,
        **references._asdict(),
        distinct_slates=verdict.distinct_slates,
        train_seconds=round(train_seconds, 4),
        seconds_per_slate=float(f"{verdict.seconds_per_slate:.3g}"),
        curve=curve.columns(),
        model_score=verdict.model_score,
        regret=regret,
        bounds=(_of_episode(low, task.world), _of_episode(high, task.world)),
    )


def _of_episode(bound: float, world: World) -> float | None:
    return bound * world.max_steps if math.isfinite(bound) else None


def _world_key(run: Run) -> str:
    """The same for runs on the same world. A seed changes a fitted one only where it is grown."""
    arguments = run.definition.arguments
    return digest([run.definition.env_id, arguments, arguments.keys() == {"model"} or run.seed])
