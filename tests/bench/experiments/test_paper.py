import json

import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image

from slate_bench.commands.figures import Figures
from slate_bench.experiments import curves, latent, regret, variety
from slate_bench.reporting.leaderboard import build
from slate_bench.results.record import Result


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


def test_the_slopes_of_a_power_law_are_its_exponents(made_up):
    times, results = np.geomspace(1, 200_000, 30), []
    for n in regret.SIZES:
        (made,) = made_up(
            "rule", [1.0], "assortment", definition=regret.assortment_of(n).definition
        )
        curve = {"interactions": times.tolist(), "regret": (n**0.7 * times**0.4).tolist()}
        results.append(Result(made.run, replace(made.scores, regret=curve)))
    found = regret.slopes(build(results))["rule"]
    assert (found["slope_in_time"], found["slope_in_size"]) == pytest.approx((0.4, 0.7))
    by_time, by_size = regret.against_the_bound(build(results)).axes
    for axes in (by_time, by_size):
        x, y = np.log(axes.lines[-1].get_data())
        assert np.polyfit(x, y, 1)[0] == pytest.approx(0.5)


def test_one_command_draws_the_regret_figures(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(regret, "SIZES", (25, 100))
    assert Figures(regret=True, seeds=1, changes=["num_envs=200"], out=tmp_path, jobs=1)() == 0
    rules = json.loads(capsys.readouterr().out)
    assert max(rules, key=lambda rule: rules[rule]["regret_by_size"]["100"]).count("48") == 1
    for name in ("regret", "assortment-bound"):
        with Image.open(tmp_path / f"figures/{name}.png") as picture:
            assert picture.entropy() > 1
