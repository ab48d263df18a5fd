import json

import numpy as np
import pytest
from PIL import Image

from slate_bench.paper import curves, latent, variety
from slate_bench.reporting.leaderboard import build


def test_each_panel_shows_its_own_judge(made_up):
    curve = {"step": [1, 10], "score": [2, 5], "model_score": [3, 8]}
    results = made_up("$\\bad$", [5], curve=curve) + made_up("table", [7])
    figure = curves.learning_curves(build(results))
    drawn = [[list(line.get_ydata()) for line in axes.lines] for axes in figure.axes]
    assert drawn == [[[7, 7], [2, 5]], [[3, 8]]]
    figure.draw_without_rendering()  # a name is not read as a formula


def test_a_maps_centre_and_edge_are_rings_of_the_latent_space():
    x, y = np.meshgrid(*[np.linspace(-3, 3, 121)] * 2)
    summary = latent.Map(1.0, 1, x * x + y * y).summary()
    assert (summary["centre"], summary["edge"]) == pytest.approx((1 / 2, 13 / 2), rel=0.02)


def test_one_command_draws_the_figures(desk):
    numbers = json.loads(desk("figures --seeds 1 --set steps=20 --set embedding_steps=5").stdout)
    assert [point["beta"] for point in numbers["variety"]] == list(variety.BETAS)
    assert numbers["variety"][0]["kl"] > numbers["variety"][-1]["kl"]
    assert [found["step"] for found in numbers["latent_space"]] == [1, 10, 40] * 2
    for name in ("learning-curves", "variety", "latent-space"):
        with Image.open(desk.folder / f"results/figures/{name}.png") as picture:
            assert picture.entropy() > 1
