"""A comparison's tables, as the page shows them."""

from dataclasses import replace

import pandas as pd

from raymeta.report.compare import typeset
from raymeta.report.compare.study import Study
from raymeta.report.page import Estimate, PageTable
from raymeta.results.typeset import Table

MOST_COLUMNS, MOST_ROWS = 8, 120
VERDICTS = {"win": "better", "tie": "not clearly different", "loss": "worse"}


def from_file(study: Study, name: str, caption: str = "") -> PageTable:
    """One of tables/, without the raw p-values and single outcomes that only the file has room for."""
    frame = study.table(name)
    frame = frame[[column for column in frame if not column.endswith(("_outcome", "_p"))]].copy()
    if name == "held_out":
        first = frame.columns[frame.columns.get_loc("low") - 1]
        frame[first] = list(map(Estimate, frame[first], frame.pop("low"), frame.pop("high")))
    return PageTable(frame.rename(columns=typeset.heading), caption, f"tables/{name}.csv", MOST_ROWS)


def from_typeset(table: Table, name: str) -> PageTable:
    """A table of the paper, on the page."""
    rows = [row for group in (*table.groups, table.footer) for row in group]
    texts = [[f"{cell.text}\N{NO-BREAK SPACE}{cell.mark}".strip() for cell in row] for row in rows]
    header = [name.replace(":", ":\N{ZERO WIDTH SPACE}") for name in table.header]  # so that it can wrap
    bold = {(down, across) for down, row in enumerate(rows) for across, cell in enumerate(row) if cell.bold}
    return PageTable(pd.DataFrame(texts, columns=header), table.note, f"tables/{name}.csv", len(rows), bold)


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
    """Problems by optimizers, for as many of the best optimizers as fit."""
    shown = study.prominent(MOST_COLUMNS)
    table = typeset.means_table(study, study.cases, shown)
    if len(shown) < len(study.names):
        table = replace(
            table, note=f"{table.note} Only {len(shown)} of the {len(study.names)} optimizers fit here."
        )
    return from_typeset(table, "means")
