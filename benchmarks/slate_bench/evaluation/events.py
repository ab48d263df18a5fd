"""What a run tells the outside while it trains."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias


class Event(NamedTuple):
    done: float  # the share of training
    point: dict[str, float] | None = None  # a new point of the learning curve


Listener: TypeAlias = Callable[[Event], None]


def ignore(_: Event) -> None:
    """The listener of a run that nobody watches."""
