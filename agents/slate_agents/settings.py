"""Agents' settings: declaring the ranges to tune, and reading values that users typed."""

import ast
import dataclasses
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import msgspec

from slate_env.numerics.checks import one_of, real_number

T = TypeVar("T")


class Range(NamedTuple):
    """Where the tuner looks: from `low` to `high`, or among `choices`."""

    low: float | None
    high: float | None
    log: bool
    choices: tuple[Any, ...]
    whole: bool = False


def tunable(
    default: T,
    low: float | None = None,
    high: float | None = None,
    *,
    log: bool = False,
    choices: tuple[T, ...] = (),
) -> T:
    """A dataclass field with a range for the tuner. Users may set values outside the range.

    A field annotated `int` is tuned over whole numbers.
    """
    if not choices:
        real_number("high", high, real_number("low", low, 1e-300 if log else -float("inf")))
    field: T = dataclasses.field(
        default=default, metadata={"range": Range(low, high, log, choices)}
    )
    return field


def ranges(settings_class: type[Any]) -> dict[str, Range]:
    return {
        field.name: field.metadata["range"]._replace(whole=field.type in (int, "int"))
        for field in dataclasses.fields(settings_class)
        if "range" in field.metadata
    }


class Typed(str):
    """A value as it was typed on a command line: `1,2`, `None` or `0.1`, or else just text."""


def make_settings(settings_class: type[T], values: Mapping[str, Any]) -> T:
    """The defaults, changed by `values`, which must suit the types that the fields declare."""
    fields = dataclasses.fields(settings_class)  # type: ignore[arg-type]
    types = {field.name: str(field.type) for field in fields}
    if values and not types:
        raise ValueError(f"this agent has no settings, got {', '.join(values)}")
    read = {}
    for name, value in values.items():
        one_of("setting", name, types)
        read[name] = _read(value, types[name]) if isinstance(value, Typed) else value
    try:
        return msgspec.convert(plain(read), settings_class, strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(f"in the settings {read}: {error}") from None


def _read(text: Typed, declared: str) -> Any:
    is_text = re.match(r"(<class '|typing.)?(Optional\[)?str\b", declared)
    if not is_text or (text == "None" and re.search("None|Optional", declared)):
        with suppress(ValueError, SyntaxError):
            return ast.literal_eval(text)
    return str(text)


def plain(settings: Any) -> dict[str, Any]:
    """A settings dataclass or a dict, as the values that JSON holds. Infinity becomes text."""
    if dataclasses.is_dataclass(settings) and not isinstance(settings, type):
        settings = dataclasses.asdict(settings)
    text = json.dumps(msgspec.to_builtins(dict(settings), enc_hook=_unwrap))
    values: dict[str, Any] = json.loads(text, parse_constant=str)
    return values


def _unwrap(value: Any) -> Any:
    if hasattr(value, "tolist"):  # NumPy's numbers
        return value.tolist()
    raise ValueError(f"a setting must be a number, text, a bool, None or a tuple, got {value!r}")
