"""Kaplan-Meier curves of a low and a high group, with the numbers at risk."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import offset_copy

from raymeta.analysis.intervals import Z
from raymeta.report.figures import COLOURS

SHADES = {"low": COLOURS[0], "high": COLOURS[1]}
_STEPS = 300
_FIRST_LINE, _LINE = 44, 11  # points below the axes


def draw_groups(axes: Axes, curves: Mapping[str, pd.DataFrame], end: float, ticks: int = 4) -> None:
    """`curves` are tables of `kaplan_meier`. Those with an `error` get a 95% band.

    The numbers at risk hang below the axes, and need 0.95 inches there.
    """
    times = [each for each in MaxNLocator(ticks).tick_values(0, end) if 0 <= each <= end]
    for line, (group, curve) in enumerate(curves.items()):
        _draw_curve(axes, curve, group)
        _write_at_risk(axes, curve, times, group, line)
    axes.set(xlim=(-0.05 * end, 1.02 * end), ylim=(0, 1.03), xticks=times)


def _thinned(rows: pd.DataFrame, count: int) -> pd.DataFrame:
    return rows.iloc[np.linspace(0, len(rows) - 1, min(count, len(rows))).astype(int)]


def _draw_curve(axes: Axes, curve: pd.DataFrame, group: str) -> None:
    shade, steps = SHADES[group], pd.concat([_thinned(curve[curve["events"] > 0], _STEPS), curve.tail(1)])
    axes.step([0, *steps["time"]], [1, *steps["survival"]], where="post", color=shade, linewidth=1.4)
    censored = _thinned(curve[curve["censored"] > 0], _STEPS // 3)
    axes.plot(censored["time"], censored["survival"], "|", color=shade, markersize=4, markeredgewidth=0.6)
    if "error" in steps:
        axes.fill_between(steps["time"], *band(steps), step="post", color=shade, alpha=0.14, linewidth=0)


def band(curve: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Greenwood's 95% interval on the log(-log) scale, which stays between 0 and 1."""
    survival, error = curve["survival"].to_numpy(), curve["error"].to_numpy()
    with np.errstate(all="ignore"):
        power = np.exp(Z * error / (survival * -np.log(survival)))
        return survival**power, survival ** (1 / power)


def _write_at_risk(axes: Axes, curve: pd.DataFrame, times: list[float], group: str, line: int) -> None:
    at_risk = np.append(curve["at_risk"], 0)[np.searchsorted(curve["time"], times)]
    style: dict[str, Any] = {"y": 0, "color": SHADES[group], "fontsize": 8, "in_layout": False}
    figure, below = axes.get_figure(root=True), -_FIRST_LINE - _LINE * line
    margin = offset_copy(axes.transAxes, figure, -8, below, "points")
    axes.text(x=0, s=group, ha="right", transform=margin, **style)
    row = offset_copy(axes.get_xaxis_transform(), figure, 0, below, "points")
    for time, count in zip(times, at_risk, strict=True):
        axes.text(x=time, s=f"{count:,}", ha="center", transform=row, **style)
