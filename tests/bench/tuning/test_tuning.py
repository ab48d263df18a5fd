import json
import math

import numpy as np
import optuna
import pytest
from hypothesis import given
from hypothesis import strategies as st
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from PIL import Image
from scipy import stats

from slate_bench.results.store import read_folder
from slate_bench.tuning.acquisition import PI_MARGIN, acquisition_values
from slate_bench.tuning.cube import Cube
from slate_bench.tuning.sampler import BayesSampler
from slate_bench.tuning.surrogate import KernelChain, slice_sweep

UNIT = {"x": FloatDistribution(0, 1)}


def study_of(points, sampler):
    """A study that has seen these (x, score, seconds)."""
    study = optuna.create_study(sampler=sampler, direction="maximize")
    for x, score, seconds in points:
        trial = {"params": {"x": x}, "distributions": UNIT, "user_attrs": {"seconds": seconds}}
        state = optuna.trial.TrialState.FAIL if score is None else optuna.trial.TrialState.COMPLETE
        study.add_trial(optuna.create_trial(value=score, state=state, **trial))
    return study


@given(st.floats(-4, 4), st.floats(0.5, 3))
def test_the_acquisition_functions_equal_their_definitions(mean, std):
    means, stds, best = np.array([[mean, 0.0]]), np.array([[std, 1.0]]), np.array([0.5, 0.5])
    beliefs = [stats.norm(mean, std), stats.norm()]
    improvement = np.mean([belief.expect(lambda y: y - 0.5, lb=0.5) for belief in beliefs])
    chance = np.mean([belief.sf(0.5 + PI_MARGIN) for belief in beliefs])
    assert np.exp(acquisition_values("ei", means, stds, best)) == pytest.approx(improvement)
    assert np.exp(acquisition_values("pi", means, stds, best)) == pytest.approx(chance)
    assert acquisition_values("ucb", means, stds, best) == pytest.approx((mean + 2 * std + 2) / 2)


def test_expected_improvement_still_orders_hopeless_points():
    logs = acquisition_values(
        "ei", -np.geomspace(1, 1e5, 50)[:, None], np.ones((50, 1)), np.zeros(1)
    )
    assert np.isfinite(logs).all() and (np.diff(logs) < 0).all()


def test_slice_sampling_draws_from_its_density():
    def log_density(point):  # an exponential, and a normal around it
        return -point[0] - (point[1] - point[0]) ** 2 / 2 if point[0] > 0 else -np.inf

    rng, draws = np.random.default_rng(0), [np.ones(2)]
    for _ in range(20_000):
        draws.append(slice_sweep(log_density, draws[-1], np.array([2.0, 2.0]), rng))
    x, y = np.array(draws[::20]).T
    assert stats.kstest(x, "expon").pvalue > 0.001
    assert stats.kstest(y - x, "norm").pvalue > 0.001


def test_the_chain_finds_the_noise_and_the_dimension_that_matters():
    rng = np.random.default_rng(0)
    x = rng.random((60, 2))
    models = KernelChain(rng).models(x, np.sin(8 * x[:, 0]) + rng.normal(0, 0.2, 60), 10)
    scales = np.array([model.kernel_.k1.k2.length_scale for model in models])
    assert len(np.unique(scales)) == 20
    assert np.median(scales[:, 1] / scales[:, 0]) > 5
    assert np.median([model.alpha for model in models]) == pytest.approx(0.04, rel=0.5)


@given(st.lists(st.floats(0, 1), min_size=4, max_size=4))
def test_every_point_of_the_cube_is_a_valid_setting(point):
    cube = Cube(
        {
            "rate": FloatDistribution(1e-4, 1, log=True),
            "width": IntDistribution(1, 512, log=True),
            "depth": IntDistribution(0, 6, step=2),
            "kind": CategoricalDistribution(["a", None, 3]),
        }
    )
    params = cube.params(np.array(point))
    assert params["rate"] == pytest.approx(10 ** (4 * point[0] - 4))
    assert params["width"] in range(1, 513) and params["depth"] in (0, 2, 4, 6)
    assert cube.features(np.array([cube.point(params)])) == pytest.approx(
        cube.features(np.array([point]))
    )


@pytest.mark.parametrize("acquisition", ["ei", "pi", "ucb"])
def test_each_acquisition_function_finds_a_mixed_minimum(acquisition):
    def bowl(trial):
        rate, kind = (
            trial.suggest_float("rate", 1e-4, 1, log=True),
            trial.suggest_categorical("kind", list("abc")),
        )
        return (math.log10(rate) + 3) ** 2 + (kind != "b")

    study = optuna.create_study(sampler=BayesSampler(acquisition, kernel_draws=4, seed=0))
    study.optimize(bowl, n_trials=16)
    assert study.best_value < 0.003  # 16 random trials get there 14% of the time


