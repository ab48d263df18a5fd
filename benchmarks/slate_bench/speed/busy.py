"""An agent whose training time is known, so that the rest of a run's time is the harness's."""

import time

import numpy as np
from numpy.typing import ArrayLike

from slate_agents import Agent
from slate_env import Logs
from slate_env.numerics.arrays import Ids


class Busy(Agent):
    def fit(self, logs: Logs) -> None:
        end = time.process_time() + 5
        while time.process_time() < end:
            sum(range(10_000))

    def act(self, observations: ArrayLike) -> Ids:
        return np.zeros((np.size(observations), self.problem.slate_size), np.int64)
