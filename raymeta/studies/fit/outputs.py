"""The files of a fit, and the object that reads them back."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from raymeta.analysis.intervals import Sampling
from raymeta.analysis.verdict import FORMULA, KEPT_ONLY, MODEL
from raymeta.data.dataset import Dataset
from raymeta.procedure.learning import Learned
from raymeta.procedure.method import Method
from raymeta.procedure.recipes import Recipe
from raymeta.procedure.tuning import Candidate
from raymeta.reading.reference import panel_reference
from raymeta.results.folder import FINAL, FINGERPRINTS, SCHEMA, ResultsFolder
from raymeta.studies.fit.evaluation import Evaluated
from raymeta.studies.fit.formula import formula_table
from raymeta.studies.fit.summary import formula_predictions, names_of, summary_of
from raymeta.studies.fit.validation import ValidationCohort
from raymeta.studies.patients import DEVELOPMENT, PATIENTS, patients_table, subgroup_scores
from raymeta.targets import Target

_TRIAL = ("part", "trial", "loss", "error")
_HISTORY = ("evaluations", "best", "size")
_CURVES = ("training_loss", "validation_loss")


class FitResult(ResultsFolder):
    """The results folder of a finished fit. It also has the methods of `ResultsFolder`."""

    @property
    def summary(self) -> dict[str, Any]:
        """The contents of summary.json."""
        return self.read_json("summary.json")

    @property
    def panel(self) -> list[str]:
        """The names of the final model's features."""
        return self.summary["panel"]

    @property
    def scores(self) -> dict[str, Any]:
        """`scores[model][metric]` is {mean, low, high}."""
        return self.summary["scores"]

    @property
    def predictions(self) -> pd.DataFrame:
        """The held-out predictions, with a row for each sample and repeat."""
        return self.read_table("predictions.csv")

    @property
    def formula(self) -> pd.DataFrame:
        """The final panel's formula, a row a term."""
        return self.read_table("formula.csv", text_columns=("output", "level"))

    @property
    def report(self) -> Path:
        """The path of report.html."""
        from raymeta.report.writer import REPORT  # which loads matplotlib

        return self.path / REPORT


def write_outputs(
    folder: ResultsFolder,
    dataset: Dataset,
    target: Target,
    method: Method,
    found: Evaluated,
    validation: ValidationCohort | None,
) -> None:
    _write_models(folder, dataset, found)
    _write_searches(folder, found.ours)
    _write_predictions(folder, dataset, target, found)
    for name, learned in found.ours.items():
        if learned.formula is not None:
            table = formula_table(learned.formula, dataset, target)
            folder.write_table("formula.csv" if name == FINAL else f"model/{name}/formula.csv", table)
    folder.write_table("panel.csv", _panel_table(dataset, found))

    summary = summary_of(dataset, target, method, found) | _patients(dataset, target, found)
    if validation is not None:
        summary = validation.score(folder, summary)
    folder.write_table(PATIENTS, pd.DataFrame(summary["patients_table"]))
    folder.write_json("summary.json", summary)


def _patients(dataset: Dataset, target: Target, found: Evaluated) -> dict[str, Any]:
    """What summary.json says of who was studied."""
    schema, characteristics = dataset.schema, dataset.characteristics
    sampling = Sampling.of(dataset.groups, found.numbers, sites=dataset.batch, patients=dataset.patients)
    scorer = target.scorer(dataset.y, sampling)
    return {
        "patients_table": patients_table(DEVELOPMENT, schema, dataset.y, dataset.patients, characteristics),
        "subgroups": subgroup_scores(scorer, found.predictions[MODEL], characteristics[schema.subgroups]),
        "validation": None,
    }


