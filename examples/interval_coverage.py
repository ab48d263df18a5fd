"""How often the interval of `recommend` holds its slate's true value.

python examples/interval_coverage.py [TASK] [WORLDS]
"""

import sys

import numpy as np

import slate_bench
from slate_agents.planner.recommending import recommend
from slate_env.numerics.ids import places_among

name, worlds = [*sys.argv[1:], *("sim-100-biased", "100")[len(sys.argv) - 1 :]]
rows = []
for seed in range(int(worlds)):
    task = slate_bench.make_task(name, seed)
    for user, (_, slate, *figures) in enumerate(recommend(task.logs, seed=seed)):
        if task.world.item_ids is not None:
            slate = places_among(np.array(slate), task.world.item_ids)
        rows.append([task.world.expected_reward([slate], user)[0], *figures])
truth, estimate, low, high = np.transpose(rows)
print(f"{len(rows)} slates, true value {truth.mean():.2f}, estimate {estimate.mean():.2f}")
covered = np.mean((low <= truth) & (truth <= high))
print(f"interval {low.mean():.2f} to {high.mean():.2f}, {covered:.0%} covered")
