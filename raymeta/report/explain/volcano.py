"""One volcano plot, with the names of its strongest features."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from raymeta.analysis.fdr import LEVEL
from raymeta.report.figures import COLOURS, GREY, INK, PALE, safe_text

Y_LABEL = "\N{MINUS SIGN}log₁₀ adjusted p"
_FONT = 7
_LETTER, _LINE = 0.62 * _FONT / 72, 1.3 * _FONT / 72  # inches


def draw_volcano(axes: Axes, rows: pd.DataFrame, inches: tuple[float, float], named: int) -> None:
    """`rows` have `feature`, `effect`, `p`, `p_adjusted`, and whether each is `clear` and `chosen`.

    `inches` is about the size of the axes. Of the `named` features, up to two thirds are the panel's.
    """
    points = np.column_stack([rows["effect"], -np.log10(rows["p_adjusted"].clip(lower=1e-300))])
    clear, chosen = rows["clear"].to_numpy(), rows["chosen"].to_numpy()
    up, size = points[:, 0] > 0, 4 if len(points) > 200 else 8
    for mask, shade in ((~clear, PALE), (clear & up, COLOURS[1]), (clear & ~up, COLOURS[0])):
        style: dict[str, Any] = {"markersize": size, "markeredgewidth": 0, "color": shade}
        axes.plot(*_apart(points, mask).T, ".", rasterized=bool(mask.sum() > 150), **style)
    if chosen.sum() <= 100 and not chosen.all():
        axes.plot(
            *points[chosen].T, "o", markersize=4, markerfacecolor="none", markeredgewidth=0.7, color=INK
        )
    axes.axhline(-np.log10(LEVEL), color=GREY, linewidth=0.6, linestyle=":")
    reach, top = 1.25 * np.abs(points[:, 0]).max() or 1, 1.15 * max(points[:, 1].max(), -np.log10(LEVEL))
    axes.set(xlim=(-reach, reach), ylim=(-0.03 * top, top))
    axes.locator_params(nbins=5)
    order = np.argsort(rows["p"].to_numpy(), kind="stable")
    picked = pd.unique(np.concatenate([order[chosen[order]][: 2 * named // 3], order]))[:named]
    corner, scale = np.array([-reach, -0.03 * top]), np.array(inches) / [2 * reach, 1.03 * top]
    spots, leaders = (points - corner) * scale, []
    taken: list[tuple[np.ndarray, np.ndarray]] = []
    for index in picked:
        name = safe_text(rows["feature"].iloc[index], 24)
        half = np.array([_LETTER * len(name), _LINE]) / 2
        centre = _free_place(spots[index], half, spots[picked], taken, inches)
        if centre is not None:
            taken.append((centre, half))
            x, y = centre / scale + corner
            axes.text(x, y, name, ha="center", va="center", size=_FONT, in_layout=False)
            leaders.append(
                [points[index], np.clip(spots[index], centre - half, centre + half) / scale + corner]
            )
    axes.add_collection(LineCollection(leaders, colors=GREY, linewidths=0.4), autolim=False)


def _free_place(
    spot: np.ndarray,
    half: np.ndarray,
    named: np.ndarray,
    taken: list[tuple[np.ndarray, np.ndarray]],
    inches: tuple[float, float],
) -> np.ndarray | None:
    """The nearest centre for a label that covers no other, nor a `named` point. Outwards is preferred."""
    outwards = 1 if spot[0] > inches[0] / 2 else -1
    for lines in (0, 1, -1, 2, -2, 3, -3, 4, -4):
        for side in (outwards, 0, -outwards):
            centre = spot + np.array([side * (half[0] + 0.06), lines * _LINE * 1.05])
            centre = np.clip(centre, half + 0.02, inches - half)
            covers = (np.abs(named - centre) < half + 0.025).all(axis=1).any()
            if not covers and not any((np.abs(other - centre) < half + size).all() for other, size in taken):
                return centre
    return None


def _apart(points: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The masked points, less those that another would hide."""
    cells = np.round(400 * (points[mask] - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-300))
    return points[mask][np.unique(cells @ [1000, 1], return_index=True)[1]]
