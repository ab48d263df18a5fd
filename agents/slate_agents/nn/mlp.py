"""The plain network that most agents are built of."""

import itertools

from torch import Tensor, nn


class MLP(nn.Sequential):
    """Linear layers through these widths, with a ReLU between each two."""

    def __init__(self, *widths: int) -> None:
        layers = [(nn.Linear(a, b), nn.ReLU()) for a, b in itertools.pairwise(widths)]
        super().__init__(*[*itertools.chain(*layers)][:-1])
        self._weights = [(layer.weight, layer.bias) for layer, _ in layers]

    def forward(self, x: Tensor) -> Tensor:
        """Without calling the layers, which for networks this small is a good part of the time."""
        for weight, bias in self._weights[:-1]:
            x = nn.functional.linear(x, weight, bias).relu_()
        return nn.functional.linear(x, *self._weights[-1])
