"""What a slate is worth, judged on logs that had no part in choosing it."""

import numpy as np

from slate_agents.planner.belief import NO_TERM, Belief, sharpness
from slate_agents.planner.evidence import answerable, evened
from slate_agents.problem import Problem
from slate_env.logs.logs import Logs
from slate_env.logs.visits import clearly_positive, visits_of
from slate_env.numerics.arrays import Array, Floats, Ids
from slate_env.numerics.counting import renumber
from slate_env.response.context import sigmoid
from slate_env.response.table import position_logits

_DRAWS = 2000
_DOUBT = 3.0  # multiplies the variances, which a posterior of independent terms understates
_MOST_IMPRESSIONS = 300_000
_BLOCK = 256  # users at a time
_NETWORK = -3  # its place among the parts


def estimate(
    problem: Problem, belief: Belief, held_out: Logs, slates: Ids, rng: np.random.Generator
) -> Floats:
    """(n_users, 3): the clicks of each user's slate, and their 95% interval."""
    logs = evened(held_out, rng)[: _MOST_IMPRESSIONS // problem.slate_size]
    calibration = _Calibration(problem, belief, logs)
    weights = rng.multivariate_normal(calibration.weights, calibration.covariance, _DRAWS).T
    # The network has no posterior. It is taken to miss about as much of a slate as it finds.
    missed, lost = calibration.network_spread * rng.standard_normal(_DRAWS), rng.random(_DRAWS)
    found, errors = np.empty((len(slates), 3)), np.empty((0, _DRAWS))
    for users in np.array_split(np.arange(len(slates)), len(slates) // _BLOCK + 1):
        parts, variances = _parts(belief, slates[users], users)
        possible = answerable(problem, slates[users], users)
        for row, slots in enumerate(belief.slots(slates[users], users)):
            logits = calibration.offsets[:, None] + (parts[row] - calibration.usual) @ weights
            logits -= lost * np.maximum(logits.mean(axis=0) - calibration.reach, 0)
            loadings = _loadings(belief, slots)
            if len(errors) < (count := loadings.shape[1]):
                errors = rng.standard_normal((2 * count, _DRAWS))
            doubt = _DOUBT * variances[row, :, None]
            # Further from 0, by as much as the errors then take from the mean chance.
            logits = (logits / sharpness(doubt)).clip(logits - doubt / 2, None)
            values = possible[row] @ sigmoid(logits + loadings @ errors[:count] + missed)
            found[users[row]] = np.quantile(values, [0.5, 0.025, 0.975])
    return np.minimum(found, calibration.ceiling)


class _Calibration:
    """What the belief found counts only as far as the held-out logs bear it out.

    Each part of a logit gets a weight, by logistic regression from a standard normal prior.

    Attributes:
        usual, offsets: (k, parts) and (k,): the logs' mean parts, and their own click logits.
        reach, ceiling: The mean logit past which gains may level off, and the most clicks.
    """

    def __init__(self, problem: Problem, belief: Belief, logs: Logs) -> None:
        parts, _ = _parts(belief, logs.slates, logs.users)
        possible = answerable(problem, logs.slates, logs.users)
        self.usual, self.offsets = parts.mean(axis=0, dtype=float), position_logits(logs.clicks)
        self.usual[:, -1] = 0  # so that the constant stays
        x, identity = parts - self.usual, np.eye(parts.shape[2])
        flat, self.weights = x.reshape(-1, len(identity)), np.zeros(len(identity))
        for _ in range(12):  # Newton steps
            chances = sigmoid(logits := self.offsets + x @ self.weights) * possible
            errors = logs.clicks * possible - chances
            spread = np.linalg.inv(flat.T * (chances * (1 - chances)).ravel() @ flat + identity)
            self.weights += spread @ (errors.ravel() @ flat - self.weights)

        # Slates of one visit err together, so each visit's pull on the weights counts as one draw.
        visits, slopes = renumber(visits_of(logs), 2**63 - 1)[1], (x * errors[..., None]).sum(1)
        pulls = spread @ np.array([np.bincount(visits, column) for column in slopes.T])
        self.covariance = (spread + spread.T) / 2 + pulls @ pulls.T
        self.network_spread = float(x[..., _NETWORK].std() * self.weights[_NETWORK])

        # The model holds that a slate's clicks are independent. If they are not, it misses
        # something about visits, and is believed only as far as it was tested.
        together = errors.sum(axis=1) ** 2 - (errors**2).sum(axis=1)
        self.reach, self.ceiling = np.inf, float(logs.slate_size)
        if any(clearly_positive(sign * together, logs, margin=4) for sign in (1, -1)):
            self.reach = float(np.quantile(logits.mean(axis=1), 0.99))
            if together.sum() < 0:  # one click takes from the others
                self.ceiling = float(logs.clicks.sum(axis=1).max())


def _parts(belief: Belief, slates: Ids, users: Ids) -> tuple[Array, Array]:
    """(B, k, parts) of the predicted logits, and the logits' (B, k) variances.

    They are the base, each family's, the network's, the mean of the slate's logits (since effects
    on its positions may not add up), and a constant.
    """
    parts = np.zeros((len(belief.terms), *slates.shape), np.float32)
    for part, (name, terms) in zip(parts, belief.terms.items(), strict=True):
        terms.add_to(part, slates, users, belief.state[belief.spans[name], 0])
    parts = np.array([belief.base(slates), *parts, belief.network_logits(slates, users)])
    parts *= sharpness(variances := belief.moments(slates, users)[1])
    whole = np.broadcast_to(parts.sum(axis=0).mean(axis=1, keepdims=True), slates.shape)
    return np.stack([*parts, whole, np.ones_like(whole)], axis=2), variances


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
