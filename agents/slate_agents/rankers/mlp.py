"""The MLP baselines of the List-CVAE paper (Jiang et al., 2019, section 4.1)."""

from dataclasses import dataclass

from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from slate_agents.nn.neural import NeuralSettings
from slate_agents.rankers.ranker import Ranker, mean_clicks, tunable_hidden, tunable_learning_rate
from slate_agents.rankers.scorers import ItemScorer
from slate_agents.settings import tunable
from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Array
from slate_env.numerics.checks import real_number
from slate_env.training.descent import Losses


class GreedyMLP(Ranker):
    """Pointwise: learns each item's click rate, and shows the top k in order."""

    @dataclass(frozen=True)
    class Settings(NeuralSettings):
        batch_size: int = 64
        hidden: int = tunable_hidden(144)
        learning_rate: float = tunable_learning_rate(0.0039)

    def build(self) -> nn.Module:
        return ItemScorer(self.item_width + self.user_width, self.settings.hidden)

    def targets(self, logs: Logs) -> Array:
        return mean_clicks(logs, by_position=False)


class PairwiseMLP(GreedyMLP):
    """Adds a pairwise hinge loss, which ranks a slate's clicked items above the others."""

    @dataclass(frozen=True)
    class Settings(GreedyMLP.Settings):
        hidden: int = tunable_hidden(123)
        learning_rate: float = tunable_learning_rate(0.005)
        alpha: float = tunable(0.85, 0.0, 1.0)  # the cross-entropy's share of the loss
        margin: float = tunable(0.38, 0.01, 1.0)  # η, between two click probabilities

        def __post_init__(self) -> None:
            super().__post_init__()
            real_number("alpha", self.alpha, 0, 1)
            real_number("margin", self.margin, 0)

    settings: Settings

    def losses(self, logits: Tensor, targets: Tensor, clicks: Tensor) -> Losses:
        # The mean over all of a slate's pairs, where the paper draws one of them.
        p, pairs = logits.sigmoid(), clicks[:, :, None] & ~clicks[:, None, :]
        hinges = (self.settings.margin - p[:, :, None] + p[:, None, :]).relu()
        counts = pairs.sum(dim=(1, 2))
        per_slate = (hinges * pairs).sum(dim=(1, 2)) / counts.clamp(min=1)
        ranking = per_slate.sum() / (counts > 0).sum().clamp(min=1)
        entropy, alpha = binary_cross_entropy_with_logits(logits, targets), self.settings.alpha
        loss = alpha * entropy + (1 - alpha) * ranking
        return {"loss": loss, "cross_entropy": entropy, "ranking": ranking}


class PositionMLP(Ranker):
    """Learns each item's click rate at each position, and shows the first position's top k."""

    @dataclass(frozen=True)
    class Settings(NeuralSettings):
        batch_size: int = 64
        hidden: int = tunable_hidden(192)
        learning_rate: float = tunable_learning_rate(0.0079)

    def build(self) -> nn.Module:
        width = self.item_width + self.user_width
        return ItemScorer(width, self.settings.hidden, self.problem.slate_size)

    def targets(self, logs: Logs) -> Array:
        return mean_clicks(logs, by_position=True)


class ARPositionMLP(PositionMLP):
    """Autoregressive: shows the best item for each position in turn."""

    @dataclass(frozen=True)
    class Settings(PositionMLP.Settings):
        hidden: int = tunable_hidden(192)
        learning_rate: float = tunable_learning_rate(0.0073)

    autoregressive = True
