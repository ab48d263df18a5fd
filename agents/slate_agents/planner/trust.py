"""Which effects the logs support, and how large they are, judged on held-out visits."""

import numpy as np

from slate_agents.planner.base import Base
from slate_agents.planner.belief import Belief, sharpness
from slate_agents.planner.evidence import Evidence, answerable, evened, gather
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
from slate_env.response.measures import slate_losses
from slate_env.response.terms import FAMILIES, Terms
from slate_env.training.context import add_network
from slate_env.training.descent import Dice
from slate_env.training.terms import Part, best_step, empty_terms

_FIRST_PRIORS = {"position": 10.0, "item": 1.0}  # variances; these families are always in
_STRIDE = 3.0  # between the variances that are tried
_WIDEST = 150.0  # of them. Sure clicks would take a variance to infinity
_LEAST_GAIN = 1e-4  # as a share of the check's loss
_TRIAL_STEPS = 250  # in which the network must show some use
_AMPLE = 500  # impressions a user, item and position, with which ids need no help
_MOST_EMBEDDINGS = 2**16
_SILENT = -30.0  # the logit where the rules allow no click


def fit_belief(
    problem: Problem, logs: Logs, settings: PlannerSettings, rng: np.random.Generator, device: str
) -> tuple[Belief, Shortlists]:
    """Single items first, then what items do to each other. Features come before ids."""
    sizes = problem.n_items, problem.slate_size, problem.n_users
    families = {
        name: family
        for name, family in FAMILIES.items()
        if (problem.n_users > 1 or not family.personal) and family.can_number(*sizes)
    }
    trust, dice = Trust(problem, logs, rng), Dice(fresh_seed(rng), device)
    if problem.item_features is not None:
        trust.consider_network(settings.network_steps, dice)
    trust.consider([name for name, family in families.items() if not family.others])
    if problem.item_features is None:
        trust.consider_network(settings.network_steps, dice)
    shortlists = trust.narrow(settings)
    if settings.pairs and problem.slate_size <= MAX_SLATE_SIZE:
        trust.consider([name for name, family in families.items() if family.others])
    belief = trust.final(settings.passes)
    if not any(FAMILIES[name].of_item_pairs for name in belief.terms):
        shortlists = Shortlists.draw_up(problem, belief, logs.slates, logs.users, settings)
    return belief, shortlists


