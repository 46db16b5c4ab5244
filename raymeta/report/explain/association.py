"""Each feature against a number or survival: a volcano plot, heat maps and scatter plots."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from raymeta.analysis.fdr import LEVEL
from raymeta.report.explain.heat_maps import heat_maps, read_values
from raymeta.report.explain.volcano import Y_LABEL, draw_volcano
from raymeta.report.figures import FULL, draw_points, new_figure, new_grid, whole_name
from raymeta.report.outcomes import View
from raymeta.report.page import Block, Chart, Details, Notes, PageTable, Section
from raymeta.results.folder import ResultsFolder

_SCATTERS = 12
_EFFECTS = {  # the column, then its title, its test, and what it means to be above 0
    "correlation": ("Correlation with the outcome", "a t test of its correlation", "a higher outcome"),
    "log_hazard_ratio": (
        "Log hazard ratio for one standard deviation",
        "a Cox regression of its own",
        "earlier events",
    ),
}


def section(folder: ResultsFolder, about: Mapping[str, Any], view: View) -> Section:
    blocks: list[Block] = [Notes(about["notes"])]
    if about["tested"]:
        blocks += _tests(folder.read_table("explain/association.csv"), set(view.summary["panel"]))
    if about["features"]:
        outcome, values = read_values(folder, about["features"])
        if outcome.name == "observed":
            outcome = outcome.rename(view.summary["target"])
            blocks += [_scatters(values.iloc[:, :_SCATTERS], outcome), *heat_maps(values, outcome, [])]
        else:
            blocks += heat_maps(values, outcome, ["censored", "event"])
    return Section("Each feature and the outcome", blocks)


def _tests(table: pd.DataFrame, panel: set[str]) -> list[Block]:
    table, effect = table.dropna(subset="p"), table.columns[1]
    if table.empty:
        return ["No feature could be tested."]
    title, test, higher = _EFFECTS[effect]
    clear, chosen = table["p_adjusted"] < LEVEL, table["feature"].isin(panel)
    figure, axes = new_figure(7.0, 4.4)
    draw_volcano(axes, table.assign(effect=table[effect], clear=clear, chosen=chosen), (6.4, 3.9), 12)
    axes.set(xlabel=title, ylabel=Y_LABEL)
    listed = table[chosen].sort_values("p", kind="stable")
    listed.columns = ["Feature", title, table.columns[2], "p", "Adjusted p"]
    return [
        f"Each feature is tested by {test}. At a false discovery rate of {LEVEL}, the outcome goes with "
        f"{clear.sum() or 'none'} of the {len(table):,}. The panel was chosen on these same samples, so "
        "its small p-values are no independent confirmation.",
        Chart(
            "volcano",
            figure,
            f"Volcano plot. Orange: higher values go with {higher}. Blue: lower ones do. Rings: the panel.",
        ),
        Details("The features of the panel", [PageTable(listed, file="explain/association.csv")]),
    ]


def _scatters(values: pd.DataFrame, outcome: pd.Series) -> Chart:
    count = values.shape[1]
    figure, grid = new_grid(count, columns=4, height=2.3, width=min(FULL, 1 + 2.6 * count), sharey=True)
    for axes, (name, column) in zip(grid, values.items(), strict=True):
        draw_points(axes, column, outcome)
        axes.set_xlabel(whole_name(name, 28))
        axes.locator_params(nbins=4)
    for axes in grid[::4]:
        axes.set_ylabel(whole_name(outcome.name, 24))
    return Chart("scatters", figure, "The outcome against the most important features.")
