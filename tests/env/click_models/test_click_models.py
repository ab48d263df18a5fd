"""Each click model against its story, told as a plain recursion over all responses."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import approx_fprime
from scipy.special import expit

from slate_env.click_models.registry import CLICK_MODELS

pytestmark = pytest.mark.parametrize("name", CLICK_MODELS)


def case(name, seed, k=4):
    rng, cls = np.random.default_rng(seed), CLICK_MODELS[name]
    parameters = rng.normal(size=len(cls.prior(np.zeros((1, k), bool))[0]))
    if name == "choice":
        parameters[-1] = seed % 2
    shown = rng.random(k) < 0.8
    shown[rng.integers(k)] = True
    return cls(parameters), rng.normal(size=k), shown, rng.normal(size=k)


def probability(model, scores, shown, satisfaction, clicks):
    name, theta, k = model.name, model.parameters, len(scores)
    alpha = expit(scores + theta if name == "independent" else scores) * shown
    if name == "choice":
        weights = np.append(np.exp(scores + theta[:-1]) * shown, theta[-1])
        return weights[[*clicks, True].index(True)] / weights.sum() * (sum(clicks) < 2)
    if name in ("independent", "position", "ubm"):
        total, last = 1, 0
        for j, click in enumerate(clicks):
            logit = (
                np.inf
                if name == "independent"
                else theta[j if name == "position" else j * (j + 1) // 2 + last]
            )
            count = sum(clicks[:j])
            logit += theta[-4:][min(count - 2, 3)] if name == "ubm" and count > 1 else 0
            p = expit(logit) * alpha[j]
            total, last = total * (p if click else 1 - p), j + 1 if click else last
        return total

    def reading_from(j):
        if j == k:
            return 1
        if name == "dbn":
            onward = expit(theta[0]) * (1 - clicks[j] * expit(theta[1] + satisfaction[j]))
        else:
            onward = 1 if not clicks[j] else expit(theta[j]) if name == "dcm" else 0
        rest = onward * reading_from(j + 1) + (1 - onward) * (not any(clicks[j + 1 :]))
        return (alpha[j] if clicks[j] else 1 - alpha[j]) * rest

    return reading_from(0)


def enumerated(model, *slate):
    responses = list(itertools.product([False, True], repeat=len(slate[0])))
    return np.array(responses), np.array([probability(model, *slate, r) for r in responses])


def copies(count, *arrays):
    return [np.tile(array, (count, 1)) for array in arrays]


@given(seed=st.integers(0, 1000), k=st.integers(1, 7))
def test_marginals_and_likelihoods_equal_enumeration(name, seed, k):
    model, *slate = case(name, seed, k)
    responses, probs = enumerated(model, *slate)
    scores, shown, satisfaction = copies(len(probs), *slate)
    assert probs.sum() == pytest.approx(1)
    np.testing.assert_allclose(model.marginals(scores, shown, satisfaction)[0], probs @ responses)
    found = np.exp(model.log_likelihood(scores, responses, shown, satisfaction))
    np.testing.assert_allclose(found, probs, atol=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_draws_follow_the_enumeration(name, seed):
    model, *slate = case(name, seed)
    scores, shown, satisfaction = copies(50_000, *slate)
    uniforms = np.random.default_rng(seed).random(scores.shape)
    counts = np.bincount(model.draw(scores, uniforms, shown, satisfaction) @ [8, 4, 2, 1], None, 16)
    probs = enumerated(model, *slate)[1]
    assert not counts[probs == 0].any()
    assert stats.chisquare(counts[probs > 0], 50_000 * probs[probs > 0]).pvalue > 0.001


@given(seed=st.integers(0, 1000))
def test_gradients_equal_finite_differences(name, seed):
    model, scores, shown, satisfaction = case(name, seed)
    responses, probs = enumerated(model, scores, shown, satisfaction)
    clicks = np.random.default_rng(seed).choice(responses, p=probs)

    def log_likelihood(x):
        theta = np.append(x[8:-1], model.parameters[-1]) if name == "choice" else x[8:]
        return np.log(probability(type(model)(theta), x[:4], shown, x[4:8], list(clicks)))

    found = model.derivatives(scores[None], clicks[None], shown[None], satisfaction[None])
    by_satisfaction = found.satisfaction_gradient[0] if name == "dbn" else np.zeros(4)
    expected = approx_fprime(np.r_[scores, satisfaction, model.parameters], log_likelihood)
    ours = np.r_[found.gradient[0], by_satisfaction, found.parameter_gradient]
    np.testing.assert_allclose(ours, expected, atol=1e-5)
