"""Model selection: which families of terms to use, and their priors, by validation loss."""

import numpy as np

from slate_agents.planner.counts import ClickCounts, clickable, count_clicks, thin_duplicates
from slate_agents.planner.posterior import Posterior, probit_scale
from slate_agents.planner.prior_mean import PriorMean
from slate_agents.planner.settings import PlannerSettings
from slate_agents.planner.shortlists import Shortlists
from slate_agents.problem import Problem
from slate_agents.seeding import fresh_seed
from slate_env.logs.limits import MAX_SLATE_SIZE
from slate_env.logs.logs import Logs
from slate_env.logs.splits import hold_out
from slate_env.logs.visits import clearly_positive
from slate_env.numerics.arrays import Array, Ids
from slate_env.response.context import sigmoid
from slate_env.response.families import FAMILIES
from slate_env.response.metrics import slate_losses
from slate_env.response.terms import Terms
from slate_env.training.generator import TensorGenerator
from slate_env.training.network import add_network, standardised
from slate_env.training.terms import Split, best_newton_step, empty_terms

_INITIAL_PRIORS = {"position": 10.0, "item": 1.0}  # variances; these families are always in
_VARIANCE_STEP = 3.0  # the ratio between prior variances that are tried
_MAX_VARIANCE = 150.0  # deterministic clicks would drive a variance to infinity
_MIN_GAIN = 1e-4  # as a share of the validation loss
_TRIAL_STEPS = 250  # in which the network must lower the validation loss
_AMPLE = 500  # impressions per user, item and position, above which no network is tried
_MAX_EMBEDDINGS = 2**16
_NO_CLICK = -30.0  # the logit where the rules allow no click


def fit_posterior(
    problem: Problem, logs: Logs, settings: PlannerSettings, rng: np.random.Generator, device: str
) -> tuple[Posterior, Shortlists]:
    """Select unary terms and then interactions, and fit the chosen model to all of the logs.

    A network on item features is selected before the id-based terms, and any other after them.
    """
    sizes = problem.n_items, problem.slate_size, problem.n_users
    families = {
        name: family
        for name, family in FAMILIES.items()
        if (problem.n_users > 1 or not family.personal) and family.has_cell_ids(*sizes)
    }
    selection = ForwardSelection(problem, logs, rng)
    generator = TensorGenerator(fresh_seed(rng), device)
    if problem.item_features is not None:
        selection.select_network(settings.network_steps, generator)
    selection.select([name for name, family in families.items() if not family.others])
    if problem.item_features is None:
        selection.select_network(settings.network_steps, generator)
    shortlists = selection.narrow(settings)
    if settings.pairs and problem.slate_size <= MAX_SLATE_SIZE:
        selection.select([name for name, family in families.items() if family.others])
    posterior = selection.final(settings.passes)
    if not any(FAMILIES[name].is_pairwise for name in posterior.terms):
        shortlists = Shortlists.build(problem, posterior, logs.slates, logs.users, settings)
    return posterior, shortlists


