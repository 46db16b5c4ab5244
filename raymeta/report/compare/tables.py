"""A comparison's tables, as the page shows them."""

import pandas as pd

from raymeta.analysis.case import titles
from raymeta.analysis.comparison import MARKS, mean_cell
from raymeta.report.compare.study import Study
from raymeta.report.page import Estimate, PageTable

MOST_COLUMNS, MOST_ROWS = 8, 120
HEADINGS = {
    "auc": "AUC",
    "mcc": "MCC",
    "cohens_d": "Cohen's d",
    "cliffs_delta": "Cliff's delta",
    "std": "Deviation",
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "MAE",
    "c_index": "Harrell's C",
}


def from_file(study: Study, name: str, caption: str = "") -> PageTable:
    """One of tables/, without the raw p-values and single outcomes that only the file has room for."""
    frame = study.table(name)
    frame = frame[[column for column in frame if not column.endswith(("_outcome", "_p"))]]
    if name == "held_out":
        first = frame.columns[frame.columns.get_loc("low") - 1]
        frame[first] = list(map(Estimate, frame[first], frame.pop("low"), frame.pop("high")))
    return PageTable(frame.rename(columns=_heading), caption, f"tables/{name}.csv", MOST_ROWS)


def _heading(column: str) -> str:
    return HEADINGS.get(column, column.replace("_holm", " p").replace("_", " ").capitalize())


def standings(study: Study) -> PageTable:
    headings = {
        "optimizer": "Optimizer",
        "mean_rank": "Mean rank",
        **({"feasible": "Share of runs feasible"} if "feasible" in study.ranks else {}),
        "reference_wins": f"{study.reference} wins",
        "reference_ties": "Ties",
        "reference_losses": f"{study.reference} loses",
        "seconds_per_run": "Seconds a run",
    }
    caption = (
        "Ranks are by each problem's mean result; 1 is best. Each optimizer is tested against the reference, "
        f"{study.reference}, on each problem, by the {study.summary['test']} with Holm's correction."
    )
    if "feasible" in study.ranks:
        caption += " Under constraints, a larger share of feasible runs ranks first."
    if study.ranks["mean_rank"].isna().any():
        caption += " Only those that took part in every problem have a rank."
    frame, bold = study.ranks[list(headings)], {(study.names.index(study.reference), 0)}
    if "feasible" in frame:
        frame = frame.assign(feasible=frame["feasible"].map("{:.1%}".format, na_action="ignore"))
    return PageTable(frame.rename(columns=headings), caption, "tables/ranks.csv", len(frame), bold)


def means(study: Study) -> PageTable:
    """Problems by optimizers, for as many of the best optimizers as fit."""
    summary, tests, shown = study.table("summary"), study.table("tests"), study.prominent(MOST_COLUMNS)
    rows, bold = [], set()
    for row, (case, title) in enumerate(zip(study.cases, titles(study.cases), strict=True)):
        results = case.rows(summary).set_index("optimizer")
        marks = case.rows(tests).set_index("optimizer")["outcome"].map(MARKS)
        cells = {name: mean_cell(each, 3) + marks.get(name, "") for name, each in results.iterrows()}
        rows.append([title, *(cells.get(name, "").replace(" ", "\N{NO-BREAK SPACE}") for name in shown)])
        best = results.index[results["rank"] == results["rank"].min()]
        bold |= {(row, shown.index(name) + 1) for name in best if name in shown}
    measures = " or ".join(dict.fromkeys(case.measure for case in study.cases))
    caption = (
        f"Mean {measures}, with the best in bold. Beside each, {study.reference} is clearly better (+), "
        "clearly worse (-) or neither (=)."
    )
    if "feasible" in summary and summary["feasible"].min() < 1:
        caption += " Brackets give the share of feasible runs, where some were not; the mean is of those."
    if len(shown) < len(study.names):
        caption += f" Only {len(shown)} of the {len(study.names)} optimizers fit here."
    return PageTable(pd.DataFrame(rows, columns=["", *shown]), caption, "tables/means.csv", len(rows), bold)
