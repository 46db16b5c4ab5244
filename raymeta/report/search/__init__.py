"""A stored search -> trials.csv, summary.json, report.html and figures/."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from raymeta.descriptions import describe
from raymeta.report.page import render
from raymeta.report.search.findings import Findings
from raymeta.report.search.sections import CHARTS, TRIALS, build
from raymeta.results.folder import ResultsFolder
from raymeta.search.driver import Search
from raymeta.search.log import Log
from raymeta.search.storage import sole_reporter
from raymeta.search.trial import Trial
from raymeta.spaces.nesting import flattened, is_container, items_of, with_items
from raymeta.spaces.plain_data import StoredObject

REPORT, SUMMARY = "report.html", "summary.json"


def write_search_report(path: Path) -> Path:
    """The search may be running, in any number of processes."""
    with sole_reporter(path):
        found = Findings(Search.read(path))
        folder, page = ResultsFolder(path), build(found)
        folder.write_table(TRIALS, _trials(found))
        folder.write_json(SUMMARY, _summary(found))
        svgs = {drawing.name: drawing.svg for drawing in page.drawings}
        for name in CHARTS:
            if name in svgs:
                folder.write_text(f"figures/{name}.svg", svgs[name])
            else:
                (path / "figures" / f"{name}.svg").unlink(missing_ok=True)
        folder.write_text(REPORT, render(page, svgs))
    return path / REPORT


def _summary(found: Findings) -> dict[str, Any]:
    summary: dict[str, Any] = {"best": None, "recommended": None}
    for name, pick in {"best": found.best, "recommended": found.recommended}.items():
        if pick is not None:
            parameters = describe(_named(found.whole_parameters(pick.number)))
            summary[name] = {"parameters": parameters, "value": pick.value}
    return summary | {"importances": found.importances}


def _named(value: Any) -> Any:
    """With each object as its name."""
    if is_container(value):
        return with_items(value, {key: _named(item) for key, item in items_of(value).items()})
    return repr(value) if isinstance(value, StoredObject) else value


def _trials(found: Findings) -> pd.DataFrame:
    trials = found.trials
    frame = Log.of(map(_flat, trials)).to_frame()
    if any(trial.fidelity is not None for trial in trials):
        frame.insert(2, "steps", pd.Series([trial.fidelity for trial in trials], dtype=object))
    if found.front:
        frame.insert(2, "on_front", frame["number"].isin([trial.number for trial in found.front]))
    return frame


def _flat(trial: Trial) -> Trial:
    """With a name for each nested setting. None becomes text, as an empty cell is a setting left unused."""
    if not isinstance(trial.parameters, dict):
        return trial
    flat = flattened(trial.parameters)
    return replace(trial, parameters={name: "None" if each is None else each for name, each in flat.items()})
