"""`recommend` against the truth, on a small seeded part of the study."""

import json

import numpy as np
import pytest

from slate_bench.experiments.known_users import KINDS, KnownUsers
from slate_bench.experiments.recommend_study import summary, trial


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "trend"])
def test_known_users_click_as_often_as_their_values_say(kind):
    users = KnownUsers(kind, 0)
    logs = users.logs(8000)
    errors = logs.rewards - users.value(logs.slates)
    assert abs(errors.mean()) <= 3.5 * errors.std() / len(logs) ** 0.5 + 1e-12


def test_intervals_cover_and_slates_keep_up_with_the_most_clicked_items():
    trials = [trial(kind, confounded, 2000, 0) for kind in KINDS for confounded in (False, True)]
    found = summary(trials)
    assert found["coverage"] >= 0.9
    assert found["wrongly_better"] <= 0.05
    assert found["over_most_clicked"] > 0


@pytest.mark.parametrize("kind", ["choice", "cascade", "dcm", "dbn", "ubm", "independent"])
def test_the_true_click_model_is_chosen_and_its_best_slate_found(kind):
    found = trial(kind, False, 20_000, 0)
    assert found.click_model == kind
    assert found.ci_low <= found.value <= found.ci_high < 1.4 * found.value
    assert found.value > 0.97 * found.optimum
    assert found.better


def test_the_study_is_one_command(desk):
    done = desk("study --kind always-one --slates 1000 --worlds 2 --jobs 1 --format json")
    rows = json.loads(done.stdout)
    assert [(row["confounded"], row["click_models"]) for row in rows] == [
        (False, {"choice": 2}),
        (True, {"choice": 2}),
    ]
    assert np.all([row["coverage"] == 1 and not row["better"] for row in rows])
