"""The networks that give a click logit to each item of a slate.

Each maps (B, m, d) inputs, which start at some position and follow some state, to (B, m) logits
and the state after them.
"""

from typing import TypeAlias

import torch
from torch import Tensor, nn

from slate_agents.nn.mlp import MLP

State: TypeAlias = tuple[Tensor, ...]  # each (1, B, hidden); empty at the top of a slate


class ItemScorer(nn.Module):
    """Two hidden layers on the item and the user, and on the position if `positions` is not 0."""

    def __init__(self, width: int, hidden: int, positions: int = 0) -> None:
        super().__init__()
        self.positions = positions
        self.layers = MLP(width + positions, hidden, hidden, 1)

    def forward(self, x: Tensor, position: int = 0, state: State = ()) -> tuple[Tensor, State]:
        if self.positions:
            one_hot = torch.eye(self.positions, device=x.device)[position : position + x.shape[1]]
            x = torch.cat([x, one_hot.expand(len(x), -1, -1)], dim=2)
        return self.layers(x)[..., 0], state


class SequenceScorer(nn.Module):
    """An LSTM down the slate, between dense layers."""

    def __init__(self, width: int, hidden: int, forget_bias: float) -> None:
        super().__init__()
        self.before = nn.Sequential(nn.Linear(width, hidden), nn.ReLU())
        self.lstm = nn.LSTM(hidden, hidden, batch_first=True)
        self.after = MLP(hidden, hidden, 1)
        # PyTorch orders the gates as input, forget, cell, output.
        self.lstm.get_parameter("bias_ih_l0").data[hidden : 2 * hidden] += forget_bias

    def forward(self, x: Tensor, position: int = 0, state: State = ()) -> tuple[Tensor, State]:
        outputs, state = self.lstm(self.before(x), state or None)
        return self.after(outputs)[..., 0], state
