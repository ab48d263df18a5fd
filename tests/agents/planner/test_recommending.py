"""`recommend` keeps to what the logs show."""

import numpy as np
import pytest

from slate_agents import Problem
from slate_agents.planner.by_id import ById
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
    with pytest.raises(TypeError, match="one list for all users"):
        recommend(logs, exclude={0: [1]})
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


@pytest.mark.parametrize("sign", [1, -1])
def test_rows_that_were_sorted_by_their_clicks_are_no_trend(sign):
    logs = KnownUsers("position", 0).logs(3000)
    (plain,), (found,) = map(
        recommend, (logs, logs[np.argsort(sign * (logs.rewards > 0), kind="stable")])
    )
    assert found.estimate == pytest.approx(plain.estimate, rel=0.05)
    assert found.ci_high < 1.2 * plain.ci_high


@pytest.mark.parametrize("one_click", [True, False])
def test_features_speak_for_rare_and_unseen_items_under_any_click_model(one_click):
    rng = np.random.default_rng(0)
    features, slates = rng.normal(size=(2000, 4)), rng.integers(1500, size=(3000, 4))
    features[:1500] = features[:1500].clip(max=2)
    appeals = 1 / (1 + np.exp(2.5 - features[:, 0]))
    clicks = rng.random(slates.shape) < appeals[slates]
    clicks &= (clicks.cumsum(axis=1) == 1) | (not one_click)
    (found,) = recommend(Logs(slates, clicks, n_items=2000), item_features=features)
    assert features[found.slate, 0].min() > 1.9 and max(found.slate) >= 1500
    value = 1 - np.prod(1 - appeals[found.slate]) if one_click else appeals[found.slate].sum()
    assert found.ci_low <= value <= found.ci_high and found.better


def test_an_item_that_is_forced_out_of_its_place_gets_a_wide_interval():
    slates = np.tile(np.arange(8).reshape(2, 4), (2000, 1))
    appeals, attention = np.array([1, 1, 1, 1, 2, 3, 5, 9]) / 10, 0.5 ** np.arange(4)
    clicks = np.random.default_rng(0).random(slates.shape) < appeals[slates] * attention
    (found,) = recommend(Logs(slates, clicks), exclude=[0, 4])
    assert found.ci_low <= appeals[found.slate] @ attention <= found.ci_high
    assert not found.better


def test_one_long_visit_does_not_hide_the_items():
    users = KnownUsers("position", 0)
    (found,) = recommend(users.logs(3000).changed(visits=(np.arange(3000) - 2975).clip(0)))
    assert found.estimate == pytest.approx(users.value(np.array([found.slate]))[0], rel=0.2)


def test_only_a_large_lead_of_ubm_rules_out_neighbours_for_several_users():
    logs = KnownUsers("dcm", 0).logs(20_000).changed(users=np.arange(20_000) % 2, n_users=2)
    fit = ById(Problem(100, 5, 2, "ignore"), logs, 0)
    assert not fit.may_have_context()
    assert not fit.selection.is_behind("position", "ubm", share=0.1)
