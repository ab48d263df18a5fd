"""A world's further feedback, in the types that `info` has after a step and a reset alike."""

from collections.abc import Mapping

import numpy as np

from slate_env.core.world import World
from slate_env.numerics.arrays import Array


def typed_signals(signals: Mapping[str, Array]) -> dict[str, Array]:
    return {n: np.array(x, np.bool_ if n == "shown" else float) for n, x in signals.items()}


def no_signals(world: World, shape: tuple[int, ...]) -> dict[str, Array]:
    return typed_signals(dict.fromkeys(world.signals, np.zeros(shape)))
