"""The multilayer perceptron that most agents are built from."""

import itertools

from torch import Tensor, nn


class MLP(nn.Sequential):
    """Linear layers through these widths, with a ReLU between each two."""

    def __init__(self, *widths: int) -> None:
        layers = [(nn.Linear(a, b), nn.ReLU()) for a, b in itertools.pairwise(widths)]
        super().__init__(*[*itertools.chain(*layers)][:-1])
        self._weights = [(layer.weight, layer.bias) for layer, _ in layers]

    def forward(self, x: Tensor) -> Tensor:
        """Bypasses the layers' `__call__`, whose overhead matters in networks this small."""
        for weight, bias in self._weights[:-1]:
            x = nn.functional.linear(x, weight, bias).relu_()
        return nn.functional.linear(x, *self._weights[-1])
