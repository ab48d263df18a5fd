"""The settings of skip-gram."""

from dataclasses import dataclass

from slate_env.numerics.checks import real_number, whole_number


@dataclass(frozen=True, kw_only=True)
class SkipGram:
    dimensions: int = 32
    """Of each vector."""
    window: int = 5
    """The furthest click that is a context of another."""
    negatives: int = 5
    """Drawn from all items, for each context."""
    epochs: int = 20
    """Passes over the visits."""
    learning_rate: float = 0.15
    """It falls linearly to 0."""
    no_purchase_context: bool = False
    """By default, what a visit bought is a context of all of its clicks."""
    market_negatives: int = 2
    """Further negatives from the item's own market or category, where the clicks have one."""
    seed: int = 0
    """Fixes the initial vectors and every draw."""

    def __post_init__(self) -> None:
        whole_number("dimensions", self.dimensions, 1, 1024)
        whole_number("window", self.window, 1, 1000)
        whole_number("negatives", self.negatives, 1, 100)
        whole_number("epochs", self.epochs, 1, 10_000)
        real_number("learning_rate", self.learning_rate, 1e-6, 0.5)
        whole_number("market_negatives", self.market_negatives, 0, 100)
        whole_number("seed", self.seed, 0)
