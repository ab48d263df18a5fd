"""The LSTM baselines of the List-CVAE paper (Jiang et al., 2019, section 4.1)."""

from dataclasses import dataclass

import numpy as np
from torch import nn

from slate_agents.nn.neural import WholeSlateSettings
from slate_agents.rankers.ranker import Ranker, mean_clicks, tunable_hidden, tunable_learning_rate
from slate_agents.rankers.scorers import SequenceScorer
from slate_agents.settings import tunable
from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Array
from slate_env.numerics.checks import real_number


class GreedyLSTM(Ranker):
    """Learns from whole slates, and shows the top k items for the first position."""

    @dataclass(frozen=True)
    class Settings(WholeSlateSettings):
        batch_size: int = 128
        # Label smoothing towards the item's click rate at that position. It scales both the
        # effects of the items above and the label noise by (1 - shrinkage).
        shrinkage: float = tunable(0.52, 0.0, 0.9)
        hidden: int = tunable_hidden(39, most=64)
        learning_rate: float = tunable_learning_rate(0.014)
        forget_bias: float = tunable(1.1, -3.0, 3.0)

        def __post_init__(self) -> None:
            super().__post_init__()
            real_number("forget_bias", self.forget_bias)
            real_number("shrinkage", self.shrinkage, 0, 1)

    settings: Settings

    def build(self) -> nn.Module:
        width = self.item_width + self.user_width
        return SequenceScorer(width, self.settings.hidden, self.settings.forget_bias)

    def targets(self, logs: Logs) -> Array:
        rates, share = mean_clicks(logs, by_position=True), np.float32(self.settings.shrinkage)
        return share * rates + (1 - share) * logs.clicks


class ARLSTM(GreedyLSTM):
    """Autoregressive: shows the best next item, given those above it."""

    @dataclass(frozen=True)
    class Settings(GreedyLSTM.Settings):
        hidden: int = tunable_hidden(64, most=64)
        learning_rate: float = tunable_learning_rate(0.021)
        forget_bias: float = tunable(-0.94, -3.0, 3.0)
        shrinkage: float = tunable(0.67, 0.0, 0.9)

    autoregressive = True
