"""Python values to a safetensors file and back. Nothing is pickled.

Arrays become tensors of the file. Everything else is JSON in its metadata, where each value that
JSON lacks is an object with one key that names its kind.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from slate_agents.problem import Problem
from slate_env.arrays import Array
from slate_env.candidates import Candidates
from slate_env.files import Format, PathLike

_FORMAT = Format("agent", 1, "Agent.save")
_SEQUENCES: dict[str, type] = {"tuple": tuple, "set": set}
_MAPPINGS: dict[str, type] = {"dict": dict, "Counter": Counter}


@dataclass
class _Tensor:
    values: Array


@dataclass
class _Weights:
    state: Any
    training: list[bool]  # the mode of each of a network's modules


def write(path: PathLike, header: dict[str, Any], content: dict[str, Any]) -> None:
    arrays: dict[str, Array] = {}
    _FORMAT.write_arrays(path, {**header, "content": _pack(content, arrays, "content")}, arrays)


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


def _pack(value: Any, arrays: dict[str, Array], name: str, depth: int = 0) -> Any:
    def stored(array: Any) -> str:
        arrays[key := str(len(arrays))] = array
        return key

    def inner(item: Any, key: Any = None) -> Any:
        return _pack(item, arrays, key if depth < 2 else name, depth + 1)

    kind = type(value).__name__
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        return {"array" if isinstance(value, np.ndarray) else "scalar": stored(value)}
    if value is None or isinstance(value, bool | int | float | str):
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
    if isinstance(value, spaces.MultiDiscrete):
        return {"multi_discrete": inner(value.nvec)}
    if isinstance(value, np.random.Generator) and isinstance(value.bit_generator, np.random.PCG64):
        return {"generator": value.bit_generator.state}
    if has_weights(value) and depth == 2:  # an attribute itself, which `revive` can reach
        return {"weights": inner([dict(value.state_dict()), [m.training for m in _modules(value)]])}
    if hasattr(value, "detach"):
        return {"tensor": stored(value.numpy(force=True))}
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
    if kind == "multi_discrete":
        return spaces.MultiDiscrete(_unpack(body, arrays))
    if kind == "weights":
        return _Weights(*_unpack(body, arrays))
    array = arrays[body]
    return _Tensor(array) if kind == "tensor" else array[()] if kind == "scalar" else array
