"""`recommend` keeps to what the logs show."""

import numpy as np
import pytest

from slate_agents.planner.recommending import recommend
from slate_bench.experiments.known_users import KnownUsers
from slate_env import Logs, collect_logs, make_world
from slate_env.importing.slates import import_slates


@pytest.mark.parametrize("k", [1, 3])
def test_rare_clicks_give_estimates_near_the_base_rate(k):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        (found,) = recommend(
            Logs(np.argsort(rng.random((10_000, 34)))[:, :k], rng.random((10_000, k)) < 0.005)
        )
        assert found.as_logged <= found.estimate < 2 * 0.005 * k
        assert found.ci_low <= 0.005 * k <= found.ci_high


def test_items_stay_at_the_positions_where_a_ranker_kept_them():
    rng = np.random.default_rng(0)  # three documents take turns at the top, and are clicked there
    slates = np.c_[rng.integers(3, size=3000), 3 + np.argsort(rng.random((3000, 6)))[:, :2]]
    (found,) = recommend(Logs(slates, rng.random(slates.shape) < np.where(slates < 3, 0.7, 0.1)))
    assert [item < 3 for item in found.slate] == [True, False, False]
    assert found.ci_low <= 0.9 <= found.ci_high < 1.15
    assert not found.better


def test_a_query_with_one_page_is_no_proven_gain():
    rng = np.random.default_rng(0)
    slates = np.argsort(rng.random((2000, 40)))[:, :4]
    logs = Logs(slates, rng.random(slates.shape) < 0.2, users=np.arange(2000))
    found = recommend(logs)
    assert [own.as_logged for own in found] == logs.rewards.tolist()
    assert np.mean([own.better for own in found]) < 0.01


@pytest.mark.parametrize("times", ["given", "shuffled rows", "none"])
def test_with_a_trend_the_estimate_is_for_the_end_of_the_logs(times):
    users = KnownUsers("trend", 0)
    logs = users.logs(20_000)
    if times == "shuffled rows":
        logs = logs[np.random.default_rng(0).permutation(len(logs))]
    (found,) = recommend(Logs(logs.slates, logs.clicks) if times == "none" else logs)
    (value,) = users.value(np.array([found.slate]))
    assert found.estimate == pytest.approx(value, rel=0.3)
    assert found.ci_low <= value <= found.ci_high
    assert (found.ci_high > 2.5 * value) == (times == "none")  # the first row may be the latest


@pytest.fixture(scope="module", params=["by id", "with neighbours"])
def logs(request):
    if request.param == "by id":
        return KnownUsers("cascade", 0).logs(3000)
    return collect_logs(make_world("SlateSim-v0", n_items=12, slate_size=5, repeats="ignore"), 6000)


def test_exclusions_and_given_items_are_kept_to(logs):
    (best,) = recommend(logs)
    (without,) = recommend(logs, exclude=best.slate[:2])
    assert not set(without.slate) & set(best.slate[:2])
    assert len(set(without.slate)) == 5
    for among in (range(6), {0: range(6)}):
        assert set(recommend(logs, among=among, exclude=[3])[0].slate) == {0, 1, 2, 4, 5}


def test_unknown_ids_and_too_few_items_are_refused(logs):
    with pytest.raises(ValueError, match="no item 'x'"):
        recommend(logs, exclude=["x"])
    with pytest.raises(ValueError, match=r"only 3 .*slates of 5"):
        recommend(logs, among=[1, 2, 3])


def test_yandex_queries_get_no_stack_of_documents_from_the_top(real_data):
    logs = import_slates(real_data / "yandex-search-slates.csv.gz")[0]
    user = logs.user_ids.tolist().index("9941_0")
    found = recommend(logs)[user]
    assert found.estimate < 1.7 and not found.better
    shown = logs.item_ids[logs.slates[logs.users == user]]
    for item in found.slate[1:]:
        assert (shown[:, 1:] == item).any() or (shown[:, 0] == item).sum() < 4
