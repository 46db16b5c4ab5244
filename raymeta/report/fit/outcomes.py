"""The parts of a fit's report that are about a number or about survival."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from raymeta.analysis.verdict import MODEL
from raymeta.report.page import Estimate, Notes, Section, Table
from raymeta.results.folder import ResultsFolder

Parts = tuple[str, dict[str, object], Section, list[Section]]  # title, tiles, scores, predictions

TITLES = {
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "MAE",
    "c_index": "Harrell's C",
    "uno_c": "Uno's C",
    "auc": "AUC",
    "brier": "Brier score",
}


def parts(folder: ResultsFolder, summary: Mapping[str, Any]) -> Parts:
    def estimates(model: str) -> dict[str, object]:
        return {TITLES[name]: Estimate(**score) for name, score in summary["scores"][model].items()}

    table = Table(pd.DataFrame([{"Model": model, **estimates(model)} for model in summary["scores"]]))
    text = "All models were tested on the same held-out samples. Ranges are 95% intervals."
    if "horizon" in summary:
        text += f" Uno's C, AUC and the Brier score are at {summary['time']} = {summary['horizon']:g}."
    scores = Section("Scores beside the baselines", [Notes(summary["notes"], warning=True), text, table])
    return f"A panel to predict {summary.get('target', 'survival')}", estimates(MODEL), scores, []
