"""The one interface of agents, logging policies and oracles."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from slate_env import streams as random
from slate_env.core.observations import Observations, batch_size, copied
from slate_env.numerics.arrays import Bools, Floats
from slate_env.streams import Streams


class Policy(ABC):
    """Chooses slates. Define `act`, and for a random policy also `propensities`."""

    @abstractmethod
    def act(self, observations: Observations) -> ArrayLike:
        """(B, k) actions, as the environment's `step` takes them, for a batch of B observations."""

    def reset(self, mask: Bools) -> None:  # noqa: B027
        """Told before `act` which rows of the batch begin an episode. For policies with memory."""

    def propensities(self, observations: Observations, actions: ArrayLike) -> Floats | None:
        """(B, k): the probability of each of these choices, given those above it, if known."""
        return None


class MemorylessPolicy(Policy):
    """A policy that may be asked for any rows, and that draws from each row's own stream.

    So the seed of a rollout fixes its slates. `seed` is for calls of `act`.
    """

    def __init__(self, seed: int = 0) -> None:
        self._seeds = np.random.default_rng(seed)

    @abstractmethod
    def sample(self, observations: Observations, streams: Streams) -> tuple[Any, Any]:
        """(B, k) actions, and their propensities or None, in arrays that it will not change."""

    def act(self, observations: Observations) -> Any:
        streams = random.from_seed(int(self._seeds.integers(2**63)), batch_size(observations))
        return self.sample(observations, streams)[0]


class FunctionPolicy(MemorylessPolicy):
    """A function from observations to actions, or to the pair `(actions, propensities)`."""

    def __init__(self, function: Callable[[Observations], Any]) -> None:
        super().__init__()
        self._function = function

    def sample(self, observations: Observations, streams: Streams) -> tuple[Any, Any]:
        actions, probs = with_propensities(self._function(copied(observations)))
        return own_copy(actions), own_copy(probs)


PolicyLike: TypeAlias = Policy | Callable[[Observations], Any]


def as_policy(policy: Any) -> Policy:
    """A policy, any other object with `act`, or a function."""
    if isinstance(policy, Policy):
        return policy
    if hasattr(policy, "act"):
        return _Foreign(policy)
    if not callable(policy):
        raise TypeError(f"a policy must be a function or have the method act, got {policy!r}")
    return FunctionPolicy(policy)


def with_propensities(answer: Any) -> tuple[Any, Any]:
    is_pair = isinstance(answer, tuple) and len(answer) == 2 == np.ndim(answer[0])
    return answer if is_pair else (answer, None)


def own_copy(values: Any) -> Any:
    """A user's policy may write its next answer into the same array or tensor."""
    return values.detach().clone() if hasattr(values, "detach") else copy.copy(values)


class _Foreign(Policy):
    def __init__(self, actor: Any) -> None:
        self._actor = actor

    def act(self, observations: Observations) -> Any:
        return self._actor.act(observations)

    def reset(self, mask: Bools) -> None:
        if hasattr(self._actor, "reset"):
            self._actor.reset(mask)

    def propensities(self, observations: Observations, actions: ArrayLike) -> Any:
        method = getattr(self._actor, "propensities", None)
        return method(observations, actions) if callable(method) else None
