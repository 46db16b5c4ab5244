"""The report of `raymeta fit`: the finding first, then the evidence."""

from collections.abc import Mapping
from typing import Any, Literal

from raymeta.analysis.verdict import BETTER, MODEL, WORSE
from raymeta.report import explain
from raymeta.report.fit import (
    blocks,
    checks,
    formula,
    methods,
    panel,
    patients,
    reading,
    scores,
    search,
    validation,
)
from raymeta.report.outcomes import View, view_of
from raymeta.report.outcomes.base import Tables
from raymeta.report.page import Page, Section
from raymeta.results.folder import ResultsFolder

_ROWS_WITH_BASELINES = 50_000  # beyond this, reading baselines.csv would take longer than all the rest


def build(folder: ResultsFolder) -> Page:
    study, summary = folder.study, folder.read_json("summary.json")
    view = view_of(summary)
    sections = [
        scores.section(view),
        *_validation(folder, view),
        *patients.sections(view, "patients.csv"),
        reading.section(summary["reading"]),
        Section("Held-out predictions", view.predictions(_predictions(folder))),
        *checks.sections(view, study["settings"]),
        *blocks.sections(view),
        panel.section(folder, view),
        *formula.sections(folder, view),
        *explain.sections(folder, view),
        *search.sections(folder, view),
        methods.section(folder, view),
    ]
    versions = ", ".join(f"{name} {version}" for name, version in study["versions"].items())
    return Page(
        title=f"A panel to {view.aim}",
        lead=" ".join(each["verdict"] for each in (summary, summary["validation"]) if each),
        sections=sections,
        tiles=view.tiles() | {"Features in the panel": len(summary["panel"])},
        tone=_tone(summary["comparisons"], view.guess),
        footer=f"Made with {versions}. Every setting is in study.json.",
    )


def _validation(folder: ResultsFolder, view: View) -> list[Section]:
    if not view.summary["validation"]:
        return []
    conditions = folder.study["settings"]["data"]["validate_on"]
    return [validation.section(view, _predictions(folder, "validation/"), conditions)]


def _predictions(folder: ResultsFolder, inside: str = "") -> Tables:
    tables = {MODEL: folder.read_table(f"{inside}predictions.csv")}
    if len(tables[MODEL]) <= _ROWS_WITH_BASELINES and folder.has(f"{inside}baselines.csv"):
        tables |= dict(iter(folder.read_table(f"{inside}baselines.csv").groupby("model", sort=False)))
    return tables


def _tone(comparisons: Mapping[str, Any], guess: str) -> Literal["neutral", "good", "warning"]:
    found = {name: each["outcome"] for name, each in comparisons.items()}
    if WORSE in found.values() or found.get(guess, BETTER) != BETTER:
        return "warning"
    return "good" if set(found.values()) == {BETTER} else "neutral"
