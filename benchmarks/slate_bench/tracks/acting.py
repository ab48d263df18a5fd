"""What the tracks share on which agents learn by acting."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

import slate_agents
import slate_env
from slate_bench import evaluation
from slate_bench.tracks.track import TaskInstance, TaskSource, Track

if TYPE_CHECKING:
    from slate_agents import Agent


@dataclass(frozen=True)
class MeteredInstance(TaskInstance):
    meter: "evaluation.Meter"  # gives the agent environments, and counts its budget


class Acting(Track):
    method = "learn"
    unit = "interactions"

    def prepare(self, task: TaskSource, seed: int) -> TaskInstance:
        problem = task.make_problem(world := task.make_world(seed), task.budget)
        nothing = np.empty((0, world.slate_size), np.int64)
        logs = slate_env.Logs(nothing, nothing, n_items=world.n_items, n_users=world.n_users)
        return MeteredInstance(world, logs, problem, seed, evaluation.Meter(world, problem, seed))

    def train(self, agent: "Agent", instance: TaskInstance) -> None:
        assert isinstance(instance, MeteredInstance)
        if type(agent).learn is not slate_agents.Agent.learn:
            instance.meter.run(agent)
