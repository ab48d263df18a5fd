"""What a slate is worth, judged on logs that had no part in choosing it."""

import numpy as np

from slate_agents.planner.belief import Belief, sharpness
from slate_agents.planner.evidence import Evidence, answerable, gather
from slate_agents.problem import Problem
from slate_env.arrays import Array, Floats, Ids
from slate_env.logs import Logs
from slate_env.response.context import sigmoid
from slate_env.response.terms import NO_TERM

_DRAWS = 2000
_MOST_COPIES = 10  # of one slate, that count towards the weights
_MOST_ROWS = 30_000


def estimate(
    problem: Problem, belief: Belief, held_out: Logs, slates: Ids, rng: np.random.Generator
) -> Floats:
    """(n_users, 3): the mean clicks of each user's slate, and their 95% interval.

    What the belief found counts only as far as `held_out` bears it out: each of its parts gets a
    weight that is fitted there, from a prior at 0. This changes the belief.
    """
    evidence = gather(problem, held_out.slates, held_out.users, held_out.clicks)
    weights, covariance = _weights(belief, evidence)
    users = np.arange(len(slates))
    parts = _parts(belief, slates, users)
    for weight, span in zip(weights, belief.spans.values(), strict=False):
        belief.state[span, 0] *= weight
    if belief.network:
        belief.network = {**belief.network, "out": belief.network["out"] * np.float32(weights[-1])}
    belief.absorb(evidence)

    weight_errors = rng.multivariate_normal(np.zeros(len(weights)), covariance, _DRAWS)
    errors = rng.standard_normal((1, _DRAWS), np.float32)
    means, _ = belief.moments(slates, users)
    possible, found = answerable(problem, slates, users), np.empty((len(slates), 3))
    for user in users:
        slots = belief.slots(slates[[user]], users[[user]])[0]
        loadings = _loadings(belief, slots)
        if len(errors) < loadings.shape[1]:
            errors = rng.standard_normal((2 * loadings.shape[1], _DRAWS), np.float32)
        logits = loadings @ errors[: loadings.shape[1]] + parts[user] @ weight_errors.T
        values = possible[user] @ sigmoid(means[user, :, None] + logits)
        found[user] = values.mean(), *np.quantile(values, [0.025, 0.975])
    return found


def _loadings(belief: Belief, slots: Array) -> Array:
    """(k, m): what m independent standard normals add to a slate's logits.

    Positions that share a term share its error. Terms that have no place in a table share nothing.
    """
    positions, columns = np.nonzero(slots != NO_TERM)
    terms = slots[positions, columns]
    labels = np.where(terms == belief.unknown[columns], -1 - np.arange(len(terms)), terms)
    distinct, numbers = np.unique(labels, return_inverse=True)
    loadings = np.zeros((len(slots), len(distinct)), np.float32)
    np.add.at(loadings, (positions, numbers), np.sqrt(belief.state[terms, 1]))
    return loadings


def _parts(belief: Belief, slates: Ids, users: Ids) -> Array:
    """(B, k, parts): what each family adds to the logits, and then what the network does."""
    parts = np.zeros((len(belief.terms) + 1, *slates.shape), np.float32)
    for part, (name, terms) in zip(parts, belief.terms.items(), strict=False):
        terms.add_to(part, slates, users, belief.state[belief.spans[name], 0])
    parts[-1] = belief.offsets(slates, users)
    return parts.transpose(1, 2, 0)


def _weights(belief: Belief, evidence: Evidence) -> tuple[Floats, Floats]:
    """Of the parts, by logistic regression under a standard normal prior, and their covariance."""
    slates, users, rates, counts = (column[-_MOST_ROWS:] for column in evidence[:4])
    scaled = _parts(belief, slates, users) * sharpness(belief.moments(slates, users)[1])[..., None]
    x, counts = scaled.reshape(slates.size, -1).astype(float), counts.clip(max=_MOST_COPIES).ravel()
    weights = np.zeros(x.shape[1])
    for _ in range(12):  # Newton steps
        chances = sigmoid(x @ weights)
        covariance = np.linalg.inv((x.T * counts * chances * (1 - chances)) @ x + np.eye(len(x.T)))
        weights += covariance @ (x.T @ (counts * (rates.ravel() - chances)) - weights)
    return weights, (covariance + covariance.T) / 2
