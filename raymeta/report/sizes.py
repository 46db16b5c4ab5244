"""The figure of held-out score against panel size."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.ticker import MaxNLocator

from raymeta.report.figures import COLOURS, FULL, HALF, new_grid, plain_log_ticks
from raymeta.report.outcomes import TITLES
from raymeta.report.page import Chart


def size_chart(
    curves: Mapping[str, pd.DataFrame], how: str, marks: Mapping[str, tuple[float, float]] | None = None
) -> Chart:
    """A plot for each metric of `curves`, whose rows have `size`, `mean`, `low` and `high`."""
    width = FULL if len(curves) > 1 else 1.4 * HALF
    figure, grid = new_grid(len(curves), columns=len(curves), height=3.1, width=width)
    for axes, (metric, rows) in zip(grid, curves.items(), strict=True):
        axes.fill_between(rows["size"], rows["low"], rows["high"], color=COLOURS[0], alpha=0.13, linewidth=0)
        axes.plot(rows["size"], rows["mean"], color=COLOURS[0], marker="o", markersize=3.5)
        if marks:
            axes.plot(*marks[metric], "D", color=COLOURS[1], markersize=6)
        if rows["size"].max() > 40:
            axes.set_xscale("log")
            plain_log_ticks(axes.xaxis)
        else:
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
        axes.set(xlabel="Features in the panel", ylabel=f"{TITLES[metric]}, held out")
        axes.grid(True, axis="y")
    caption = (
        f"Held-out score against panel size, with 95% intervals. {how} A size picked from this curve scores "
        "a little too well, having been chosen on the held-out samples."
    )
    return Chart("panel-size", figure, caption)
