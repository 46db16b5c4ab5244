"""A comparison's folder as its figures need it, and what they share."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator

from raymeta.analysis.case import Case, titles
from raymeta.report.figures import GREY, PALE, colour, plain_log_ticks, safe_text
from raymeta.results.folder import ResultsFolder

MOST_COLOURED = 10
WIDE_RANGE = 30  # values this many times apart get a logarithmic axis
FLOOR = 1e-8  # on such an axis, smaller errors are drawn here
CEILING = 1e100


class Study:
    def __init__(self, folder: ResultsFolder) -> None:
        self.folder = folder
        self.summary = folder.read_json("summary.json")
        self.reference = self.summary["reference"]
        self.cases = [Case(**case) for case in self.summary["cases"]]
        self.titles = [safe_text(title, 32) for title in titles(self.cases)]
        self.on_data = any(case.test_share for case in self.cases)
        self.shares_measure = len({case.measure for case in self.cases}) == 1
        self.runs = folder.read_table("runs.csv")
        self.fronts = folder.read_table("fronts.csv") if any(case.objectives for case in self.cases) else None
        self.ranks = self.table("ranks")
        self.names = list(self.ranks["optimizer"])  # best first
        arrays = folder.read_arrays("curves.npz")
        self.curves, self.diversity = arrays["curve"], arrays["diversity"]  # (runs, checkpoints)
        self.checkpoints = arrays["checkpoints"]  # (cases, checkpoints)
        coloured = [name for name in self.prominent(MOST_COLOURED) if name != "random"]
        self.colours = {name: colour(index) for index, name in enumerate(coloured)} | {"random": GREY}

    def table(self, name: str) -> pd.DataFrame:
        return self.folder.read_table(f"tables/{name}.csv", ["measure", "outcome"])

    def prominent(self, count: int) -> list[str]:
        """The reference, random search and the best of the others, in the order of their ranks."""
        chosen = list(dict.fromkeys([self.reference, "random", *self.names]))[:count]
        return [name for name in self.names if name in chosen]

    def rows(self, case: Case | None = None) -> dict[str, np.ndarray]:
        """Where each optimizer's runs lie in `runs` and the curves, best optimizer first."""
        groups = (self.runs if case is None else case.rows(self.runs)).groupby("optimizer").groups
        return {name: groups[name].to_numpy() for name in self.names if name in groups}

    def line_style(self, name: str) -> dict[str, Any]:
        if name not in self.colours:
            return {"color": PALE, "linewidth": 0.7, "zorder": 1.5}
        return {"color": self.colours[name], "linewidth": 1.4, "linestyle": "--" if name == "random" else "-"}

    def add_legend(self, figure: Figure, names: list[str], place: str, **style: Any) -> None:
        entries = [(safe_text(name), self.line_style(name)) for name in names if name in self.colours]
        if others := len(names) - len(entries):
            entries.append((f"{others} more", {"color": PALE}))
        labels, handles = (
            [label for label, _ in entries],
            [Line2D([], [], **own | style) for _, own in entries],
        )
        columns = 1 if "right" in place else min(len(entries), 110 // (max(map(len, labels)) + 7))
        figure.legend(handles, labels, loc=place, ncols=columns)  # type: ignore[call-overload]


def on_suitable_scale(values: np.ndarray, linear: bool = False) -> tuple[np.ndarray, bool]:
    """`values` as they are to be drawn, NaN where not finite, and whether their axis is logarithmic."""
    values = np.where(np.isfinite(values), np.clip(values, -CEILING, CEILING), np.nan)
    finite = values[~np.isnan(values)]
    logarithmic = (
        len(finite) > 0 and finite.min() >= 0 and finite.max() > WIDE_RANGE * max(finite.min(), FLOOR)
    )
    logarithmic = logarithmic and not linear
    return (np.maximum(values, FLOOR) if logarithmic else values), bool(logarithmic)


def is_first_column(axes: Axes) -> bool:
    place = axes.get_subplotspec()
    return place is not None and place.is_first_col()


def few_ticks(axes: Axes, which: str, logarithmic: bool) -> None:
    """Sparse ticks for a small panel. Call it after drawing."""
    axis = getattr(axes, f"{which}axis")
    if logarithmic:
        getattr(axes, f"set_{which}scale")("log")
        axis.get_major_locator().set_params(numticks=4 if which == "x" else 5)
        plain_log_ticks(axis)
    else:
        axis.set_major_locator(MaxNLocator(3 if which == "x" else 4))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.6g}"))
