"""The last slate, its clicks and the user's state, as text or as a picture."""

from typing import Any

import numpy as np

from slate_env.core.world import World
from slate_env.numerics.arrays import Array, Bools, Floats, Ids
from slate_env.numerics.checks import one_of

METADATA: dict[str, Any] = {"render_modes": ["ansi", "rgb_array"], "render_fps": 2}

_EMPTY = -1
_TILE, _GAP, _COLUMNS, _CAPTION = 72, 8, 10, 24  # pixels, but for the count of columns
_GAUGE, _GAUGE_INKS = 40, ("#0072b2", "#d55e00", "#7a4fb5")


class Renderer:
    """Remembers what each environment showed last, and draws it."""

    def __init__(self, render_mode: str, rows: int, world: World) -> None:
        self._mode = one_of("render_mode", render_mode, METADATA["render_modes"])
        self._world, self._states = world, np.empty(0)
        self._slates = np.full((rows, world.slate_size), _EMPTY)
        self._clicks = np.zeros(self._slates.shape, np.bool_)

    def show(self, slates: Ids, clicks: Bools, states: Array) -> None:
        """The states are those that the slates led to."""
        self._slates[:], self._clicks[:], self._states = slates, clicks, states.copy()

    def clear(self, states: Array, rows: Bools | slice = slice(None)) -> None:
        self._slates[rows], self._clicks[rows] = _EMPTY, False
        self._states = self._states if len(self._states) else states.copy()
        self._states[rows] = states[rows]

    def frames(self) -> list[str | Array]:
        draw = _text if self._mode == "ansi" else _picture
        return [
            draw(
                ["-" if item == _EMPTY else str(item) for item in slate],
                self._clicks[row],
                self._world.gauges(self._states[row]) if len(self._states) else {},
            )
            for row, slate in enumerate(self._slates)
        ]


def _caption(clicks: Bools) -> str:
    return f"{clicks.sum()} of {len(clicks)} clicked"


def _text(labels: list[str], clicks: Bools, gauges: dict[str, Floats]) -> str:
    cells = (f"[{text}]" if hit else f" {text} " for text, hit in zip(labels, clicks, strict=True))
    lines = (f"{name} {' '.join(f'{x:.2f}' for x in row)}\n" for name, row in gauges.items())
    return f"{' '.join(cells)}  {_caption(clicks)}\n{''.join(lines)}"


def _picture(labels: list[str], clicks: Bools, gauges: dict[str, Floats]) -> Array:
    from PIL import Image, ImageDraw

    pitch = _TILE + _GAP
    columns, rows = (
        min(max(len(labels), 2, 3 * bool(gauges)), _COLUMNS),
        -(-len(labels) // _COLUMNS),
    )
    width, height = columns * pitch + _GAP, rows * pitch + _GAP + _CAPTION
    image = Image.new("RGB", (width, height + len(gauges) * (_GAUGE + _GAP)), "white")
    pen = ImageDraw.Draw(image)
    for position, (label, hit) in enumerate(zip(labels, clicks, strict=True)):
        left, top = _GAP + position % _COLUMNS * pitch, _GAP + position // _COLUMNS * pitch
        paper, ink = ("#1b7f5c", "white") if hit else ("#e8eaed", "#202124")
        pen.rounded_rectangle((left, top, left + _TILE, top + _TILE), 8, paper)
        pen.text((left + 6, top + 4), str(position), ink, font_size=10)
        pen.text((left + _TILE / 2, top + _TILE / 2), label, ink, anchor="mm", font_size=16)
    pen.text((_GAP, rows * pitch + _GAP), _caption(clicks), "#202124", font_size=14)
    for number, (name, levels) in enumerate(gauges.items()):
        top, ink = height + number * (_GAUGE + _GAP), _GAUGE_INKS[number % len(_GAUGE_INKS)]
        pen.text((_GAP, top + _GAUGE / 2), name, "#202124", anchor="lm", font_size=14)
        edges = np.linspace(pitch + _GAP, width - _GAP, len(levels) + 1)
        for left, right, level in zip(edges, edges[1:], levels, strict=False):
            right = max(right - 2, left)
            pen.rectangle((left, top, right, top + _GAUGE), "#e8eaed")
            pen.rectangle((left, top + _GAUGE * (1 - level), right, top + _GAUGE), ink)
    return np.array(image)
