"""The files of a fit, and the object that reads them back."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from raymeta.analysis.confounding import batch_confounding
from raymeta.analysis.scores import Predictions, summarize
from raymeta.analysis.stability import nogueira
from raymeta.analysis.verdict import MODEL
from raymeta.data.dataset import Dataset
from raymeta.estimators.trials import failures_of
from raymeta.report.writer import REPORT
from raymeta.results.folder import ResultsFolder
from raymeta.results.models import FINAL, RECIPE, holds_training_rows
from raymeta.results.predictions import prediction_table
from raymeta.studies.fit.baselines import Answer
from raymeta.studies.fit.learning import Learned
from raymeta.studies.fit.method import Method, describe
from raymeta.studies.fit.parts import part_name


class FitResult(ResultsFolder):
    """The results folder of a finished fit."""

    @property
    def summary(self) -> dict[str, Any]:
        return self.read_json("summary.json")

    @property
    def panel(self) -> list[str]:
        return self.summary["panel"]

    @property
    def scores(self) -> dict[str, Any]:
        """`scores[model][metric]` is {mean, low, high}."""
        return self.summary["scores"]

    @property
    def predictions(self) -> pd.DataFrame:
        return self.read_table("predictions.csv")

    @property
    def report(self) -> Path:
        return self.path / REPORT


@dataclass(frozen=True)
class PartResult:
    methods: dict[str, Learned]
    baselines: dict[str, Answer]

    @property
    def answers(self) -> dict[str, Answer]:
        return {
            name: (each.probabilities, each.predicted) for name, each in self.methods.items()
        } | self.baselines


def write_outputs(
    folder: ResultsFolder,
    dataset: Dataset,
    method: Method,
    folds: np.ndarray,
    parts: Mapping[str, PartResult],
) -> None:
    ours = {name: part.methods[MODEL] for name, part in parts.items()}
    _write_models(folder, dataset, ours)
    _write_searches(folder, ours)
    predictions = _assemble(dataset, folds, parts)
    _write_predictions(folder, dataset, folds, predictions)

    final, outer = ours[FINAL], [part for name, part in parts.items() if name != FINAL]
    panels = {name: [part.methods[name].panel for part in outer] for name in outer[0].methods}
    folder.write_table("panel.csv", _panel_table(panels[MODEL], final.panel))
    summary = {
        "panel": final.panel,
        "stability": nogueira(panels[MODEL], len(dataset.names)),
        "panel_sizes": {name: np.mean([len(panel) for panel in each]) for name, each in panels.items()},
        **summarize(dataset.labels, dataset.patients, folds, predictions, dataset.classes, dataset.positive),
        "classes": dataset.classes,
        "positive": None if dataset.positive is None else dataset.classes[dataset.positive],
        "threshold": final.threshold,
        "model": method.model if isinstance(method.model, str) else type(method.model).__name__,
        "settings": [describe(_chosen_settings(trial)) for trial in final.ensemble],
        "reading": dataset.describe(),
        "input_hash": dataset.input_hash,
        "notes": list(_notes(dataset, ours)),
    }
    folder.write_json("summary.json", summary)


def _chosen_settings(trial: Any) -> dict[str, Any]:
    return trial.settings | {name: value for name, value in trial.refit_settings.items() if name == "epochs"}


def _write_models(folder: ResultsFolder, dataset: Dataset, parts: Mapping[str, Learned]) -> None:
    for part, learned in parts.items():
        for name, content in learned.files.items():
            folder.write_bytes(f"model/{part}/{name}", content)
    folder.write_text(RECIPE, dataset.recipe.for_features(parts[FINAL].panel).model_dump_json(indent=1))


def _write_searches(folder: ResultsFolder, parts: Mapping[str, Learned]) -> None:
    trials = [
        {"part": part, "trial": number, "loss": None if trial.error else trial.loss, "error": trial.error}
        | {
            f"set_{name}" if name in ("loss", "error") else name: v if isinstance(v, float) else describe(v)
            for name, v in trial.settings.items()
        }
        for part, learned in parts.items()
        for number, trial in enumerate(learned.trials)
    ]
    selection = [
        (part, *step)
        for part, learned in parts.items()
        for step in zip(
            *(learned.history.get(name, ()) for name in ("evaluations", "best", "size")), strict=True
        )
    ]
    epochs = [
        (part, epoch, *losses)
        for part, learned in parts.items()
        if (curves := learned.ensemble[0].curves) is not None
        for epoch, losses in enumerate(curves.T, start=1)
    ]
    folder.write_table("trials.csv", pd.DataFrame(trials))
    folder.write_table(
        "selection.csv", pd.DataFrame(selection, columns=["part", "evaluations", "best", "size"])
    )
    folder.write_table(
        "epochs.csv", pd.DataFrame(epochs, columns=["part", "epoch", "training_loss", "validation_loss"])
    )


def _assemble(dataset: Dataset, folds: np.ndarray, parts: Mapping[str, PartResult]) -> dict[str, Predictions]:
    """Each model's held-out answers, in the order of the input rows."""
    predictions = {
        model: Predictions(np.empty((*folds.shape, len(dataset.classes))), np.empty(folds.shape, dtype=int))
        for model in parts[part_name(0, 0)].answers
    }
    for repeat, numbers in enumerate(folds):
        for fold in range(numbers.max() + 1):
            for model, answer in parts[part_name(repeat, fold)].answers.items():
                for whole, piece in zip(predictions[model], answer, strict=True):
                    whole[repeat, numbers == fold] = piece
    return predictions


def _write_predictions(
    folder: ResultsFolder, dataset: Dataset, folds: np.ndarray, predictions: Mapping[str, Predictions]
) -> None:
    repeats, rows = folds.shape
    leading: dict[str, object] = {
        "sample": np.tile(dataset.samples, repeats),
        "repeat": np.repeat(np.arange(repeats), rows),
        "fold": folds.ravel(),
        "label": np.tile(np.asarray(dataset.classes)[dataset.labels], repeats),
    }

    def table(model: str, columns: dict[str, object]) -> pd.DataFrame:
        probabilities, predicted = predictions[model]
        return prediction_table(columns, np.concatenate(probabilities), predicted.ravel(), dataset.classes)

    folder.write_table("predictions.csv", table(MODEL, leading))
    others = [table(model, {"model": model, **leading}) for model in predictions if model != MODEL]
    folder.write_table("baselines.csv", pd.concat(others, ignore_index=True))


def _panel_table(panels: list[list[str]], final: list[str]) -> pd.DataFrame:
    chosen, kept = Counter(name for panel in panels for name in panel), set(final)
    rows = [(name, chosen[name] / len(panels), name in kept) for name in dict.fromkeys([*final, *chosen])]
    table = pd.DataFrame(rows, columns=["feature", "frequency", "final"])
    return table.sort_values(["final", "frequency"], ascending=False, kind="stable")


def _notes(dataset: Dataset, parts: Mapping[str, Learned]) -> Iterator[str]:
    if dataset.batch is not None and (confounded := batch_confounding(dataset.labels, dataset.batch)):
        yield confounded
    if dataset.fixed_panel is not None:
        yield "The panel was given. If it was chosen on these same samples, the scores are too high."
    failures = failures_of([trial for learned in parts.values() for trial in learned.trials])
    if failures.failed:
        yield f"{failures} (They count as worst; see trials.csv.)"
    if holds_training_rows(parts[FINAL].files):
        yield "This kind of model is made of training rows, so model/ holds patient data. Share it with care."
