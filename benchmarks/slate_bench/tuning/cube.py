"""An Optuna search space as a unit cube, with a coordinate for each parameter."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from slate_env.numerics.arrays import Floats


class Cube:
    def __init__(self, space: Mapping[str, BaseDistribution]) -> None:
        self._space = space
        self._axes = [_axis(distribution) for distribution in space.values()]
        self.dimensions = len(space)

    def point(self, params: Mapping[str, Any]) -> list[float]:
        values = (kind.to_internal_repr(params[name]) for name, kind in self._space.items())
        return [float(axis.to_unit(value)) for axis, value in zip(self._axes, values, strict=True)]

    def params(self, point: Floats) -> dict[str, Any]:
        return {
            name: kind.to_external_repr(float(axis.from_unit(coordinate)))
            for (name, kind), axis, coordinate in zip(
                self._space.items(), self._axes, point, strict=True
            )
        }

    def features(self, points: Floats) -> Floats:
        """The surrogate's inputs for (B, dimensions) points: steps rounded, choices one-hot."""
        columns = []
        for kind, axis, coordinates in zip(self._space.values(), self._axes, points.T, strict=True):
            values = axis.from_unit(coordinates)
            if not isinstance(kind, CategoricalDistribution):
                columns.append(axis.to_unit(values))
            elif len(kind.choices) == 2:
                columns.append(values)
            else:
                columns += [values == choice for choice in range(len(kind.choices))]
        return np.column_stack(columns).astype(float)


class _Axis:
    """A range scaled to [0, 1], widened by half a step so that its ends are equally likely."""

    def __init__(self, low: float, high: float, step: float | None, log: bool) -> None:
        self._low, self._high, self._step, self._log = low, high, step, log
        margin = (step or 0) / 2
        self._start, self._end = self._scaled(low - margin), self._scaled(high + margin)

    def to_unit(self, value: Any) -> Any:
        return (self._scaled(value) - self._start) / (self._end - self._start)

    def from_unit(self, coordinate: Any) -> Any:
        scaled = self._start + coordinate * (self._end - self._start)
        value = np.exp(scaled) if self._log else scaled
        if self._step:
            value = self._low + np.round((value - self._low) / self._step) * self._step
        return np.clip(value, self._low, self._high)

    def _scaled(self, value: Any) -> Any:
        return np.log(value) if self._log else value


def _axis(kind: BaseDistribution) -> _Axis:
    if isinstance(kind, CategoricalDistribution):
        return _Axis(0, len(kind.choices) - 1, 1, log=False)
    assert isinstance(kind, FloatDistribution | IntDistribution)
    return _Axis(kind.low, kind.high, kind.step, kind.log)
