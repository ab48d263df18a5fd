"""Behaviour cloning: fit a Plackett-Luce policy to the logged slates, and act on its mode."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from slate_agents.agent import Agent
from slate_agents.problem import UnsuitableError, refuse_above
from slate_agents.rl.cloning_network import CloningNetwork
from slate_agents.rl.inputs import logged_observations
from slate_agents.seeding import fresh_seed
from slate_agents.settings import tunable
from slate_env.core.observations import NO_ITEM, Observations, batch_size, candidates_of, take
from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Array, Bools, Ids
from slate_env.numerics.checks import real_number, whole_number
from slate_env.numerics.counting import renumber, repeated
from slate_env.search.retrieval import top_k
from slate_env.training.descent import Losses, descend
from slate_env.training.generator import seeded_layers

_MOST_PLACES = 100_000
_FEWEST_STEPS = 200  # that `passes` allows
_BLOCK = 2**18  # scores at a time
_MASKED = -1e9  # the score of what cannot be chosen. With -inf, gradients would be NaN


class BehaviourCloning(Agent):
    """Imitates the logging policy, and shows its k most likely items. It ignores all feedback.

    The likelihood skips a position that was not shown, or that repeats an item above it.
    """

    @dataclass(frozen=True)
    class Settings:
        hidden: int = tunable(64, 16, 256, log=True)
        embedding_size: int = tunable(8, 1, 64, log=True)  # learned dimensions of each item
        learning_rate: float = tunable(0.005, 3e-4, 3e-2, log=True)
        passes: float = tunable(10.0, 1.0, 30.0, log=True)  # over the logs, at most
        steps: int = 3000  # at most
        batch_size: int = 256

        def __post_init__(self) -> None:
            for name in ("hidden", "embedding_size", "batch_size"):
                whole_number(name, getattr(self, name), 1, 65_536)
            whole_number("steps", self.steps, 1)
            real_number("learning_rate", self.learning_rate, 0, 1)
            real_number("passes", self.passes, 0)

    @dataclass(frozen=True)
    class SessionSettings(Settings):
        hidden: int = tunable(106, 16, 256, log=True)
        embedding_size: int = tunable(1, 1, 64, log=True)
        learning_rate: float = tunable(0.0003, 3e-4, 3e-2, log=True)
        passes: float = tunable(30.0, 1.0, 30.0, log=True)

    settings: Settings
    trained = False

    def setup(self) -> None:
        problem, settings = self.problem, self.settings
        what = "behaviour-cloning scores every candidate"
        refuse_above(_MOST_PLACES, problem.n_places, what, "Give each request its own candidates")
        with seeded_layers(fresh_seed(self.rng)):
            network = CloningNetwork(problem, settings.hidden, settings.embedding_size)
        self.network = network.to(self.device)

    def fit(self, logs: Logs) -> None:
        logs, settings = self.problem.conform(logs, requests=True), self.settings
        observations, counted = logged_observations(self.problem, logs), self._counted(logs)
        if not counted.any():
            raise UnsuitableError("these logs show no item, so there is nothing to imitate")
        if not self.trained:
            self.network.standardise_by(_named(observations))
        self.trained = True

        def losses(_: Tensor) -> Losses:
            rows = self.rng.integers(len(logs), size=settings.batch_size)
            scores = self._scores(take(observations, rows))
            choices = self._tensor(logs.actions[rows]), self._tensor(counted[rows])
            return {"loss": -plackett_luce_log_likelihood(scores, *choices).mean()}

        allowed = max(round(settings.passes * len(logs) / settings.batch_size), _FEWEST_STEPS)
        steps = min(settings.steps, allowed)
        for step, loss in descend(self.network.parameters(), losses, steps, settings.learning_rate):
            self.progress(step, steps, **loss)

    def act(self, observations: Observations) -> Ids:
        if not self.trained:
            raise RuntimeError("call fit(logs) before act")
        problem, batch, inverse = self.problem, self.problem.observations(observations), None
        if problem.sees_ids:  # each user is scored once
            batch, inverse = renumber(batch, problem.n_users)
        actions = np.empty((batch_size(batch), problem.slate_size), np.int64)
        height = _BLOCK // max(problem.n_places, self.settings.hidden) + 1
        for rows in (slice(start, start + height) for start in range(0, len(actions), height)):
            actions[rows] = self._greedy(take(batch, rows))
        return actions if inverse is None else actions[inverse]

    @torch.no_grad()
    def _greedy(self, observations: Observations) -> Ids:
        actions = top_k(self._scores(observations).numpy(force=True), self.problem.slate_size)
        if candidates := self.problem.candidates:  # a user with fewer than k gets repeats
            actions = np.where(candidates.allow(actions, observations), actions, actions[:, :1])
        return actions

    def _scores(self, observations: Observations) -> Tensor:
        """(B, places) logits, masked where a place is empty or not among the user's candidates."""
        inputs = {name: self._tensor(part) for name, part in _named(observations).items()}
        scores: Tensor = self.network(inputs)
        if candidates_of(observations) is not None:
            return scores.masked_fill(inputs["candidates"] == NO_ITEM, _MASKED)
        if candidates := self.problem.candidates:
            catalogue = np.tile(np.arange(self.problem.n_items), (len(scores), 1))
            allowed = candidates.allow(catalogue, observations)
            return scores.masked_fill(self._tensor(~allowed), _MASKED)
        return scores

    def _counted(self, logs: Logs) -> Bools:
        """(N, k): the positions whose choice a Plackett-Luce policy could have made."""
        counted: Bools = logs.shown & ~repeated(np.where(logs.shown, logs.actions, NO_ITEM))
        if candidates := self.problem.candidates:
            counted &= candidates.allow(logs.slates, logs.users)
        return counted

    def _tensor(self, values: Array) -> Tensor:
        return torch.as_tensor(np.array(values), device=self.device)


def plackett_luce_log_likelihood(scores: Tensor, actions: Tensor, counted: Tensor) -> Tensor:
    """(B,) for (B, m) scores and (B, k) actions, over the positions that the (B, k) mask counts.

    Each position adds its score, less the log-sum-exp of the scores that were not chosen above it.
    """
    actions = actions.masked_fill(~counted, scores.shape[1])  # a spare column, masked
    scores = pad(scores, (0, 1), value=_MASKED)
    chosen = scores.gather(1, actions)
    never_chosen = scores.scatter(1, actions, _MASKED).logsumexp(dim=1, keepdim=True)
    remaining = torch.cat([never_chosen, chosen.flip(1)], dim=1).logcumsumexp(dim=1)[:, 1:].flip(1)
    return ((chosen - remaining) * counted).sum(dim=1)


def _named(observations: Observations) -> dict[str, Array]:
    return observations if isinstance(observations, dict) else {"observation": observations}
