"""Python values to a safetensors file and back. Nothing is pickled.

The arrays of each type are joined into one tensor of the file. Everything else is JSON, where each
value that JSON lacks is an object with one key that names its kind.
"""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from slate_agents.problem import Problem
from slate_env.core.candidates import Candidates
from slate_env.numerics.arrays import Array
from slate_env.storage.files import Format, PathLike

_FORMAT = Format("agent", 2, "Agent.save")
_PLAIN = (str, int, float, bool, type(None))
_SEQUENCES: dict[str, type] = {"tuple": tuple, "set": set}
_MAPPINGS: dict[str, type] = {"dict": dict, "Counter": Counter}


@dataclass
class _Tensor:
    values: Array


@dataclass
class _Weights:
    state: Any
    training: list[bool]  # the mode of each of a network's modules


class _Tensors:
    """One for each type, as a file's header could not list an array for each of a million users."""

    def __init__(self) -> None:
        self._parts, self._sizes = defaultdict[str, list[Array]](list), Counter[str]()

    def add(self, array: Any) -> tuple[str, int, tuple[int, ...]]:
        """Its tensor, where it starts there, and its shape."""
        start = self._sizes[name := array.dtype.name]
        self._parts[name].append(np.ravel(array))
        self._sizes[name] += array.size
        return name, start, array.shape

    def joined(self) -> dict[str, Array]:
        return {name: np.concatenate(parts) for name, parts in self._parts.items()}


def write(path: PathLike, header: dict[str, Any], content: dict[str, Any]) -> None:
    packed = _pack(content, tensors := _Tensors(), "content")
    _FORMAT.write_arrays(path, {**header, "content": packed}, tensors.joined())


def read(path: PathLike) -> tuple[str, dict[str, Any], Problem, dict[str, Any]]:
    """The class, the settings, the problem, and attributes that are still to be revived."""
    with _FORMAT.reading(path):
        header, arrays = _FORMAT.read_arrays(path)
        content = _unpack(header["content"], arrays)
        return header["agent"], header["settings"], Problem(**content["problem"]), content["state"]


def has_weights(value: Any) -> bool:
    return hasattr(value, "load_state_dict")


def _modules(value: Any) -> list[Any]:
    """An optimiser has weights to save, and no modules."""
    return list(value.modules()) if hasattr(value, "modules") else []


def revive(value: Any, current: Any, device: str) -> Any:
    """Put tensors on the device, and weights into `current`, the network that they came from."""
    if isinstance(value, _Weights):
        current.load_state_dict(revive(value.state, None, device))
        for module, training in zip(_modules(current), value.training, strict=True):
            module.training = training
        return current
    if isinstance(value, _Tensor):
        import torch

        tensor = torch.tensor(value.values, device=device)
        if isinstance(current, torch.nn.Parameter):  # an optimiser may hold it
            current.data = tensor
            return current
        return tensor
    if isinstance(value, dict):
        return type(value)({key: revive(item, None, device) for key, item in value.items()})
    if isinstance(value, list | tuple):
        return type(value)(revive(item, None, device) for item in value)
    return value


def _pack(value: Any, tensors: _Tensors, name: str, depth: int = 0) -> Any:
    if type(value) in _PLAIN:  # first, as there may be millions
        return value

    def inner(item: Any, key: Any = None) -> Any:
        return _pack(item, tensors, key if depth < 2 else name, depth + 1)

    kind = type(value).__name__
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        return {"array" if isinstance(value, np.ndarray) else "scalar": tensors.add(value)}
    if isinstance(value, np.ndarray) and value.dtype.kind in "TU":
        return {"texts": value.tolist()}
    if isinstance(value, _PLAIN):  # such as an IntEnum
        return value
    if type(value) is list:
        return [inner(item) for item in value]
    if type(value) in _SEQUENCES.values():
        return {kind: [inner(item) for item in value]}
    if type(value) in _MAPPINGS.values():
        return {kind: [[inner(key), inner(item, key)] for key, item in value.items()]}
    if isinstance(value, Candidates):
        return {"candidates": inner([value.starts, value.items])}
    if isinstance(value, spaces.Box):
        return {"box": inner([value.low, value.high])}
    if isinstance(value, spaces.Dict):
        return {"dict_space": inner(list(value.items()))}
    if isinstance(value, spaces.Discrete):
        return {"discrete": [int(value.n), int(value.start)]}
    if isinstance(value, spaces.MultiDiscrete):
        return {"multi_discrete_from": inner([value.nvec, value.start])}
    if isinstance(value, np.random.Generator) and isinstance(value.bit_generator, np.random.PCG64):
        return {"generator": value.bit_generator.state}
    if has_weights(value) and depth == 2:  # an attribute itself, which `revive` can reach
        return {"weights": inner([dict(value.state_dict()), [m.training for m in _modules(value)]])}
    if hasattr(value, "detach"):
        return {"tensor": tensors.add(value.numpy(force=True))}
    raise TypeError(
        f"cannot save self.{name}, which holds a {kind}: keep numeric arrays, networks or plain "
        "values there, or name it in the class's `transient`"
    )


def _unpack(packed: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(packed, list):
        return [_unpack(item, arrays) for item in packed]
    if not isinstance(packed, dict):
        return packed
    ((kind, body),) = packed.items()
    if kind in _SEQUENCES:
        return _SEQUENCES[kind](_unpack(body, arrays))
    if kind in _MAPPINGS:
        return _MAPPINGS[kind](dict(_unpack(body, arrays)))
    if kind == "generator":
        generator = np.random.default_rng()
        generator.bit_generator.state = body
        return generator
    if kind == "candidates":
        return Candidates(*_unpack(body, arrays))
    if kind == "box":
        low, high = _unpack(body, arrays)
        return spaces.Box(low, high, dtype=low.dtype)
    if kind == "dict_space":
        return spaces.Dict(_unpack(body, arrays))
    if kind == "discrete":
        return spaces.Discrete(body[0], start=body[1])
    if kind == "multi_discrete_from":
        counts, start = _unpack(body, arrays)
        return spaces.MultiDiscrete(counts, start=start)
    if kind == "multi_discrete":  # of version 1
        return spaces.MultiDiscrete(_unpack(body, arrays))
    if kind == "weights":
        return _Weights(*_unpack(body, arrays))
    if kind == "texts":
        return np.array(body, np.dtypes.StringDType())
    if isinstance(body, str):  # version 1 had a tensor for each array
        array = arrays[body]
    else:
        name, start, shape = body
        array = arrays[name][start : start + math.prod(shape)].reshape(shape).copy()
    return _Tensor(array) if kind == "tensor" else array[()] if kind == "scalar" else array
