"""A Gymnasium spec that can be written as JSON when its arguments hold arrays."""

import dataclasses
import enum
import os
from typing import Any, Self

import numpy as np
from gymnasium.envs.registration import EnvSpec


class JsonSpec(EnvSpec):
    """Arrays become lists only in `to_json`, so a large catalogue costs nothing until then.

    Gymnasium's wrappers copy the spec with its class, so their arguments are covered too.
    """

    @classmethod
    def from_spec(cls, spec: EnvSpec) -> Self:
        return cls(**_fields(spec))

    def to_json(self) -> str:
        return _with_json_values(self).to_json()

    def __eq__(self, other: object) -> bool:
        """It equals the `EnvSpec` that is read from its JSON."""
        return isinstance(other, EnvSpec) and _with_json_values(self) == _with_json_values(other)


def _fields(spec: EnvSpec) -> dict[str, Any]:
    return {f.name: getattr(spec, f.name) for f in dataclasses.fields(spec) if f.init}


def _with_json_values(spec: EnvSpec) -> EnvSpec:
    plain = EnvSpec(**_fields(spec))
    plain.kwargs = _json_value(spec.kwargs)
    plain.additional_wrappers = tuple(
        dataclasses.replace(wrapper, kwargs=_json_value(wrapper.kwargs))
        for wrapper in spec.additional_wrappers
    )
    return plain


def _json_value(value: Any) -> Any:
    """The same argument in the types that JSON has. No digit of a number is lost."""
    if isinstance(value, dict):
        return {name: _json_value(part) for name, part in value.items()}
    if isinstance(value, list | tuple | range):
        return [_json_value(part) for part in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, enum.Enum):
        return value.value
    if hasattr(value, "__array__") and not isinstance(value, type):  # also a tensor or a data frame
        return (value if hasattr(value, "tolist") else np.asarray(value)).tolist()
    return value
