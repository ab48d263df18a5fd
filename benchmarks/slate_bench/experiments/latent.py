"""Figure 3: a two-dimensional latent space under a fixed prior, as training goes on."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from slate_agents.generative.list_cvae import ListCVAE
from slate_bench.api import make_task
from slate_bench.evaluation.repeatable import repeatable
from slate_env.numerics.arrays import Floats

BETAS = (0.1, 1.0)  # the first keeps the latent in use
_SHARES = (0.025, 0.25, 1.0)  # of training
_AXIS = np.linspace(-3, 3, 121)
_GRID = np.stack(np.meshgrid(_AXIS, _AXIS), axis=2)
_RADIUS = np.linalg.norm(_GRID, axis=2)


class Map(NamedTuple):
    """The expected clicks of the slate that each point of the latent space decodes to."""

    beta: float
    step: int
    clicks: Floats

    def summary(self) -> dict[str, float]:
        centre, edge = self.clicks[_RADIUS < 1], self.clicks[(_RADIUS > 2) & (_RADIUS <= 3)]
        return {"beta": self.beta, "step": self.step, "centre": centre.mean(), "edge": edge.mean()}


def latent_maps(task_name: str, beta: float, settings: Mapping[str, Any], device: str) -> list[Map]:
    task, maps = make_task(task_name), []
    world: Any = task.world
    fixed = {"latent": 2, "prior": "fixed", "beta": beta}
    agent = ListCVAE(task.problem, {**settings, **fixed}, device=device)
    z = agent.tensor(_GRID.reshape(-1, 2), torch.float32)

    def look(step: int, steps: int, _: object) -> None:
        if step in (max(round(share * steps), 1) for share in _SHARES):
            with torch.no_grad():
                slates = agent.generate(z, z.new_zeros(len(z), dtype=torch.int64))
            maps.append(Map(beta, step, world.expected_reward(slates, 0).reshape(_RADIUS.shape)))

    agent.on_progress = look
    with repeatable(0):
        agent.fit(task.logs)
    return maps


def latent_space(rows: list[list[Map]]) -> Figure:
    figure = Figure(figsize=(10, 3.1 * len(rows)), layout="constrained")
    grid = figure.subplots(len(rows), len(rows[0]), sharex=True, sharey=True, squeeze=False)
    for axes, found in zip(grid.flat, (found for row in rows for found in row), strict=True):
        image = axes.imshow(found.clicks, origin="lower", extent=(-3, 3, -3, 3), vmin=0, vmax=10)
        axes.add_patch(Circle((0, 0), 1, fill=False, color="white", linewidth=0.8))
        axes.set_title(f"β = {found.beta:g}, step {found.step:,}")
    figure.colorbar(image, ax=grid, label="expected clicks", shrink=0.8)
    return figure
