"""The report of `raymeta predict` on an external cohort."""

from collections.abc import Mapping, Sequence
from typing import Any

from raymeta.report.fit import methods, patients, validation
from raymeta.report.outcomes import view_of
from raymeta.report.outcomes.base import Tables
from raymeta.report.page import Block, Details, Facts, Notes, Page, Quote, Section
from raymeta.results.folder import ResultsFolder
from raymeta.wording import counted

_ALIGNED = {
    "standardize": "Each assay's features were first given their training mean and standard deviation.",
    "log": "Values were first log-transformed.",
    "logged": "Values were taken as already log-transformed.",
}


def build(
    folder: ResultsFolder,
    summary: Mapping[str, Any],
    predictions: Tables,
    *,
    notes: Sequence[str],
    warnings: Sequence[str],
    align: str | None,
) -> Page:
    """`folder` holds the fit. `summary` and `predictions` are those of the cohort's scored samples."""
    view, fitted = view_of(summary), view_of(folder.read_json("summary.json"))
    scores: list[Block] = [
        Notes(warnings, warning=True),
        *validation.scores(view, fitted),
        *view.more_scores(),
        Details("What the metrics are", [Facts(view.meanings)]),
    ]
    sentences = list(validation.method_sentences(view))
    if align in _ALIGNED:
        sentences.insert(1, _ALIGNED[align])
    sections = [
        Section("Scores", scores),
        *patients.sections(view),
        Section("Subgroups", patients.subgroups(view)),
        Section("How the file was read", [Notes(notes)] if notes else []),
        Section("Predictions", view.predictions(predictions)),
        Section("Methods", [Quote(f"{methods.paragraph(folder, fitted)}\n\n{' '.join(sentences)}")]),
    ]
    features = counted(len(fitted.summary["panel"]), "feature")
    return Page(
        title=f"External validation of a panel to {view.aim}",
        lead=summary["verdict"],
        sections=[section for section in sections if section.blocks],
        tiles=view.tiles() | {"Samples": summary["tested"]["samples"]},
        footer=f"The model is that of {folder.path.resolve().name}, with {features}.",
    )