class ForwardSelection:
    """Adds one family of terms at a time, while the validation loss falls."""

    def __init__(self, problem: Problem, logs: Logs, rng: np.random.Generator) -> None:
        self.problem, self.logs = problem, logs
        self.prior_mean = PriorMean.of(thinned := thin_duplicates(logs, rng))
        training, validation = hold_out(thinned, fresh_seed(rng), "trust", share=0.2)
        self.splits = Split(training if len(training) else validation), Split(validation)
        self.counts = _counts(problem, self.splits[0].logs)
        self.listed, self.all_listed = self.counts.slates, logs.slates  # see `narrow`
        self.terms: dict[str, Terms] = {name: empty_terms(name, logs) for name in _INITIAL_PRIORS}
        self.priors = dict(_INITIAL_PRIORS)
        self.network: dict[str, Array] | None = None
        self.shortlists: Shortlists | None = None
        self.loss = np.inf
        self._try_priors(self.priors)

    def select(self, names: list[str]) -> None:
        """Greedily add the families whose estimated gain is significant, then tune their priors."""
        candidates = {name: self._terms(name) for name in names if name not in self.terms}
        while gains := {n: p for n, t in candidates.items() if (p := self._score_test(t))}:
            name = max(gains, key=gains.__getitem__)
            self.terms[name] = candidates[name]
            candidates = {other: candidates[other] for other in gains if other != name}
            if not self._try_priors(self.priors | {name: gains[name][1]}):
                del self.terms[name]
        for name in reversed(names):
            if name in self.terms and name != "position":
                self._tune_variance(name)

    def select_network(self, steps: int, generator: TensorGenerator) -> None:
        """Add the network, on embeddings or item features, if it helps in a short trial run."""
        problem, features = self.problem, self.problem.item_features
        learned = problem.n_users + problem.n_items * (features is None)
        cells = problem.n_users * problem.n_items * problem.slate_size
        ample = self.splits[0].logs.slates.size > _AMPLE * cells
        if not steps or ample or learned > _MAX_EMBEDDINGS:
            return
        priors = self.priors
        if features is not None:
            self._try_priors(priors | {"item": 1e-6}, force=True)  # else ids explain it all first
            features = standardised(features)
        before = [split.logits for split in self.splits]
        for length in dict.fromkeys((min(_TRIAL_STEPS, steps), steps)):
            for split, logits in zip(self.splits, before, strict=True):
                split.logits = logits.copy()
            network = add_network(self.splits, length, True, generator, features=features)
            if not network["out"].any():
                break
            self.network = network
        if self.network or features is not None:
            self._try_priors(priors, force=True)

    def narrow(self, settings: PlannerSettings) -> Shortlists:
        """Build the shortlists. From here on, only pairs of shortlisted items get terms."""
        seen = self.counts.slates, self.counts.users
        drawn = Shortlists.build(self.problem, self.posterior, *seen, settings)
        self.shortlists = drawn.narrowed(self.logs.slates, self.logs.users)
        self.listed, self.all_listed = self._listed(self.counts), self._listed(self.logs)
        return self.shortlists

    def final(self, passes: int) -> Posterior:
        """The posterior of the selected model, given all of the logs."""
        counts, posterior = _counts(self.problem, self.logs), self._prior(self.priors)
        posterior.update(counts, self._listed(counts), passes)
        return posterior

    def _tune_variance(self, name: str) -> None:
        """Line search on a family's prior variance: up, or else down, while the loss falls."""
        first = self.priors[name]
        for factor in (_VARIANCE_STEP, 1 / _VARIANCE_STEP):
            while (trial := self.priors[name] * factor) < _MAX_VARIANCE:
                if not self._try_priors(self.priors | {name: trial}):
                    break
            if self.priors[name] != first:
                return

    def _prior(self, priors: dict[str, float]) -> Posterior:
        return Posterior(self.terms, priors, self.problem.slate_size, self.network, self.prior_mean)

    def _try_priors(self, priors: dict[str, float], force: bool = False) -> bool:
        """Fit under these prior variances, and keep them if the validation loss falls."""
        posterior, validation = self._prior(priors), self.splits[1].logs
        fitted = posterior.update(self.counts, self.listed)
        means, variances = posterior.moments(validation.slates, validation.users)
        is_clickable = clickable(self.problem, validation.slates, validation.users)
        logits = np.where(is_clickable, means * probit_scale(variances), np.float32(_NO_CLICK))
        loss = float(slate_losses(sigmoid(logits), validation.clicks).mean())
        if not (force or loss < self.loss * (1 - _MIN_GAIN)):
            return False
        self.posterior, self.priors, self.loss = posterior, priors, loss
        fitted[self.counts.impressions == 0] = _NO_CLICK
        self.splits[0].logits, self.splits[1].logits = fitted[self.counts.rows], logits
        return True

    def _terms(self, name: str) -> Terms:
        return empty_terms(name, self.logs, self.all_listed if FAMILIES[name].is_pairwise else None)

    def _listed(self, rows: ClickCounts | Logs) -> Ids:
        lists = self.shortlists
        return lists.mask_unlisted(rows.slates, rows.users) if lists else rows.slates

    def _score_test(self, terms: Terms) -> tuple[float, float] | None:
        """The validation gain of one Newton step and its prior variance, if it is significant."""
        training, validation = self.splits
        training.slates = (
            self.listed[self.counts.rows] if terms.family.is_pairwise else training.logs.slates
        )
        variance, _, change = best_newton_step(terms, training, validation)
        gains = validation.gains(change)
        return (float(gains.mean()), variance) if clearly_positive(gains, validation.logs) else None


def _counts(problem: Problem, logs: Logs) -> ClickCounts:
    return count_clicks(problem, logs.slates, logs.users, logs.clicks)