def test_per_second_prefers_the_cheap_one_of_two_equal_peaks():
    xs = np.linspace(0, 1, 9)
    for cheap_side in (0, 1):
        points = [(x, -((abs(x - 0.5) - 0.31) ** 2), 100 ** abs(x - cheap_side)) for x in xs]
        study = study_of(points, BayesSampler(per_second=True, seed=0))
        assert abs(study.ask(UNIT).params["x"] - cheap_side) < 0.3


def test_running_trials_push_the_next_ones_elsewhere():
    points = [(x, math.cos(30 * x), 1) for x in (0, 0.02, 0.04, 0.48, 0.5, 0.52, 0.96, 0.98, 1)]
    study = study_of(points, BayesSampler(seed=0))
    together = np.sort([study.ask(UNIT).params["x"] for _ in range(4)])
    alone = np.sort(
        [study_of(points, BayesSampler(seed=s)).ask(UNIT).params["x"] for s in range(4)]
    )
    assert np.diff(together).min() > 0.02 > np.diff(alone).min()


def test_settings_that_failed_are_avoided():
    points = [(x, x if x < 0.6 else None, 1) for x in np.linspace(0, 1, 11)]
    assert study_of(points, BayesSampler(seed=0)).ask(UNIT).params["x"] < 0.65


def test_a_study_with_two_objectives_is_refused():
    study = optuna.create_study(sampler=BayesSampler(), directions=["maximize", "minimize"])
    with pytest.raises(ValueError, match="one objective, and this study has 2"):
        study.ask(UNIT)


# It shows the table's slate to a share of users that peaks at level = 0.7, with no lapse.
TUNABLE = """
@dataclasses.dataclass(frozen=True)
class Settings:
    level: float = tunable(0, 0, 1)
    lapses: int = tunable(0, 0, 3)
    layers: tuple[int, ...] = tunable((1,), choices=((1,), (2, 2)))

def fit(self, logs):
    from slate_agents import agent_class
    while os.path.exists("hold") and len(list(pathlib.Path().rglob("seed-*.json"))) >= 7:
        time.sleep(0.02)
    self.table = agent_class("position-table")(self.problem)
    self.table.fit(logs)

def act(self, users):
    share = 2 * (self.settings.level - 0.7) ** 2 + self.settings.lapses
    lapse = self.rng.random((len(users), 1)) < share
    return np.where(lapse, self.rng.integers(100, size=(len(users), 10)), self.table.act(users))
"""


def test_tune_resumes_after_a_kill_and_run_takes_its_answer(desk):
    words = f"tune --task sim-100-scarce --agent {desk.agent(TUNABLE)} --seeds 2 --set lapses=0"
    desk.write("hold", "")
    with desk.start(f"{words} --jobs 2") as command:
        desk.wait_until(lambda: len(desk.stored()) >= 7)
        assert "another command is tuning" in desk.here(words, status=2).stderr
        command.kill()
        command.communicate()
    (desk.folder / "hold").unlink()
    kept = {path: path.stat().st_mtime_ns for path in desk.stored()}

    best = json.loads(desk(f"{words} --jobs 3 --trials 12").stdout)
    assert (best["trials"], best["settings"]["lapses"]) == (12, 0)
    assert best["settings"]["level"] == pytest.approx(0.7, abs=0.05)
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    assert len(desk.stored()) <= 24
    assert {path.name for path in desk.stored()} == {"seed-1000.json", "seed-1001.json"}
    (folder,) = desk.folder.glob("results/tuning/sim-100-scarce/Mine-*")
    with Image.open(folder / "progress.png") as plot:
        assert (0, 0x72, 0xB2) in {colour for _, colour in plot.convert("RGB").getcolors(10**5)}

    desk.run(f"--settings {folder / 'best.json'} --seeds 1")
    assert [result.run.settings for result in read_folder(desk.folder)] == [best["settings"]]


def test_failed_trials_are_tried_again_when_tune_resumes(desk):
    spec = desk.agent(
        TUNABLE.replace("    from slate", "    assert os.path.exists('mended')\n    from slate")
    )
    words = f"tune --task sim-100-scarce --agent {spec} --seeds 1 --trials 2"
    assert "2 of 2 trials failed" in desk.here(words, status=1).stderr
    desk.write("mended", "")
    assert json.loads(desk.here(words).stdout)["trials"] == 2
