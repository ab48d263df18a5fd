"""The position-based model: each item is clicked on its own, if it is examined and attractive."""

from slate_env.numerics.arrays import Floats
from slate_env.numerics.compiled import inline_kernel


@inline_kernel
def to_position_probs(odds: Floats, decay: float) -> None:
    """Replace (k,) odds of attraction by click probabilities, in place.

    Position i is examined with probability decay^i.
    """
    examined = 1.0
    for i in range(len(odds)):
        odds[i] = examined * (odds[i] / (1 + odds[i]))
        examined *= decay
