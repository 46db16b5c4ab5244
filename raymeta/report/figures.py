"""The figures' common style, and their way into SVG. No pyplot, so no backend or figure list is touched."""

import io
import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.patheffects import Normal
from matplotlib.rcsetup import cycler
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike

from raymeta.report.style import COLOURS, FULL, GREY, GRID, HALF, INK, shortened
from raymeta.report.style import PALE as PALE

DIVERGING = "RdBu_r"
SLANTED: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}  # for long tick labels

_STYLE: dict[Any, Any] = {
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "axes.titley": 1.0,  # a fixed place saves measuring every tick label again
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 9,
    "grid.color": GRID,
    "legend.fontsize": 8.5,
    "legend.edgecolor": "none",
    "legend.framealpha": 0.85,
    "lines.linewidth": 1.6,
    "savefig.dpi": 300,
    "svg.fonttype": "none",  # text stays text: editable, searchable and in any script
    "text.color": INK,
    "xtick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.color": GREY,
    "ytick.labelcolor": INK,
}
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@contextmanager
def style() -> Iterator[None]:
    """Figures are built and saved inside this. The user's own settings neither apply nor change."""
    defaults = {key: value for key, value in mpl.rcParamsDefault.items() if key != "backend"}
    with mpl.rc_context(defaults | _STYLE), warnings.catch_warnings():
        # The viewer's fonts draw the text; matplotlib's only measure it.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield


def new_figure(width: float = HALF, height: float = 3.7) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, figure.add_subplot()


def new_grid(
    count: int, *, columns: int, height: float, width: float = FULL, **shared: Any
) -> tuple[Figure, list[Axes]]:
    """`count` axes in rows of `columns`, each row `height` inches tall. `shared` takes sharex and sharey."""
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure(figsize=(width, height * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def safe_text(name: object, limit: int = 28) -> str:
    """A user's name as matplotlib must be given it to show it as typed, shortened to `limit` characters."""
    text = shortened(name, limit)
    hidden_from_legends = text.startswith("_")
    return "\N{ZERO WIDTH SPACE}" * hidden_from_legends + text.replace("$", r"\$")


def whole_name(name: object, width: int = 22) -> str:
    """As `safe_text`, but on several lines instead of shortened. Only a name of over five lines is cut."""
    lines = textwrap.wrap(safe_text(name, 5 * width).replace(r"\$", "$"), width, break_long_words=False)
    parts = [part for line in lines for part in textwrap.wrap(line, width + 10)]
    return "\n".join(parts).replace("$", r"\$")


def whole_ticks(axis: Axis, names: Sequence[object], *, width: int = 22, **text: Any) -> None:
    """As `name_ticks`, for names that must be read in full."""
    axis.set_ticks(range(len(names)), [whole_name(name, width) for name in names], **text)
    axis.set_tick_params(length=0)


def name_ticks(axis: Axis, names: Sequence[object], *, limit: int = 28, **text: Any) -> None:
    """Put `names` at 0, 1, 2, ... `text` takes properties such as rotation."""
    axis.set_ticks(range(len(names)), [safe_text(name, limit) for name in names], **text)
    axis.set_tick_params(length=0)


def draw_intervals(
    axes: Axes,
    rows: pd.DataFrame,
    shades: Sequence[str],
    *,
    reference: float | None = None,
    offset: float = 0,
) -> None:
    """A dot at each row's `mean` on a line from `low` to `high`, the first at the top."""
    heights = np.arange(len(rows)) + offset
    axes.hlines(heights, rows["low"], rows["high"], colors=shades, linewidth=1.8)
    axes.scatter(rows["mean"], heights, c=shades, s=26, zorder=3)
    if reference is not None:
        axes.axvline(reference, color=GREY, linewidth=0.8, linestyle="--")
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.set_axisbelow(True)
    axes.grid(True, axis="x")


def draw_bars(axes: Axes, x: ArrayLike, rows: pd.DataFrame, shade: str, **line: Any) -> None:
    """A line through each row's `mean`, with an upright bar from `low` to `high`."""
    mean, low, high = rows[["mean", "low", "high"]].to_numpy(dtype=float).T
    axes.vlines(x, low, high, color=shade, linewidth=1, zorder=line.get("zorder", 2))
    axes.plot(x, mean, color=shade, marker="o", markersize=4, **line)


def draw_diagonal(axes: Axes) -> None:
    axes.axline((axes.get_xlim()[0],) * 2, slope=1, color=GREY, linestyle="--", linewidth=0.8, zorder=1)


def write_corner(axes: Axes, text: str, corner: str = "upper left") -> None:
    """A few numbers that belong to the figure, inside it."""
    upper, left = corner.startswith("upper"), corner.endswith("left")
    axes.text(
        0.03 if left else 0.97,
        0.97 if upper else 0.03,
        text,
        transform=axes.transAxes,
        ha="left" if left else "right",
        va="top" if upper else "bottom",
        fontsize=8,
        bbox={"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 1},
        in_layout=False,
    )


def draw_points(axes: Axes, x: ArrayLike, y: ArrayLike, shade: str = COLOURS[0]) -> None:
    """A scatter plot that stays legible, and small as a file, however many points there are."""
    count = np.size(x)
    size, alpha = (4.5, 0.7) if count <= 300 else (3, 0.45) if count <= 3_000 else (1.5, 0.25)
    style: dict[str, Any] = {"markersize": size, "markeredgewidth": 0, "alpha": alpha, "color": shade}
    axes.plot(x, y, "o", rasterized=count > 600, **style)


def plain_log_ticks(axis: Axis) -> None:
    """Label a logarithmic axis without mathtext, which is slow. Call it after setting the scale."""
    axis.set_major_formatter(FuncFormatter(lambda value, _: _power_of_ten(value)))
    low, high = sorted(axis.get_data_interval())
    if high < 300 * low:  # too few whole powers in view
        axis.set_major_locator(MaxNLocator(5) if high < 5 * low else LogLocator(subs=(1, 2, 5)))
    axis.set_minor_locator(NullLocator())


def _power_of_ten(value: float) -> str:
    if value == 0 or 1e-3 <= abs(value) < 1e5:
        return f"{value:g}"
    mantissa, exponent = f"{value:.3e}".split("e")
    factor = "" if float(mantissa) == 1 else f"{float(mantissa):g}·"
    return f"{factor}10{str(int(exponent)).translate(_SUPERSCRIPTS)}"


def to_svg(figure: Figure, name: str) -> str:
    """The same figure gives the same text, with IDs that clash with no other figure's on the page."""
    text = io.StringIO()
    # Left to `savefig`, the layout would cost a whole drawing more.
    if engine := figure.get_layout_engine():
        FigureCanvasSVG(figure)  # whose renderer then measures the text
        figure.set_dpi(72)
        engine.execute(figure)
        figure.set_layout_engine(None)
    with mpl.rc_context({"svg.hashsalt": name}):
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = text.getvalue()
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    return re.sub(r"\s*\n\s*", "\n", svg)


def to_pdf(figure: Figure) -> bytes:
    """Call it after `to_svg`, whose layout it keeps. The same figure gives the same bytes."""
    # Text becomes outlines. Publishers refuse Type 3 fonts, and embedding others would triple the time.
    for text in figure.findobj(Text):
        text.set_path_effects([Normal()])
    stream = io.BytesIO()
    figure.savefig(stream, format="pdf", metadata={"CreationDate": None})
    return stream.getvalue()
