"""A task as a result records it."""

import hashlib
from typing import Any

import msgspec


class Definition(msgspec.Struct, frozen=True):
    """All that decides a task's numbers, as plain values. Unequal ones never share a table."""

    world: str  # an id, or a class's name
    budget: int
    arguments: dict[str, Any]  # a file or an array stands here as the hash of its content
    track: str
    family: str  # the reference track whose agents and columns it has; for those, the track itself
    scored_slates: int
    details: dict[str, Any] = {}  # whatever else the task says, such as its logging policy
    code: str = ""  # the fingerprint of the user's code that it needs
    behaviour: str = ""  # and that of a few slates' feedback in the user's world


def digest(value: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:12]
