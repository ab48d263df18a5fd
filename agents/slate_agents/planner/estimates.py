"""What a slate is worth, judged on logs that had no part in choosing it."""

import numpy as np

from slate_agents.planner.belief import Belief, sharpness
from slate_agents.planner.evidence import answerable, gather
from slate_agents.problem import Problem
from slate_env.arrays import Array, Bools, Floats, Ids
from slate_env.logs import Logs
from slate_env.response.context import sigmoid
from slate_env.response.terms import NO_TERM

_DRAWS = 2000
_DOUBT = 2.0  # multiplies the variances, which a posterior of independent terms understates
_MOST_COPIES = 10  # of one slate, that count towards the weights
_MOST_IMPRESSIONS = 300_000
_BLOCK = 256  # users at a time


def estimate(
    problem: Problem, belief: Belief, held_out: Logs, slates: Ids, rng: np.random.Generator
) -> Floats:
    """(n_users, 3): the mean clicks of each user's slate, and their 95% interval.

    What the belief found counts only as far as `held_out` bears it out: each part of a logit gets
    a weight that is fitted there, from a prior at 0.
    """
    evidence = gather(problem, held_out.slates, held_out.users, held_out.clicks)
    rows = slice(-(_MOST_IMPRESSIONS // problem.slate_size), None)
    seen, _ = _parts(belief, evidence.slates[rows], evidence.users[rows])
    centre, covariance = _weights(seen, evidence.rates[rows], evidence.counts[rows])
    weights = rng.multivariate_normal(centre, covariance, _DRAWS)
    tested = _reach(seen @ centre, evidence.rates[rows], evidence.counts[rows] > 0)

    found, errors = np.empty((len(slates), 3)), np.empty((0, _DRAWS))
    for users in np.array_split(np.arange(len(slates)), len(slates) // _BLOCK + 1):
        parts, variances = _parts(belief, slates[users], users)
        possible, logits = answerable(problem, slates[users], users), parts @ centre
        beyond = np.maximum(logits.mean(axis=1, keepdims=True) - tested, 0)
        floors = (possible * sigmoid(logits - beyond)).sum(axis=1)
        parts /= sharpness(_DOUBT * variances)[..., None]  # which the errors then undo
        for row, slots in enumerate(belief.slots(slates[users], users)):
            loadings = _loadings(belief, slots)
            if len(errors) < (count := loadings.shape[1]):
                errors = rng.standard_normal((2 * count, _DRAWS))
            values = possible[row] @ sigmoid(parts[row] @ weights.T + loadings @ errors[:count])
            low, high = np.quantile(values, [0.025, 0.975])
            found[users[row]] = values.mean(), min(low, floors[row]), high
    return found


def _reach(logits: Array, rates: Array, possible: Bools) -> float:
    """The mean logit of a slate up to which an interval's lower end believes the model.

    It holds that a slate's clicks are independent. If they are not, visits differ in a way that
    it misses, and gains may level off anywhere past the best thousandth of held-out slates.
    """
    errors = (rates - sigmoid(logits)) * possible
    together = errors.sum(axis=1) ** 2 - (errors**2).sum(axis=1)
    if abs(together.sum()) <= 4 * np.linalg.norm(together):
        return np.inf
    return float(np.quantile(logits.mean(axis=1), 0.999))


def _parts(belief: Belief, slates: Ids, users: Ids) -> tuple[Array, Array]:
    """(B, k, parts) of the predicted logits, and the logits' (B, k) variances.

    They are each family's and the network's, and the powers 0 to 2 of the mean of the slate's logits,
    since good effects may not add up.
    """
    parts = np.zeros((len(belief.terms) + 1, *slates.shape), np.float32)
    for part, (name, terms) in zip(parts, belief.terms.items(), strict=False):
        terms.add_to(part, slates, users, belief.state[belief.spans[name], 0])
    parts[-1] = belief.offsets(slates, users)
    parts *= sharpness(variances := belief.moments(slates, users)[1])
    quality = np.broadcast_to(parts.sum(axis=0).mean(axis=1, keepdims=True), slates.shape)
    return np.stack([*parts, *(quality**power for power in range(3))], axis=2), variances


def _weights(parts: Array, rates: Array, counts: Array) -> tuple[Floats, Floats]:
    """Of the parts, by logistic regression under a standard normal prior, and their covariance."""
    x, counts = parts.reshape(rates.size, -1).astype(float), counts.clip(max=_MOST_COPIES).ravel()
    weights = np.zeros(x.shape[1])
    for _ in range(12):  # Newton steps
        chances = sigmoid(x @ weights)
        covariance = np.linalg.inv((x.T * counts * chances * (1 - chances)) @ x + np.eye(len(x.T)))
        weights += covariance @ (x.T @ (counts * (rates.ravel() - chances)) - weights)
    return weights, (covariance + covariance.T) / 2


def _loadings(belief: Belief, slots: Array) -> Array:
    """(k, m): what m independent standard normals add to a slate's logits.

    Positions that share a term share its error. Terms that have no place in a table share nothing.
    """
    positions, columns = np.nonzero(slots != NO_TERM)
    terms = slots[positions, columns]
    labels = np.where(terms == belief.unknown[columns], -1 - np.arange(len(terms)), terms)
    distinct, numbers = np.unique(labels, return_inverse=True)
    loadings = np.zeros((len(slots), len(distinct)), np.float32)
    np.add.at(loadings, (positions, numbers), np.sqrt(_DOUBT * belief.state[terms, 1]))
    return loadings
