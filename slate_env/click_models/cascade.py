"""The cascade model: a user reads from the top, and clicks the first attractive item."""

from slate_env.numerics.arrays import Floats
from slate_env.numerics.compiled import inline_kernel


@inline_kernel
def to_cascade_probs(odds: Floats, continuation: float) -> None:
    """Replace (k,) odds of attraction by click probabilities, in place.

    After an item that is not clicked, the user reads on with probability `continuation`.
    """
    examined = 1.0
    for i in range(len(odds)):
        attraction = odds[i] / (1 + odds[i])
        odds[i] = examined * attraction
        examined *= 1 - attraction
        examined *= continuation
