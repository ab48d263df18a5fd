"""Seeded randomness for PyTorch, which leaves the global generator as it was."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor


class TensorGenerator:
    """A seeded generator of random tensors on one device."""

    def __init__(self, seed: int, device: str) -> None:
        self._source = torch.Generator(device).manual_seed(seed)
        self.device = self._source.device

    def integers(self, count: int, *shape: int) -> Tensor:
        """Uniform draws from 0 to count - 1."""
        return torch.randint(count, shape, generator=self._source, device=self.device)

    def normals(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self._source, device=self.device)

    def permutation(self, count: int) -> Tensor:
        return torch.randperm(count, generator=self._source, device=self.device)


@contextmanager
def seeded_layers(seed: int) -> Iterator[None]:
    """Seed the global generator, from which new layers draw their weights, then restore it."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
