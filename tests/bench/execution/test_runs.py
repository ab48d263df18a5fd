"""What one run measures and records."""

import json
import random
import subprocess
import sys

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import slate_bench
from slate_agents import Agent, agent_class
from slate_bench.commands.speed import Speed
from slate_bench.evaluation.one_step import OneStepEvaluator
from slate_bench.speed import peers, scale, sizes
from slate_bench.tasks.task import Task
from slate_env import make_world
from slate_env.training import paper
from slate_env.worlds.response import ResponseWorld

SHORT = {"steps": 30, "embedding_steps": 30}


def test_the_metrics_equal_a_plain_count():
    task = slate_bench.make_task(Task("SlateSimPersonal-v0", 300), 0)
    agent = agent_class("random")(task.problem)
    agent.fit(task.logs)
    agent.response_model = paper.fit_paper_model(task.logs, steps=5)
    evaluator, shown, act = OneStepEvaluator(task.world, 0, 25_000), [], agent.act
    agent.act = lambda users: shown.append(act(users)) or shown[-1]
    metrics, slates = evaluator.evaluate(agent), np.concatenate(shown)
    assert metrics.distinct_slates == len(set(map(tuple, slates))) == 300
    for world, score in [
        (task.world, metrics.score),
        (ResponseWorld(agent.response_model), metrics.model_score),
    ]:
        assert score == pytest.approx(
            world.expected_reward(slates, evaluator.users).mean(), rel=1e-5
        )


def test_the_oracle_scores_the_optimum_and_random_the_uniform_mean():
    assert slate_bench.evaluate("oracle", "personal", seeds=1).mean == 10
    assert abs(slate_bench.evaluate("random", "sim-100", seeds=1).normalised) < 0.005


def test_a_learning_curve_changes_nothing():
    class Drawing(Agent):
        def fit(self, logs):
            for step in range(1, 1001):
                self.slate = self.rng.integers(90, size=10) + random.randrange(10)
                self.report(step)

        def report(self, step):
            pass

        def act(self, observations):
            random.random()
            return self.rng.permuted(np.tile(self.slate, (len(observations), 1)), axis=1)

    class Reporting(Drawing):
        def report(self, step):
            self.progress(step, 1000, loss=1 / step if step > 1 else np.nan)

    quiet, loud = (slate_bench.evaluate(cls, "sim-100-scarce", 1) for cls in (Drawing, Reporting))
    curve = loud.by_seed[0].curve
    assert quiet.mean == loud.mean
    assert (curve["step"][0], curve["step"][-1], curve["loss"][:2]) == (1, 1000, [None, 0.5])
    assert 10 < len(curve["score"]) <= 21
    assert curve["score"][-1] == pytest.approx(loud.mean, abs=0.2)


def test_embeddings_are_fitted_once_and_every_agent_pays_for_them(monkeypatch, tmp_path):
    monkeypatch.setenv("SLATE_ENV_CACHE", str(tmp_path))
    fits, fit = [], paper.fit_paper_model

    def costly(*arguments, **options):
        fits.append(model := fit(*arguments, **options))
        return type(model)(model.weights, seconds=1000.0)

    monkeypatch.setattr(paper, "fit_paper_model", costly)
    names = ["list-cvae", "greedy-mlp", "list-cvae"]
    first, other, again = (slate_bench.evaluate(n, "sim-100-scarce", 1, SHORT) for n in names)
    assert len(fits) == 1
    assert first.scores == again.scores
    assert all(row.average("train_seconds") > 1000 for row in (first, other, again))


def test_tensorboard_gets_the_true_score_and_the_losses(desk):
    desk.run("--agent list-cvae --seeds 1 --set steps=30 --set embedding_steps=30")
    scores = json.loads(desk.stored()[0].read_text())["scores"]
    (folder,) = desk.folder.glob("results/tensorboard/sim-100-scarce/list-cvae*/0")
    events = EventAccumulator(str(folder)).Reload()
    for name in ("score", "model_score", "loss", "kl", "reconstruction"):
        assert [event.step for event in events.Scalars(name)] == scores["curve"]["step"]
        assert [e.value for e in events.Scalars(name)] == pytest.approx(
            scores["curve"][name], rel=1e-3
        )
    assert slate_bench.evaluate("list-cvae", "sim-100-scarce", 1, SHORT).mean == scores["score"]


def test_a_tasks_seed_is_the_world_seed():
    task, world = (
        slate_bench.make_task("sim-100-scarce", 3),
        make_world("SlateSim-v0", world_seed=3),
    )
    assert np.array_equal(task.world.attractiveness, world.attractiveness)
    assert (len(task.logs), task.problem.budget) == (10_000, 10_000)


def test_listing_loads_no_heavy_library():
    program = (
        "import sys; from slate_bench.__main__ import main; sys.argv[1:] = ['list']; main()\n"
        "print({'torch', 'numba', 'scipy', 'polars', 'matplotlib'} & set(sys.modules))"
    )
    listing = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert "sim-100-scarce" in listing and listing.endswith("set()\n")


def test_speed_states_each_rate_against_the_peer(desk):
    figures = json.loads(desk("speed --seconds 0.001 --format json").stdout)
    peer = figures["rates"]["SARDINE SlateTopK-Bored-v0"]
    assert figures["times_sardine"] == {
        name: rate / peer for name, rate in figures["rates"].items()
    }
    assert [start["torch"] for start in figures["starts"].values()] == [False, False]
    assert "SlateSim-v0: step of 4,096" in peers.table(figures)


def test_speed_at_scale_agrees_with_faiss(desk):
    figures = json.loads(desk("speed scale --share 0.02 --format json").stdout)
    assert figures["retrieval"]["faiss IndexFlatIP"]["agree"] == 1
    assert "import-sessions, 660,000" in scale.table(figures)


@pytest.mark.parametrize(
    ("part", "only", "measure", "rows"),
    [
        ("environments", ["Vec", "batch 17"], "µs a slate", 3),
        ("agents", ["position-t", "n = 7"], "training, s", 2),
        ("commands", ["similar", "k = 3"], "seconds", 1),
    ],
)
def test_speed_times_what_is_asked_for(part, only, measure, rows, capsys):
    assert Speed(part, only, seconds=0.001, format="json")() == 0
    grids = json.loads(capsys.readouterr().out)
    assert len(grids[measure]) == rows
    assert all(row.keys() <= set(only) and min(row.values()) > 0 for row in grids[measure].values())
    assert measure in sizes.table(grids)
