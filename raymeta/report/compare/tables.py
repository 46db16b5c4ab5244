"""A comparison's tables, as the page shows them."""

import pandas as pd

from raymeta.analysis.case import Case, titles
from raymeta.analysis.comparison import marks_of, result_cell, tested_statistic
from raymeta.report.compare.study import Study
from raymeta.report.page import Estimate, PageTable

MOST_COLUMNS, MOST_ROWS = 8, 120
VERDICTS = {"win": "better", "tie": "not clearly different", "loss": "worse"}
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
    reference, frame = study.reference, study.ranks.copy()
    headings = {"optimizer": "Optimizer", "mean_rank": "Mean rank"}
    caption = (
        "Ranks are by each problem's mean result; 1 is best. On each problem, each optimizer is tested "
        f"against the reference, {reference}, by the {study.summary['test']} with Holm's correction."
    )
    if "feasible" in frame:
        headings["feasible"] = "Share of runs feasible"
        frame["feasible"] = frame["feasible"].map("{:.1%}".format, na_action="ignore")
        caption += " Under constraints, a larger share of feasible runs ranks first."
    headings["reference_wins"] = f"{reference} wins"
    headings["reference_ties"] = "Ties"
    headings["reference_losses"] = f"{reference} loses"
    if frame["signed_rank_holm"].notna().any():
        headings["outcome"] = f"Over all, {reference} is"
        headings["signed_rank_holm"] = "p"
        frame["outcome"] = frame["outcome"].map(VERDICTS)
        caption += (
            " Over all problems, the signed-rank test ranks each problem's Cliff's delta, with Holm's "
            "correction for the rivals other than random search."
        )
    headings["seconds_per_run"] = "Seconds a run"
    if frame["mean_rank"].isna().any():
        caption += " Only those that took part in every problem have a rank."
    bold = {(study.names.index(reference), 0)}
    shown = frame[list(headings)].rename(columns=headings)
    return PageTable(shown, caption, "tables/ranks.csv", len(frame), bold)


def means(study: Study) -> PageTable:
    """Problems by optimizers, for as many of the best optimizers as fit. A mark stands by what was tested."""
    summary, tests, shown = study.table("summary"), study.table("tests"), study.prominent(MOST_COLUMNS)
    rows: list[list[str]] = []
    bold = set()
    for case, title in zip(study.cases, titles(study.cases), strict=True):
        results, tested = case.rows(summary).set_index("optimizer"), tested_statistic(case)
        for statistic in dict.fromkeys(["mean", tested]):
            marks = marks_of(case, tests) if statistic == tested else {}
            cells = {
                name: result_cell(result, statistic, digits=3) + marks.get(name, "")
                for name, result in results.iterrows()
            }
            best = _best(results, statistic, case)
            bold |= {(len(rows), 2 + column) for column, name in enumerate(shown) if name in best}
            unbroken = [cells.get(name, "").replace(" ", "\N{NO-BREAK SPACE}") for name in shown]
            rows.append([title if statistic == "mean" else "", statistic, *unbroken])

    measures = " or ".join(dict.fromkeys(case.measure for case in study.cases))
    caption = (
        f"The {measures}, with the best in bold. A mark says that {study.reference} is clearly better (+), "
        "clearly worse (-) or neither (=)."
    )
    if any(tested_statistic(case) == "median" for case in study.cases):
        caption += " The test goes by ranks, so a few bad runs can turn the means against it."
    if "feasible" in summary and summary["feasible"].min() < 1:
        caption += " Brackets give the share of feasible runs, where some were not; the figures are of those."
    if len(shown) < len(study.names):
        caption += f" Only {len(shown)} of the {len(study.names)} optimizers fit here."
    frame = pd.DataFrame(rows, columns=["", " ", *shown])
    return PageTable(frame, caption, "tables/means.csv", len(rows), bold)


def _best(results: pd.DataFrame, statistic: str, case: Case) -> pd.Index:
    """The optimizers with the best such statistic, of those with the largest share of feasible runs."""
    if case.constrained:
        results = results[results["feasible"] == results["feasible"].max()]
    values = results[statistic]
    return values.index[values == (values.max() if case.higher_is_better else values.min())]
