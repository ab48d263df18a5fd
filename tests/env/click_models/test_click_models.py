import numpy as np
import pytest

from slate_env.click_models import multinomial_logit
from slate_env.click_models.cascade import to_cascade_probs
from slate_env.click_models.position_based import to_position_probs


def test_the_position_based_model_discounts_each_attraction():
    to_position_probs(probs := np.array([1.0, 3.0, 0.0]), 0.5)
    assert probs.tolist() == [0.5, 0.375, 0]


def test_a_cascade_reaches_an_item_only_past_those_above():
    to_cascade_probs(probs := np.array([1.0, 3.0, 1.0]), 0.5)
    assert probs.tolist() == [0.5, 0.25 * 0.75, 0.25 * 0.125 * 0.5]


def test_choice_probabilities_leave_the_outside_options_share():
    weights, prices = np.array([1.0, 0.0, 2.0]), np.array([4.0, 9.0, 1.0])
    assert multinomial_logit.to_choice_probs(probs := weights.copy(), 1.0) == 4
    assert probs.tolist() == [0.25, 0, 0.5]
    assert multinomial_logit.expected_revenue(weights, prices) == probs @ prices


def test_ragged_offers_are_normalised_one_by_one():
    weights, starts = np.array([1.0, 3.0, 2.0, 1.0, 1.0, 3.0]), np.array([0, 2, 3, 6])
    probs, totals = multinomial_logit.ragged_choice_probs(weights, starts)
    assert probs == pytest.approx([0.25, 0.75, 1, 0.2, 0.2, 0.6])
    assert totals.tolist() == [4, 2, 5]