class Trust:
    """A belief that grows by one family at a time, and is tested on the check each time."""

    def __init__(self, problem: Problem, logs: Logs, rng: np.random.Generator) -> None:
        self.problem, self.logs = problem, logs
        self.base = Base.of(even := evened(logs, rng))
        training, check = hold_out(even, fresh_seed(rng), "trust", share=0.2)
        self.parts = Part(training if len(training) else check), Part(check)
        self.evidence = _evidence(problem, self.parts[0].logs)
        self.listed, self.all_listed = self.evidence.slates, logs.slates  # see `narrow`
        self.terms: dict[str, Terms] = {name: empty_terms(name, logs) for name in _FIRST_PRIORS}
        self.priors = dict(_FIRST_PRIORS)
        self.network: dict[str, Array] | None = None
        self.shortlists: Shortlists | None = None
        self.loss = np.inf
        self._adopt(self.priors)

    def consider(self, names: list[str]) -> None:
        """Let in the family that promises most, and so on while any promises a clear gain."""
        offers = {name: self._terms(name) for name in names if name not in self.terms}
        while promises := {n: p for n, t in offers.items() if (p := self._promise(t))}:
            name = max(promises, key=promises.__getitem__)
            self.terms[name] = offers[name]
            offers = {other: offers[other] for other in promises if other != name}
            if not self._adopt(self.priors | {name: promises[name][1]}):
                del self.terms[name]
        for name in reversed(names):
            if name in self.terms and name != "position":
                self._refine(name)

    def consider_network(self, steps: int, dice: Dice) -> None:
        """Low-rank effects, or those of the items' features. A short trial comes first."""
        problem, features = self.problem, self.problem.item_features
        learned = problem.n_users + problem.n_items * (features is None)
        cells = problem.n_users * problem.n_items * problem.slate_size
        ample = self.parts[0].logs.slates.size > _AMPLE * cells
        if not steps or ample or learned > _MOST_EMBEDDINGS:
            return
        priors = self.priors
        if features is not None:
            self._adopt(priors | {"item": 1e-6}, anyway=True)  # or ids would leave features nothing
            spreads = features.std(axis=0)
            scaled = (features - features.mean(axis=0)) / np.where(spreads, spreads, 1)
            features = scaled.astype(np.float32)
        before = [part.logits for part in self.parts]
        for length in dict.fromkeys((min(_TRIAL_STEPS, steps), steps)):
            for part, logits in zip(self.parts, before, strict=True):
                part.logits = logits.copy()
            network = add_network(self.parts, length, True, dice, features=features)
            if not network["out"].any():
                break
            self.network = network
        if self.network or features is not None:
            self._adopt(priors, anyway=True)

    def narrow(self, settings: PlannerSettings) -> Shortlists:
        """From here on, only pairs of shortlisted items get terms."""
        seen = self.evidence.slates, self.evidence.users
        drawn = Shortlists.draw_up(self.problem, self.belief, *seen, settings)
        self.shortlists = drawn.narrowed(self.logs.slates, self.logs.users)
        self.listed, self.all_listed = self._listed(self.evidence), self._listed(self.logs)
        return self.shortlists

    def final(self, passes: int) -> Belief:
        """With the chosen priors, on all of the logs."""
        evidence, belief = _evidence(self.problem, self.logs), self._prior(self.priors)
        belief.absorb(evidence, self._listed(evidence), passes)
        return belief

    def _refine(self, name: str) -> None:
        """Move the family's variance up, or else down, while the check gains."""
        first = self.priors[name]
        for factor in (_STRIDE, 1 / _STRIDE):
            while (trial := self.priors[name] * factor) < _WIDEST:
                if not self._adopt(self.priors | {name: trial}):
                    break
            if self.priors[name] != first:
                return

    def _prior(self, priors: dict[str, float]) -> Belief:
        return Belief(self.terms, priors, self.problem.slate_size, self.network, self.base)

    def _adopt(self, priors: dict[str, float], anyway: bool = False) -> bool:
        """Fit under these priors, and keep them if the check's loss falls."""
        belief, check = self._prior(priors), self.parts[1].logs
        fitted = belief.absorb(self.evidence, self.listed)
        means, variances = belief.moments(check.slates, check.users)
        possible = answerable(self.problem, check.slates, check.users)
        logits = np.where(possible, means * sharpness(variances), np.float32(_SILENT))
        loss = float(slate_losses(sigmoid(logits), check.clicks).mean())
        if not (anyway or loss < self.loss * (1 - _LEAST_GAIN)):
            return False
        self.belief, self.priors, self.loss = belief, priors, loss
        fitted[self.evidence.counts == 0] = _SILENT
        self.parts[0].logits, self.parts[1].logits = fitted[self.evidence.rows], logits
        return True

    def _terms(self, name: str) -> Terms:
        return empty_terms(
            name, self.logs, self.all_listed if FAMILIES[name].of_item_pairs else None
        )

    def _listed(self, rows: Evidence | Logs) -> Ids:
        lists = self.shortlists
        return lists.hide_others(rows.slates, rows.users) if lists else rows.slates

    def _promise(self, terms: Terms) -> tuple[float, float] | None:
        """The check's gain from one Newton step, and that step's prior variance."""
        training, check = self.parts
        training.slates = (
            self.listed[self.evidence.rows] if terms.family.of_item_pairs else training.logs.slates
        )
        variance, _, change = best_step(terms, training, check)
        gains = check.gains(change)
        return (float(gains.mean()), variance) if clearly_positive(gains, check.logs) else None


def _evidence(problem: Problem, logs: Logs) -> Evidence:
    return gather(problem, logs.slates, logs.users, logs.clicks)