def _write_models(folder: ResultsFolder, dataset: Dataset, found: Evaluated) -> None:
    final = found.ours[FINAL]
    models = {part: learned.files for part, learned in found.ours.items()}
    models[FORMULA] = final.formula.files if final.formula else {}
    models[KEPT_ONLY] = found.kept_only_files
    for part, files in models.items():
        for name, content in files.items():
            folder.write_bytes(f"model/{part}/{name}", content)
    schema, fingerprints = panel_reference(dataset, names_of(final.panel, dataset))
    folder.write_text(SCHEMA, schema.model_dump_json(indent=1))
    folder.write_arrays(FINGERPRINTS, fingerprints)


def _write_searches(folder: ResultsFolder, parts: Mapping[str, Learned]) -> None:
    trials, recipes, selection, epochs = [], [], [], []
    for part, learned in parts.items():
        for number, candidate in enumerate(learned.tuning.candidates):
            trials.append({"part": part, "trial": number} | _candidate_row(candidate))
        for recipe, loss in learned.tried.items():
            recipes.append((part, *recipe, loss))
        for step in zip(*(learned.history.get(name, ()) for name in _HISTORY), strict=True):
            selection.append((part, *step))
        if learned.tuning.curves is not None:
            for epoch, losses in enumerate(learned.tuning.curves.T, start=1):
                epochs.append((part, epoch, *losses))
    folder.write_table("trials.csv", pd.DataFrame(trials, columns=None if trials else _TRIAL))
    folder.write_table("recipes.csv", pd.DataFrame(recipes, columns=["part", *Recipe._fields, "loss"]))
    folder.write_table("selection.csv", pd.DataFrame(selection, columns=["part", *_HISTORY]))
    folder.write_table("epochs.csv", pd.DataFrame(epochs, columns=["part", "epoch", *_CURVES]))


def _candidate_row(candidate: Candidate) -> dict[str, object]:
    row: dict[str, object] = {"loss": candidate.loss, "error": candidate.error}
    for name, value in candidate.settings.items():
        row[f"set_{name}" if name in ("loss", "error") else name] = value  # a model may have its own `loss`
    return row


def _write_predictions(folder: ResultsFolder, dataset: Dataset, target: Target, found: Evaluated) -> None:
    """In the order of the input's rows."""
    (repeats, rows), order = found.numbers.shape, np.argsort(dataset.file_rows)
    leading: dict[str, object] = {
        "sample": np.tile(dataset.samples[order], repeats),
        "repeat": np.repeat(np.arange(repeats), rows),
        "fold": found.numbers[:, order].ravel(),
        **target.outcome_columns(np.tile(dataset.y[order], repeats)),
    }

    def table(predictions: np.ndarray, **first: str) -> pd.DataFrame:
        return pd.DataFrame(
            {**first, **leading, **target.prediction_columns(np.concatenate(predictions[:, order]))}
        )

    folder.write_table("predictions.csv", table(found.predictions[MODEL]))
    others = [table(each, model=model) for model, each in found.predictions.items() if model != MODEL]
    folder.write_table("baselines.csv", pd.concat(others, ignore_index=True))
    formula = formula_predictions(found)
    if formula is not None:
        folder.write_table("formula_predictions.csv", table(formula))


def _panel_table(dataset: Dataset, found: Evaluated) -> pd.DataFrame:
    """Every feature that the final model or a fold has."""
    final = names_of(found.ours[FINAL].panel, dataset)
    chosen = Counter(name for fold in found.outer for name in names_of(fold.panel, dataset))
    table = pd.DataFrame({"feature": list(dict.fromkeys([*final, *chosen]))})
    table["frequency"] = table["feature"].map(chosen) / len(found.outer)
    table["final"] = table["feature"].isin(final)

    replication = found.ours[FINAL].replication
    shares = np.full(len(dataset.names), np.nan if replication is None else 0.0)
    for feature, share in (replication or {}).items():
        shares[feature] = share
    shares[dataset.keep] = np.nan  # they were not chosen
    table["replication"] = shares[pd.Index(dataset.names).get_indexer(table["feature"])]
    return table.sort_values(["final", "frequency"], ascending=False, kind="stable")
