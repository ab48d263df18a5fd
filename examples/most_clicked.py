"""A complete entry: slate-bench run --agent examples/most_clicked.py:MostClicked"""

import numpy as np

from slate_agents import Agent


class MostClicked(Agent):
    def fit(self, logs):
        clicks = np.bincount(logs.slates[logs.clicks], minlength=self.problem.n_items)
        self.slate = np.argsort(-clicks)[: self.problem.slate_size]

    def act(self, observations):
        return np.tile(self.slate, (len(observations), 1))
