"""Points and lines, written straight as SVG.

Matplotlib takes seconds for a page, which is too long for a report that is redrawn while its search runs.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

import numpy as np
from numpy.typing import ArrayLike

from raymeta.report.style import GREY, GRID, INK, shortened

PIXELS = 96  # in an inch
MARGIN = 0.04  # of an axis, beyond each of its ends
LEFT, RIGHT, TOP, BOTTOM = 66, 14, 10, 44  # pixels around a plot, for its labels
CHARACTER = 6.5  # pixels, about
TICKS, MOST_NAMES = 5, 12
HOVER = "<style>.marked:hover{stroke:#1f2933;stroke-width:2.5;opacity:1}</style>"


@dataclass(frozen=True)
class Scale:
    """An axis from `low` to `high`. With `names`, those stand at 0, 1, 2 and so on."""

    title: str
    low: float
    high: float
    log: bool = False
    whole: bool = False  # whether its ticks must be whole numbers
    names: Sequence[str] = ()

    @classmethod
    def of_names(cls, title: str, names: Sequence[str]) -> "Scale":
        return cls(title, -0.4, len(names) - 0.6, names=names)

    def shares(self, values: ArrayLike) -> np.ndarray:
        """Where the values lie along it, from 0 to 1. Those beyond an end lie in the margin there."""
        values = np.asarray(values, float)
        inside, low, high = values.clip(self.low, self.high), self.low, self.high
        if self.log:
            inside, low, high = np.log(inside), math.log(low), math.log(high)
        half_width = high / 2 - low / 2  # the whole may overflow
        shares = (inside / 2 - low / 2) / half_width if half_width else inside * 0 + 0.5
        shares = MARGIN + shares * (1 - 2 * MARGIN)
        return np.select([values < self.low, values > self.high], [0, 1], shares)

    def ticks(self) -> list[tuple[float, str]]:
        """The share and the text of each."""
        if self.names:
            places = range(0, len(self.names), math.ceil(len(self.names) / MOST_NAMES))
            return [(float(self.shares(place)), self.names[place]) for place in places]
        values = self._powers() if self.log and self.high >= 10 * self.low else self._round_numbers()
        return [(float(self.shares(value)), f"{value:z.10g}") for value in values]

    def _powers(self) -> list[float]:
        first, last = math.floor(math.log10(self.low)), math.floor(math.log10(self.high))
        factors = (1, 3) if last - first < 3 else (1,)
        exponents = range(last, first - 1, -max((last - first) // (TICKS - 1), 1))
        values = [float(f"{factor}e{exponent}") for exponent in exponents for factor in factors]
        return [value for value in values if self.low <= value <= self.high]

    def _round_numbers(self) -> list[float]:
        least_step = self.high / TICKS - self.low / TICKS
        if least_step <= 1e-10 * abs(self.high):  # their labels would all read the same
            return [self.low]
        power = 10.0 ** math.floor(math.log10(least_step))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least_step)
        step = max(step, 1) if self.whole else step
        counts = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [min(max(count * step, self.low), self.high) for count in counts]


class Canvas:
    """One figure, `width` by `height` inches. Its methods take pixels from the upper left."""

    def __init__(self, width: float, height: float) -> None:
        self.width, self.height = round(width * PIXELS), round(height * PIXELS)
        self._parts: list[str] = []

    def svg(self) -> str:
        size = f'width="{self.width}" height="{self.height}" viewBox="0 0 {self.width} {self.height}"'
        font = f'font-family="DejaVu Sans, sans-serif" font-size="11" fill="{INK}"'
        start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>'
        return "\n".join([start, HOVER, *self._parts, "</svg>"])

    def text(self, x: float, y: float, text: str, anchor: str = "middle", room: float = 400) -> None:
        """It is shortened to about `room` pixels, and stays legible on top of lines."""
        halo = 'stroke="#fff" stroke-width="3" paint-order="stroke"'
        self._text(f'x="{x:.0f}" y="{y + 4:.0f}" text-anchor="{anchor}" {halo}', text, room)

    def upright_text(self, x: float, y: float, text: str, room: float) -> None:
        self._text(f'transform="translate({x:.0f} {y:.0f}) rotate(-90)" text-anchor="middle"', text, room)

    def line(
        self, x: ArrayLike, y: ArrayLike, colour: str, width: float = 1, opacity: float = 1, tip: str = ""
    ) -> None:
        """It breaks at NaN. The `tip` shows under the pointer."""
        path, command = [], "M"
        for left, top in zip(np.ravel(x).tolist(), np.ravel(y).tolist(), strict=True):
            if math.isnan(left + top):
                command = "M"
            else:
                path.append(f"{command}{left:.1f} {top:.1f}")
                command = "L"
        pen = f'fill="none" stroke="{colour}" stroke-width="{width}" opacity="{opacity}"'
        self._shape("path", f'd="{"".join(path)}" {pen}', tip)

    def dot(self, x: float, y: float, colour: str, radius: float, opacity: float, tip: str) -> None:
        place = f'cx="{x:.1f}" cy="{y:.1f}" r="{radius}"'
        self._shape("circle", f'{place} fill="{colour}" opacity="{opacity}"', tip)

    def bar(self, x: float, y: float, width: float, height: float, colour: str) -> None:
        place = f'x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}"'
        self._shape("rect", f'{place} fill="{colour}"', "")

    def _text(self, attributes: str, text: str, room: float) -> None:
        shown = shortened(text, max(int(room / CHARACTER), 4))
        self._parts.append(f"<text {attributes}>{escape(shown)}</text>")

    def _shape(self, tag: str, attributes: str, tip: str) -> None:
        if tip:
            title = f"<title>{escape(shortened(tip, 300))}</title>"
            self._parts.append(f'<{tag} class="marked" {attributes}>{title}</{tag}>')
        else:
            self._parts.append(f"<{tag} {attributes}/>")


class Plot:
    """Two axes on a canvas. With a `grid` of (rows, columns), they fill the cell with that `index`."""

    def __init__(
        self, canvas: Canvas, x: Scale, y: Scale, grid: tuple[int, int] = (1, 1), index: int = 0
    ) -> None:
        self._canvas, self._x, self._y = canvas, x, y
        rows, columns = grid
        row, column = divmod(index, columns)
        width, height = canvas.width / columns, canvas.height / rows
        self._left, self._width = column * width + LEFT, width - LEFT - RIGHT
        self._bottom, self._height = (row + 1) * height - BOTTOM, height - TOP - BOTTOM
        self._draw_axes()

    def dots(self, x: ArrayLike, y: ArrayLike, colour: str, tips: Sequence[str], radius: float = 3) -> None:
        opacity = 0.8 if len(tips) <= 100 else 0.5
        for left, top, tip in zip(*self._pixels(x, y), tips, strict=True):
            self._canvas.dot(left, top, colour, radius, opacity, tip)

    def crosses(self, x: ArrayLike, y: ArrayLike, colour: str, tips: Sequence[str]) -> None:
        strokes_x, strokes_y = np.array([[-3, 3, math.nan, -3, 3], [-3, 3, math.nan, 3, -3]])
        for left, top, tip in zip(*self._pixels(x, y), tips, strict=True):
            self._canvas.line(left + strokes_x, top + strokes_y, colour, 1.5, tip=tip)

    def line(
        self, x: ArrayLike, y: ArrayLike, colour: str, width: float = 2, opacity: float = 1, tip: str = ""
    ) -> None:
        self._canvas.line(*self._pixels(x, y), colour, width, opacity, tip)

    def _pixels(self, x: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        return self._left + self._width * self._x.shares(x), self._bottom - self._height * self._y.shares(y)

    def _draw_axes(self) -> None:
        canvas, left, bottom = self._canvas, self._left, self._bottom
        right, top = left + self._width, bottom - self._height
        for share, text in self._y.ticks():
            height = bottom - share * self._height
            canvas.line([left, right], [height, height], GRID)
            canvas.text(left - 5, height, text, "end")
        ticks = self._x.ticks()
        for share, text in ticks:
            place = left + share * self._width
            canvas.line([place, place], [bottom, bottom + 4], GREY)
            canvas.text(place, bottom + 13, text, room=self._width / len(ticks) if self._x.names else 400)
        canvas.line([left, left, right], [top, bottom, bottom], GREY)
        canvas.text((left + right) / 2, bottom + 31, self._x.title, room=self._width)
        canvas.upright_text(left - LEFT + 11, (top + bottom) / 2, self._y.title, self._height)
