"""The figures of the centre-bias check and of the searches in two dimensions."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from scipy.stats import rankdata

from raymeta.report.compare.results import ROW, name_rows
from raymeta.report.compare.study import Study, few_ticks
from raymeta.report.figures import INK, PALE, colour, new_grid, safe_text

LOWEST_SHOWN = 1e-16
PHASES = 5


def centre_bias(study: Study, table: pd.DataFrame) -> Figure:
    names = [name for name in study.names if name in set(table["optimizer"])]
    functions = table.groupby("function", sort=False)
    figure, panels = new_grid(len(functions), columns=2, height=1.2 + ROW * len(names))
    for axes, (function, rows) in zip(panels, functions, strict=True):
        rows = rows.set_index("optimizer").loc[names]
        centred, shifted = (
            rows[column].clip(lower=LOWEST_SHOWN).to_numpy() for column in ("centred", "shifted")
        )
        y = np.arange(len(names))
        axes.hlines(y, centred, shifted, color=np.where(rows["biased"], colour(1), PALE))
        marks = axes.plot(centred, y, "o", color=colour(1), markerfacecolor="white", markersize=6.5)
        marks += axes.plot(shifted, y, "o", color=colour(0), markersize=4.5)
        for place in np.flatnonzero(rows["centred"] < LOWEST_SHOWN):  # off the scale, so written out
            error = rows["centred"].iloc[place]
            text = f"{error:.0e}" if error else "exactly 0"
            axes.annotate(text, (LOWEST_SHOWN, place), (6, 2), textcoords="offset points", fontsize=7.5)
        few_ticks(axes, "x", logarithmic=True)
        axes.set(title=str(function), xlabel="Error")
        name_rows(axes, names)
    figure.legend(marks, ["Optimum at the origin", "Optimum moved away"], loc="outside upper center", ncols=2)
    return figure


def landscape(study: Study) -> Figure:
    names, arrays = study.summary["diagnostics"]["optimizers"], study.folder.read_arrays("landscape.npz")
    surface, extent = arrays["surface"], tuple(arrays["bounds"].ravel())
    ground = rankdata(np.nan_to_num(surface, nan=np.inf)).reshape(surface.shape)  # contrast at every height
    columns = 4 if len(names) <= 12 else 6
    figure, panels = new_grid(
        len(names),
        columns=columns,
        width=min(9.8, 3.2 * len(names)),
        height=min(3.2, 9.8 / min(columns, len(names))) + 0.15,
    )
    for axes, name in zip(panels, (name for name in study.names if name in names), strict=True):
        history, found = (arrays[key][names.index(name)] for key in ("history", "found"))
        axes.imshow(
            ground, "Blues_r", origin="lower", extent=extent, aspect="auto", interpolation="none", alpha=0.8
        )
        for phase, points in enumerate(np.array_split(history, PHASES)):
            tint = colormaps["OrRd"](0.85 * phase / (PHASES - 1))
            axes.plot(
                *points.T, "o", color=tint, markersize=14 / columns, markeredgecolor=INK, markeredgewidth=0.25
            )
        axes.plot(0, 0, "+", color=INK, markersize=9)
        axes.plot(*found, "*", color="gold", markersize=10, markeredgecolor=INK, markeredgewidth=0.6)
        axes.set(title=safe_text(name, 20), xlim=extent[:2], ylim=extent[2:])
        axes.set_axis_off()
    return figure
