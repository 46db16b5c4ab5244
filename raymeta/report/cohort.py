"""The report of `raymeta predict` on an external cohort."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from raymeta.analysis.verdict import MODEL
from raymeta.report.fit import methods
from raymeta.report.outcomes import TITLES, View, view_of
from raymeta.report.page import Block, Details, Facts, Notes, Page, PageTable, Quote, Section
from raymeta.results.folder import ResultsFolder
from raymeta.wording import counted


def build(
    folder: ResultsFolder,
    predictions: pd.DataFrame,
    scores: Mapping[str, Any],
    *,
    notes: Sequence[str],
    options: Mapping[str, Any],
) -> Page:
    """`predictions` are the scored rows, which were read with `options`. `folder` holds the fit."""
    view, fitted = view_of(scores), view_of(folder.read_json("summary.json"))
    tested = scores["tested"]
    rows = [
        {"Scored on": name, "Samples": each["tested"]["samples"]}
        | {TITLES[metric]: view.estimate(metric, each["scores"][MODEL][metric]) for metric in view.compared}
        for name, each in (("this cohort", scores), ("the fit's held-out samples", fitted.summary))
    ]
    scored: list[Block] = [
        f"The fit's final model was applied, unchanged, to {tested['samples']:,} samples from "
        f"{tested['patients']:,} patients. {view.remark} Ranges are 95% intervals.",
        PageTable(pd.DataFrame(rows), bold={(0, column) for column in range(len(rows[0]))}),
        *view.more_scores(),
        Details("What the metrics are", [Facts(view.meanings)]),
    ]
    paragraph = f"{methods.paragraph(folder, fitted)}\n\n{_methods(view, options)}"
    sections = [
        Section("Scores", scored),
        *([Section("How the file was read", [Notes(notes)])] if notes else []),
        Section("Predictions", view.predictions({MODEL: predictions.assign(repeat=0)})),
        Section("Methods", [Quote(paragraph)]),
    ]
    return Page(
        title=f"External validation of a panel to {view.aim}",
        lead=scores["verdict"],
        sections=sections,
        tiles=view.tiles() | {"Samples": tested["samples"]},
        footer=f"The model is that of {folder.path.resolve().name}, with "
        f"{counted(len(fitted.summary['panel']), 'feature')}.",
    )


def _methods(view: View, options: Mapping[str, Any]) -> str:
    tested = view.summary["tested"]
    patients = f" from {tested['patients']:,} patients" * (tested["patients"] < tested["samples"])
    aligned = {
        "standardize": "Each feature was first given its training mean and standard deviation.",
        "log": "Values were first log-transformed.",
        "logged": "Values were taken as already log-transformed.",
    }
    sentences = [
        "For external validation, the final model was applied without refitting or recalibration to "
        f"{counted(tested['samples'], 'sample')}{patients}.",
        aligned.get(options.get("align") or ""),
        options.get("fill_missing") and "Any feature that the cohort lacked was set to its training mean.",
        "The 95% confidence intervals take patients as the independent units.",
    ]
    return " ".join(filter(None, sentences))
