"""A comparison's folder as its figures need it, and what they share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator

from raymeta.analysis.case import Case, families, titles
from raymeta.analysis.pairwise import CONTROL
from raymeta.report.figures import GREY, PALE, colour, plain_log_ticks, safe_text
from raymeta.results.folder import ResultsFolder

MOST_COLOURED = 10
WIDE_RANGE = 30  # values this many times apart get a logarithmic axis
FLOOR = 1e-8  # on such an axis, smaller errors are drawn here
CEILING = 1e100


# Each optimizer has its own pair of a dash and a marker, so that print without colour tells them apart.
DASHES = ("-", (0, (5, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)))
MARKERS = "osD^vP*<>"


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
        self.fronts = folder.read_table("fronts.csv") if folder.has("fronts.csv") else pd.DataFrame()
        self._tables: dict[str, pd.DataFrame] = {}
        self.ranks = self.table("ranks")
        self.names = list(self.ranks["optimizer"])  # best first
        # As they were named, but with the reference first and random search last.
        others = [name for name in self.table("summary")["optimizer"].unique() if name != self.reference]
        self.entered = [self.reference, *sorted(others, key=lambda name: name == CONTROL)]

        arrays = folder.read_arrays("curves.npz")
        self.curves = arrays["curve"]  # (runs, checkpoints)
        self.diversity = arrays["diversity"]  # likewise; NaN for a run that came from a table
        self.checkpoints = arrays["checkpoints"]  # (cases, checkpoints)
        self.hits = arrays.get("hits")  # (runs, targets) on BBOB
        prominent = self.prominent(MOST_COLOURED)
        coloured = [name for name in self.entered if name in prominent and name != CONTROL]
        self._places = {name: place for place, name in enumerate(coloured)}
        self.colours = {name: colour(place) for name, place in self._places.items()} | {CONTROL: GREY}

    def has_table(self, name: str) -> bool:
        return self.folder.has(f"tables/{name}.csv")

    def table(self, name: str) -> pd.DataFrame:
        """One of tables/, which the caller must not change."""
        if name not in self._tables:
            text_columns = ["measure", "outcome", "parameter", "value"] if name != "designs" else ["quantity"]
            self._tables[name] = self.folder.read_table(f"tables/{name}.csv", text_columns)
        return self._tables[name]

    def mean_ranks(self, table: pd.DataFrame, by: str) -> pd.Series:
        """The mean `rank` over the problems, among which a function's instances count once."""
        by_family = [pd.concat([case.rows(table) for case in family]) for family in families(self.cases)]
        return pd.concat([rows.groupby(by)["rank"].mean() for rows in by_family], axis=1).mean(axis=1)

    def prominent(self, count: int) -> list[str]:
        """The reference, random search and the best of the others, in the order of their ranks."""
        chosen = list(dict.fromkeys([self.reference, CONTROL, *self.names]))[:count]
        return [name for name in self.names if name in chosen]

    def rows(self, case: Case | None = None) -> dict[str, np.ndarray]:
        """Where each optimizer's runs lie in `runs` and the curves, best optimizer first."""
        groups = (self.runs if case is None else case.rows(self.runs)).groupby("optimizer").groups
        return {name: groups[name].to_numpy() for name in self.names if name in groups}

    def recorded_rows(self, case: Case | None = None) -> dict[str, np.ndarray]:
        """Those `rows` that have curves."""
        rows = self.rows(case)
        return {name: each for name, each in rows.items() if not np.isnan(self.diversity[each]).all()}

    def marker(self, name: str) -> str:
        return MARKERS[self._places[name] % len(MARKERS)] if name in self._places else "x"

    def line_style(self, name: str) -> dict[str, Any]:
        if name not in self.colours:
            return {"color": PALE, "linewidth": 0.7, "zorder": 1.5}
        place = self._places.get(name, MOST_COLOURED - 1)
        return {
            "color": self.colours[name],
            "linewidth": 1.3,
            "linestyle": DASHES[place % len(DASHES)],
            "marker": self.marker(name),
            "markersize": 4,
            "markerfacecolor": "white" if place % 2 else self.colours[name],
            "markevery": (2 + 5 * place % 14, 14),  # staggered, as lines often coincide
        }

    def add_legend(self, figure: Figure, names: Sequence[str], place: str, **style: Any) -> None:
        styles = {name: self.line_style(name) for name in names if name in self.colours}
        labels = [safe_text(name) for name in styles]
        style["markevery"] = None
        handles = [Line2D([], [], **own | style) for own in styles.values()]
        if len(styles) < len(names):
            labels.append(f"{len(names) - len(styles)} more")
            handles.append(Line2D([], [], color=PALE))
        columns = 1 if "right" in place else min(len(labels), 110 // (max(map(len, labels)) + 9))
        figure.legend(handles, labels, loc=place, ncols=columns, handlelength=3.2)  # type: ignore[call-overload]


def on_suitable_scale(values: np.ndarray, linear: bool = False) -> tuple[np.ndarray, bool]:
    """`values` as they are to be drawn, NaN where not finite, and whether their axis is logarithmic."""
    values = np.where(np.isfinite(values), np.clip(values, -CEILING, CEILING), np.nan)
    finite = values[~np.isnan(values)]
    if linear or not len(finite) or finite.min() < 0:
        return values, False
    if finite.max() > WIDE_RANGE * max(finite.min(), FLOOR):
        return np.maximum(values, FLOOR), True
    return values, False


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
