"""The report on a comparison that an earlier release left unfinished."""

from raymeta.report.page import Notes, Page, PageTable, Section
from raymeta.results.folder import ResultsFolder
from raymeta.wording import counted

FINISHED_RUNS = "finished_runs.csv"


def build(folder: ResultsFolder) -> Page:
    runs = folder.read_table("runs.csv")
    folder.write_table(FINISHED_RUNS, runs)
    measure = "error" if "error" in runs and runs["error"].notna().all() else "best"
    # A run that ended with a broken constraint has no value to set beside the others.
    feasible = runs["violation"].fillna(0) == 0 if "violation" in runs else runs["run"].notna()
    groups = runs[feasible].groupby(["problem", "dim", "optimizer"], sort=False)[measure]
    summary = groups.agg(runs="count", mean="mean", median="median").reset_index()
    caution = Notes(
        [
            "The optimizers have finished different runs, so nothing is ranked or tested.",
            folder.how_to_go_on(),
        ],
        warning=True,
    )
    caption = f"The {measure} value of the runs that finished, and that broke no constraint."
    return Page(
        title="An unfinished comparison",
        lead=f"The study stopped after {counted(len(runs), 'finished run')}.",
        tone="warning",
        sections=[
            Section("Summary", [caution, PageTable(summary, caption, limit=len(summary))]),
            Section("Runs", [PageTable(runs, file=FINISHED_RUNS)]),
        ],
    )
