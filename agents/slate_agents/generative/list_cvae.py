"""List-CVAE (Jiang et al., 2019, section 3.3): p(slate | response), sampled for all clicks."""

import functools
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from slate_agents.nn.mlp import MLP
from slate_agents.nn.neural import NeuralAgent, Objective, WholeSlateSettings
from slate_agents.nn.partition import log_partition
from slate_agents.settings import tunable
from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Ids
from slate_env.numerics.checks import one_of, real_number, whole_number
from slate_env.search.retrieval import Retrieval
from slate_env.training.descent import Losses
from slate_env.training.generator import TensorGenerator

_BLOCK = 2048  # slates decoded at a time


class ListCVAE(NeuralAgent):
    """A conditional variational auto-encoder over whole slates."""

    @dataclass(frozen=True)
    class Settings(WholeSlateSettings):
        batch_size: int = 256
        hidden: int = tunable(128, 32, 192, log=True)
        learning_rate: float = tunable(0.002, 3e-4, 1e-2, log=True)
        # β rises linearly from beta_start × beta to beta over the first `warmup` of training.
        beta: float = tunable(1.0, 0.003, 10.0, log=True)
        beta_start: float = 0.0
        warmup: float = tunable(0.1, 0.0, 1.0)
        condition: Literal["sum", "vector"] = tunable("vector", choices=("sum", "vector"))
        prior: Literal["learned", "fixed"] = tunable("learned", choices=("learned", "fixed"))
        latent: int = 16
        logits: int = 1000  # a larger catalogue trains on the true item and uniform negatives

        def __post_init__(self) -> None:
            super().__post_init__()
            real_number("beta", self.beta, 0)
            real_number("beta_start", self.beta_start, 0)
            real_number("warmup", self.warmup, 0, 1)
            one_of("condition", self.condition, ("sum", "vector"))
            one_of("prior", self.prior, ("learned", "fixed"))
            whole_number("latent", self.latent, 1, 1024)
            whole_number("logits", self.logits, 2)

    settings: Settings
    network: nn.ModuleDict
    transient = (*NeuralAgent.transient, "retrieval")

    @functools.cached_property
    def retrieval(self) -> Retrieval:
        return Retrieval(self.items.numpy(force=True))

    def fit(self, logs: Logs) -> None:
        vars(self).pop("retrieval", None)  # other logs give other embeddings
        super().fit(logs)

    def build(self) -> nn.Module:
        k, latent, hidden = self.problem.slate_size, self.settings.latent, self.settings.hidden
        slate = k * self.item_width
        condition = (1 if self.settings.condition == "sum" else k) + self.user_width
        parts = {
            "encoder": MLP(slate + condition, hidden, hidden, 2 * latent),
            "decoder": MLP(latent + condition, hidden, hidden, slate),
        }
        if self.settings.prior == "learned":
            parts["prior"] = MLP(condition, 16, 32, 2 * latent)
        return nn.ModuleDict(parts)

    def condition(self, clicks: Tensor, users: Tensor) -> Tensor:
        """c: the response or its sum, scaled to run from -1 to 1, and the user's embedding."""
        response = torch.where(clicks, 1.0, -1.0)
        if self.settings.condition == "sum":
            response = response.mean(dim=1, keepdim=True)
        if not self.user_width:
            return response
        return torch.cat([response, embedding(users, self.users)], dim=1)

    def prior(self, c: Tensor) -> tuple[Tensor, ...]:
        """The mean and the log of the standard deviation of p(z | c)."""
        if self.settings.prior == "fixed":
            return c.new_zeros(len(c), 2 * self.settings.latent).chunk(2, dim=1)
        return tuple(self.network["prior"](c).chunk(2, dim=1))

    def decode(self, z: Tensor, c: Tensor) -> Tensor:
        """(B, k, d) vectors, whose dot products with the items are each position's logits."""
        vectors: Tensor = self.network["decoder"](torch.cat([z, c], dim=1))
        return vectors.view(len(z), self.problem.slate_size, self.item_width)

    def beta(self, done: Tensor) -> Tensor:
        settings = self.settings
        rise = (done / settings.warmup).clamp(max=1) if settings.warmup else torch.ones_like(done)
        return settings.beta * (settings.beta_start + (1 - settings.beta_start) * rise)

    def objective(self, logs: Logs, generator: TensorGenerator) -> Objective:
        slates, clicks, users = map(self.tensor, (logs.slates, logs.clicks, logs.users))
        batch, latent = self.settings.batch_size, self.settings.latent

        def losses(done: Tensor) -> Losses:
            rows = generator.integers(len(logs), batch)
            shown = embedding(slates.index_select(0, rows), self.items)
            c = self.condition(clicks.index_select(0, rows), users.index_select(0, rows))
            mean, log_std = self.network["encoder"](torch.cat([shown.flatten(1), c], 1)).chunk(2, 1)
            z = mean + log_std.exp() * generator.normals(batch, latent)
            # Both terms are summed within a slate and averaged over the batch, so that β means
            # the same at any batch size.
            reconstruction = self._cross_entropy(self.decode(z, c), shown, generator).sum() / batch
            kl = gaussian_kl(mean, log_std, *self.prior(c)).sum() / batch
            loss = self.beta(done) * kl + reconstruction
            return {"loss": loss, "kl": kl, "reconstruction": reconstruction}

        return losses

    def slates_for(self, users: Ids) -> Ids:
        slates = np.empty((len(users), self.problem.slate_size), np.int64)
        for start in range(0, len(users), _BLOCK):
            block = users[start : start + _BLOCK]
            noise = self.rng.standard_normal((len(block), self.settings.latent), np.float32)
            slates[start : start + _BLOCK] = self.generate(self.tensor(noise), self.tensor(block))
        return slates

    def generate(self, noise: Tensor, users: Tensor) -> Ids:
        """(B, k) slates for the ideal response, at z = prior mean + (B, latent) `noise` × std."""
        c = self.condition(
            noise.new_ones(len(users), self.problem.slate_size, dtype=torch.bool), users
        )
        mean, log_std = self.prior(c)
        vectors = self.decode(mean + log_std.exp() * noise, c).numpy(force=True)
        candidates, repeats = self.problem.candidates, self.problem.repeats
        return self.retrieval.slates_among(candidates, users.numpy(force=True), vectors, repeats)

    def _cross_entropy(self, vectors: Tensor, shown: Tensor, generator: TensorGenerator) -> Tensor:
        """The (B, k) losses of the k softmaxes. A batch shares its negatives."""
        true = (vectors * shown).sum(dim=2)
        n_items, logits = self.problem.n_items, self.settings.logits
        if n_items <= logits:
            return log_partition(vectors, self.items) - true
        negatives = embedding(generator.integers(n_items, logits - 1), self.items)
        return torch.logaddexp(true, log_partition(vectors, negatives)) - true


def gaussian_kl(mean: Tensor, log_std: Tensor, to_mean: Tensor, to_log_std: Tensor) -> Tensor:
    """KL(first ‖ second) for each dimension of two diagonal Gaussians."""
    log_ratio = log_std - to_log_std
    distance = (mean - to_mean) / to_log_std.exp()
    return 0.5 * ((2 * log_ratio).expm1() + distance * distance) - log_ratio
