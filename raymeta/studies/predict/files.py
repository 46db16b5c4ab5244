"""What `predict` writes. It replaces and removes only files that it wrote itself."""

import re
from pathlib import Path

import pandas as pd

from raymeta.errors import UserError
from raymeta.results.folder import ResultsFolder
from raymeta.results.tables import write_csv
from raymeta.studies.patients import KEYS, PATIENTS
from raymeta.studies.predict.cohort import Cohort

_OUR_PREDICTIONS = re.compile(
    rb'\Asample,((label,)?predicted,"?probability_|(observed,)?predicted\r?\n|(time,event,)?risk,risk_group,)'
)
_OUR_SCORES = re.compile(rb'"scores"')
_OUR_PATIENTS = re.compile(rb"\A" + ",".join(KEYS).encode())
_OUR_PAGE = re.compile(rb'<meta name="generator" content="raymeta">')


def check_destination(out: Path) -> None:
    if out.is_dir():
        raise UserError(f"{out} is a folder. `--out` takes a file name, such as predictions.csv.")
    if not _is_free(out, _OUR_PREDICTIONS):
        raise UserError(
            f"{out} exists and is not from `raymeta predict`, so it is left alone. Choose another `--out`."
        )


def write_files(folder: ResultsFolder, cohort: Cohort, out: Path, align: str | None) -> Path | None:
    """The predictions, and beside them what goes with scores. Returns the report, if there is one.

    What could not be written is added to the cohort's warnings.
    """
    write_csv(out, cohort.predictions)
    scores, patients, report, figures = (
        out.with_name(f"{out.stem}.{ending}")
        for ending in ("scores.json", PATIENTS, "report.html", "figures")
    )
    marks = {scores: _OUR_SCORES, patients: _OUR_PATIENTS, report: _OUR_PAGE}
    free = [path for path, mark in marks.items() if _is_free(path, mark)]
    if report in free and report.exists():
        from raymeta.report.writer import remove_page  # which loads matplotlib

        remove_page(report, figures.name)
    for path in free:  # they are of earlier predictions
        path.unlink(missing_ok=True)
    if cohort.scored is None:
        return None

    cohort.warnings.extend(
        f"{path} is a file of yours, so it is left alone." for path in marks if path not in free
    )
    summary = cohort.scored.summary
    if scores in free:
        ResultsFolder(out.parent).write_json(scores.name, summary)
    if patients in free:
        write_csv(patients, pd.DataFrame(summary["patients_table"]))
    if report not in free:
        return None
    if not folder.has("summary.json"):
        cohort.warnings.append(f"No report was written: {folder.path} has no summary.json.")
        return None

    from raymeta.report.cohort import build
    from raymeta.report.figures import style
    from raymeta.report.writer import write_page

    with style():
        page = build(
            folder,
            summary,
            cohort.scored.predictions,
            notes=cohort.notes,
            warnings=cohort.warnings,
            align=align,
        )
    return write_page(page, report, figures.name)


def _is_free(path: Path, mark: re.Pattern[bytes]) -> bool:
    """Whether nothing is there but an empty file, or one with our `mark` near its start."""
    if not path.is_file():
        return not path.exists()
    with path.open("rb") as stream:
        start = stream.read(1 << 20)
    return not start or bool(mark.search(start))
