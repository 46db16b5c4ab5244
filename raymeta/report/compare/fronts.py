"""The fronts that optimizers found on a problem with several objectives."""

from itertools import combinations

from matplotlib.figure import Figure

from raymeta.report.compare.study import Study, few_ticks
from raymeta.report.figures import PALE, new_grid, safe_text

MOST_PAIRS = 6


def fronts(study: Study, number: int) -> Figure:
    """A panel for each pair of objectives, with each optimizer's run of median hypervolume."""
    case = study.cases[number]
    # If no run found a feasible point, the table lacks these columns, or is itself missing.
    points = case.rows(study.fronts.reindex(columns=["optimizer", "problem", "dim", "run", *case.objectives]))
    pairs = list(combinations(case.objectives, 2))[:MOST_PAIRS]
    figure, panels = new_grid(len(pairs), columns=min(len(pairs), 3), height=3.6)
    groups = study.recorded_rows(case)
    for name, rows in reversed(groups.items()):  # the best is drawn last
        runs = study.runs.loc[rows].sort_values("hypervolume", kind="stable")["run"]
        front = points[(points["optimizer"] == name) & (points["run"] == runs.iloc[len(runs) // 2])]
        for axes, (x, y) in zip(panels, pairs, strict=True):
            axes.scatter(
                front[x],
                front[y],
                12,
                study.colours.get(name, PALE),
                marker=study.marker(name),
                linewidths=0.6,
            )
    for axes, (x, y) in zip(panels, pairs, strict=True):
        axes.set(xlabel=safe_text(x), ylabel=safe_text(y), title=study.titles[number])
        few_ticks(axes, "x", False)
        few_ticks(axes, "y", False)
    study.add_legend(figure, list(groups), "outside upper center", linestyle="", markerfacecolor=None)
    return figure
