"""A slate's expected clicks and their interval, calibrated on logs that did not choose it."""

import numpy as np

from slate_agents.planner.counts import clickable, thin_duplicates
from slate_agents.planner.expectation_propagation import NO_TERM
from slate_agents.planner.posterior import Posterior, probit_scale
from slate_agents.problem import Problem
from slate_env.logs.logs import Logs
from slate_env.logs.visits import clearly_positive, visits_of
from slate_env.numerics.arrays import Array, Floats, Ids
from slate_env.numerics.counting import renumber
from slate_env.response.context import sigmoid
from slate_env.response.table import position_logits

_DRAWS = 2000
_VARIANCE_INFLATION = 3.0  # a factorised posterior understates the variances
_MAX_IMPRESSIONS = 300_000
_BLOCK = 256  # users at a time
_NETWORK = -3  # its index among the components


def estimate(
    problem: Problem, posterior: Posterior, held_out: Logs, slates: Ids, rng: np.random.Generator
) -> Floats:
    """(n_users, 3): the median clicks of (n_users, k) slates, and the ends of a 95% interval.

    They are Monte Carlo quantiles over the calibration's weights and the terms' posterior.
    """
    logs = thin_duplicates(held_out, rng)[: _MAX_IMPRESSIONS // problem.slate_size]
    calibration = _Calibration(problem, posterior, logs)
    weights = rng.multivariate_normal(calibration.weights, calibration.covariance, _DRAWS).T
    # The network has no posterior, so its error is assumed to be as large as its effect.
    network_errors = calibration.network_std * rng.standard_normal(_DRAWS)
    discounts = rng.random(_DRAWS)
    found, errors = np.empty((len(slates), 3)), np.empty((0, _DRAWS))
    for users in np.array_split(np.arange(len(slates)), len(slates) // _BLOCK + 1):
        components, variances = _components(posterior, slates[users], users)
        is_clickable = clickable(problem, slates[users], users)
        for row, slots in enumerate(posterior.slots(slates[users], users)):
            logits = calibration.offsets[:, None] + (components[row] - calibration.means) @ weights
            excess = np.maximum(logits.mean(axis=0) - calibration.extrapolation_limit, 0)
            logits -= discounts * excess
            loadings = _loadings(posterior, slots)
            if len(errors) < (count := loadings.shape[1]):
                errors = rng.standard_normal((2 * count, _DRAWS))
            inflated = _VARIANCE_INFLATION * variances[row, :, None]
            # Undo the probit shrinkage, which averaging over the sampled errors applies again.
            logits = (logits / probit_scale(inflated)).clip(logits - inflated / 2, None)
            probs = sigmoid(logits + loadings @ errors[:count] + network_errors)
            values = is_clickable[row] @ probs
            found[users[row]] = np.quantile(values, [0.5, 0.025, 0.975])
    return np.minimum(found, calibration.ceiling)


class _Calibration:
    """Recalibration on held-out logs, which removes the winner's curse of the search.

    Each component of the logit gets a weight, by logistic regression under a standard normal prior.

    Attributes:
        means: (k, components), over the held-out slates.
        offsets: (k,) logits of the held-out click rates.
        extrapolation_limit: The mean logit above which a predicted gain may not be real.
        ceiling: The most clicks that a slate can be credited with.
    """

    def __init__(self, problem: Problem, posterior: Posterior, logs: Logs) -> None:
        components, _ = _components(posterior, logs.slates, logs.users)
        is_clickable = clickable(problem, logs.slates, logs.users)
        self.means = components.mean(axis=0, dtype=float)
        self.offsets = position_logits(logs.clicks)
        self.means[:, -1] = 0  # so that the constant stays
        x, identity = components - self.means, np.eye(components.shape[2])
        flat, self.weights = x.reshape(-1, len(identity)), np.zeros(len(identity))
        for _ in range(12):  # Newton steps
            probs = sigmoid(logits := self.offsets + x @ self.weights) * is_clickable
            errors = logs.clicks * is_clickable - probs
            hessian = flat.T * (probs * (1 - probs)).ravel() @ flat + identity
            inverse_hessian = np.linalg.inv(hessian)
            self.weights += inverse_hessian @ (errors.ravel() @ flat - self.weights)

        # A cluster-robust (sandwich) covariance, as errors are correlated within a visit.
        visits, gradients = renumber(visits_of(logs), 2**63 - 1)[1], (x * errors[..., None]).sum(1)
        by_visit = np.array([np.bincount(visits, column) for column in gradients.T])
        influences = inverse_hessian @ by_visit
        self.covariance = (inverse_hessian + inverse_hessian.T) / 2 + influences @ influences.T
        self.network_std = float(x[..., _NETWORK].std() * self.weights[_NETWORK])

        # Correlated residuals within a slate show that the model is misspecified. Above the 99th
        # percentile of held-out predictions it is then extrapolating, so the interval also covers
        # the case that none of that gain is real.
        cross_products = errors.sum(axis=1) ** 2 - (errors**2).sum(axis=1)
        self.extrapolation_limit, self.ceiling = np.inf, float(logs.slate_size)
        if any(clearly_positive(sign * cross_products, logs, margin=4) for sign in (1, -1)):
            self.extrapolation_limit = float(np.quantile(logits.mean(axis=1), 0.99))
            if cross_products.sum() < 0:  # clicks compete, so cap them at the most observed
                self.ceiling = float(logs.clicks.sum(axis=1).max())


def _components(posterior: Posterior, slates: Ids, users: Ids) -> tuple[Array, Array]:
    """(B, k, components) of the predictive logits, and the logits' (B, k) variances.

    The components are the prior mean, each family's terms, the network's output, the slate's mean
    logit (since effects at different positions may not add up), and a constant.
    """
    components = np.zeros((len(posterior.terms), *slates.shape), np.float32)
    for component, (name, terms) in zip(components, posterior.terms.items(), strict=True):
        terms.add_to(component, slates, users, posterior.state[posterior.spans[name], 0])
    components = np.array(
        [posterior.prior_mean(slates), *components, posterior.network_logits(slates, users)]
    )
    components *= probit_scale(variances := posterior.moments(slates, users)[1])
    slate_mean = np.broadcast_to(components.sum(axis=0).mean(axis=1, keepdims=True), slates.shape)
    return np.stack([*components, slate_mean, np.ones_like(slate_mean)], axis=2), variances


def _loadings(posterior: Posterior, slots: Array) -> Array:
    """(k, m) factor loadings: what m independent standard normals add to a slate's logits.

    Positions that share a term share its error. Terms that have no slot are independent.
    """
    positions, columns = np.nonzero(slots != NO_TERM)
    terms = slots[positions, columns]
    labels = np.where(terms == posterior.unknown[columns], -1 - np.arange(len(terms)), terms)
    distinct, numbers = np.unique(labels, return_inverse=True)
    loadings = np.zeros((len(slots), len(distinct)), np.float32)
    stds = np.sqrt(_VARIANCE_INFLATION * posterior.state[terms, 1])
    np.add.at(loadings, (positions, numbers), stds)
    return loadings
