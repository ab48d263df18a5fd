"""What the paper's agents share: embeddings, a network, and the loop that trains it."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from slate_agents.agent import Agent
from slate_agents.nn.embeddings import borrow_model, from_features
from slate_agents.seeding import fresh_seed
from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Ids
from slate_env.numerics.checks import real_number, whole_number
from slate_env.response.model import ResponseModel
from slate_env.response.paper import ITEM_DIMENSIONS, USER_DIMENSIONS
from slate_env.training.descent import Losses, descend
from slate_env.training.generator import TensorGenerator, seeded_layers

# From the fraction of training that is done to the losses of a fresh batch.
Objective = Callable[[Tensor], Losses]
_LARGE_LOGS = 300_000


@dataclass(frozen=True)
class NeuralSettings:
    """Logs of more than 300,000 slates get twice the steps, of both kinds."""

    steps: int = 2000
    batch_size: int = 128  # slates
    hidden: int = 128  # units in each hidden layer
    learning_rate: float = 0.001
    embedding_steps: int = 1500  # of the response model

    def __post_init__(self) -> None:
        whole_number("steps", self.steps, 1)
        whole_number("embedding_steps", self.embedding_steps, 1)
        whole_number("batch_size", self.batch_size, 1, 65_536)
        whole_number("hidden", self.hidden, 1, 8192)
        real_number("learning_rate", self.learning_rate, 0)

    def steps_for(self, n_slates: int) -> int:
        return _step_factor(n_slates) * self.steps


@dataclass(frozen=True)
class WholeSlateSettings(NeuralSettings):
    """A network that reads whole slates can memorise small logs, so its epochs are capped."""

    passes: float = 10.0  # epochs, at most; but 200 steps are always allowed

    def __post_init__(self) -> None:
        super().__post_init__()
        real_number("passes", self.passes, 0)

    def steps_for(self, n_slates: int) -> int:
        enough = max(round(self.passes * n_slates / self.batch_size), 200)
        return min(super().steps_for(n_slates), enough)


class NeuralAgent(Agent):
    """An offline agent whose network reads fixed embeddings of items and users."""

    settings: NeuralSettings
    items: Tensor  # (n, item_width)
    users: Tensor  # (n_users, user_width)
    # The source of the embeddings. The paper also scores agents by it, and so does the harness.
    response_model: ResponseModel | None = None
    transient: ClassVar[tuple[str, ...]] = ("response_model",)

    @abstractmethod
    def build(self) -> nn.Module:
        """The untrained network."""

    @abstractmethod
    def objective(self, logs: Logs, generator: TensorGenerator) -> Objective:
        """Move the training data to the device, and return the loss to minimise."""

    @abstractmethod
    def slates_for(self, users: Ids) -> Ids:
        """(B, k) slates for (B,) users whose ids are checked. It runs without gradients."""

    @property
    def item_width(self) -> int:
        features = self.problem.item_features
        return ITEM_DIMENSIONS if features is None else int(features.shape[1])

    @property
    def user_width(self) -> int:
        return USER_DIMENSIONS if self.problem.n_users > 1 else 0

    def setup(self) -> None:
        with seeded_layers(fresh_seed(self.rng, 63)):
            self.network = self.build().to(self.device)

    def fit(self, logs: Logs) -> None:
        logs, settings = self.problem.conform(logs), self.settings
        self._embed(logs)
        generator = TensorGenerator(fresh_seed(self.rng, 63), self.device)
        steps = settings.steps_for(len(logs))
        objective, parameters = self.objective(logs, generator), self.network.parameters()
        for step, losses in descend(parameters, objective, steps, settings.learning_rate):
            self.progress(step, steps, **losses)
        if not all(weights.isfinite().all() for weights in self.network.parameters()):
            raise FloatingPointError(f"training diverged at learning_rate={settings.learning_rate}")

    def act(self, observations: ArrayLike) -> Ids:
        if not hasattr(self, "items"):
            raise RuntimeError("call fit(logs) before act")
        with torch.no_grad():
            return self.slates_for(self.problem.users(observations))

    def tensor(self, values: ArrayLike, dtype: torch.dtype | None = None) -> Tensor:
        return torch.tensor(values, dtype=dtype, device=self.device)

    def _embed(self, logs: Logs) -> None:
        """From the task's item features if it has any, and else from a response model."""
        if self.problem.item_features is not None:
            tables = from_features(self.problem.item_features, logs, self.rng)
        else:
            steps = _step_factor(len(logs)) * self.settings.embedding_steps
            model = borrow_model(self, logs, steps)
            self.response_model = model if model.slate_size == logs.slate_size else None
            tables = model.weights
        self.items = self.tensor(tables["items"])
        self.users = self.tensor(tables.get("users", np.empty((1, 0), np.float32)))


def _step_factor(n_slates: int) -> int:
    return 2 if n_slates > _LARGE_LOGS else 1
