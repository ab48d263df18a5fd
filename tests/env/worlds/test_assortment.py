import itertools

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from slate_env import collect_logs, make_world
from slate_env.choices import fit_preferences
from slate_env.importing.offers import read_offers

AMOUNTS = st.sampled_from([0.0, 0.5, 1.0]) | st.floats(0.001, 5)


def world_of(**arguments):
    return make_world("SlateAssortment-v0", **arguments)


def revenue(items, v, r):
    return sum(v[i] * r[i] for i in items) / (1 + sum(v[i] for i in items))


@given(st.lists(st.tuples(AMOUNTS, AMOUNTS), min_size=1, max_size=8), st.integers(1, 9))
def test_the_best_set_equals_enumeration(pairs, k):
    v, r = zip(*pairs, strict=True)
    sets = (s for size in range(k + 1) for s in itertools.combinations(range(len(v)), size))
    best = world_of(preferences=v, prices=r, slate_size=k).optimum()
    assert best.exact
    assert best.rewards[0] == pytest.approx(max(revenue(items, v, r) for items in sets))
    assert best.rewards[0] == pytest.approx(revenue(set(best.slates[0]), v, r))


def test_purchases_follow_the_formula_one_at_most_and_pay_their_price():
    v, r = np.array([[0.2, 1.0, 0.5], [3.0, 0.1, 0.0]]), np.array([2.0, 3.0, 7.0])
    envs = gym.make_vec("SlateAssortment-v0", 100_000, preferences=v, prices=r, slate_size=3)
    users, _ = envs.reset(seed=0)
    _, rewards, _, _, info = envs.step(np.tile([1, 1, 0], (100_000, 1)))
    assert info["clicks"].sum(axis=1).max() == 1
    assert np.array_equal(rewards, info["clicks"] @ r[[1, 1, 0]])
    for user, (second, first, _) in enumerate(v):
        clicks, probs = info["clicks"][users == user], np.array([first, second, 1])
        counts = [*clicks.sum(axis=0)[[0, 2]], (~clicks.any(axis=1)).sum()]
        assert chisquare(counts, len(clicks) * probs / probs.sum()).pvalue > 0.001
        expected = np.array([[first, 0, second]]) / probs.sum()
        np.testing.assert_allclose(envs.world.click_probs([[1, 1, 0]], user), expected)


def test_random_prices_are_hidden_and_keep_their_mean():
    world = world_of(preferences=[9.0], prices=[4.0], price_spread=0.5, slate_size=1)
    logs = collect_logs(world, 50_000)
    paid = logs.rewards[logs.clicks[:, 0]]
    assert world.prices is None
    assert (paid.min(), paid.mean(), paid.max()) == pytest.approx((2, 4, 6), abs=0.02)
    assert world.expected_reward([[0]]) == pytest.approx(3.6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"prices": [1, -2]}, "price of item 1 .* got -2"),
        ({"preferences": [[1, 1], [-0.5, 1]]}, "preference of item 0 .* got -0.5"),
        ({"preferences": [1, np.nan]}, "preference of item 1 .* got nan"),
        (
            {"preferences": [1, 1], "prices": [1]},
            r"prices of shape \(2,\), got \(1, 2\) and \(1,\)",
        ),
        ({"preferences": [1, 1], "n_users": 3}, r"shape \(3, 2\)"),
        ({"prices": ["a"]}, "array of numbers"),
        ({"prices": []}, "n_items"),
        ({"price_spread": 2}, "price_spread"),
        ({"n_items": 10**6, "n_users": 10**6}, "n_users × n_items"),
    ],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        world_of(**arguments)


def test_the_fit_recovers_a_world_from_its_own_table(tmp_path):
    truth = world_of(preferences=[0.2, 1.0, 0.5, 2.0], slate_size=2)
    logs, lines = collect_logs(truth, 20_000), ["Case;Alt;Chosen"]
    for case, (slate, clicks) in enumerate(zip(logs.slates, logs.clicks, strict=True)):
        lines += [f"{case};00{item};{item in slate[clicks]}" for item in set(slate)]
    (tmp_path / "offers.csv").write_text("\n".join(lines))
    fit = fit_preferences(*read_offers(tmp_path / "offers.csv"))
    found = dict(zip(fit.item_ids, fit.values, strict=True))
    assert found == pytest.approx({"000": 0.2, "001": 1, "002": 0.5, "003": 2}, rel=0.07)


def test_the_fit_equals_the_closed_form_for_one_offer():
    fit = fit_preferences([list("abc")] * 6, ["a", "a", "a", "b", None, None])
    assert fit.values.tolist() == pytest.approx([1.5, 0.5, 0])
    assert fit.log_likelihood == pytest.approx(np.log(0.5**3 / 6 / 9))


def test_the_fit_converges_where_few_choices_tie_items_to_the_outside_option():
    offers = [["a", "b"]] * 20_000 + [["a", "car"]] * 5
    fit = fit_preferences(offers, ["a", "b"] * 10_000 + ["a"] * 4 + ["car"], outside="car")
    assert fit.values.tolist() == pytest.approx([4, 4], rel=1e-4)


@pytest.mark.parametrize(
    ("offers", "choices", "outside", "message"),
    [
        ("ab ab", "ac", None, r"choices\[1\] is 'c', which was not on offer"),
        ("ac ac abc", "cab", "c", "for 'b': it was never passed over"),
        ("ab ab abc", "abc", "c", "for 'a': it was never chosen over"),
        ("ab", "a", "C", "outside is 'C', which is not among the items"),
        ("ab", "a", None, "no customer chose the outside option.*outside="),
    ],
)
def test_choices_that_cannot_be_fitted_are_named(offers, choices, outside, message):
    with pytest.raises(ValueError, match=message):
        fit_preferences(map(list, offers.split()), choices, outside)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,a,1\n1,b,1", "row 3: case '1' also chose in row 2"),
        ("1,a,0\n#N/A,b,1", "row 3: case is '#N/A', and should be an id"),
    ],
)
def test_a_table_that_would_be_misread_is_refused(rows, message, tmp_path):
    (tmp_path / "offers.csv").write_text(f"case,alt,choice\n{rows}\n")
    with pytest.raises(ValueError, match=message):
        read_offers(tmp_path / "offers.csv")


def test_the_fit_matches_the_known_one_of_modecanada(real_data):
    fit = fit_preferences(*read_offers(real_data / "modecanada-choices.csv.gz"), outside="car")
    found = dict(zip(fit.item_ids, fit.values, strict=True))
    assert found == pytest.approx({"train": 0.2833, "bus": 0.0096, "air": 0.8806}, abs=1e-4)
    assert fit.log_likelihood == pytest.approx(-4032.57, abs=0.01)
