"""The files of a fit, and the object that reads them back."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from raymeta.analysis.stability import nogueira
from raymeta.analysis.verdict import MODEL
from raymeta.data.dataset import Dataset
from raymeta.data.reference import panel_reference
from raymeta.estimators.trials import failures_of
from raymeta.results.folder import ResultsFolder
from raymeta.results.models import FINAL, FINGERPRINTS, RECIPE, holds_training_rows
from raymeta.studies.fit.folds import held_out_masks
from raymeta.studies.fit.learning import Learned
from raymeta.studies.fit.method import Method, describe
from raymeta.targets import Target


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
        from raymeta.report.writer import REPORT  # which loads matplotlib

        return self.path / REPORT


@dataclass(frozen=True)
class FoldResult:
    methods: dict[str, Learned]
    baselines: dict[str, np.ndarray]

    @property
    def answers(self) -> dict[str, np.ndarray]:
        return {name: each.predictions for name, each in self.methods.items()} | self.baselines


def write_outputs(
    folder: ResultsFolder,
    dataset: Dataset,
    target: Target,
    method: Method,
    folds: np.ndarray,
    parts: Mapping[str, FoldResult],
) -> None:
    ours = {name: part.methods[MODEL] for name, part in parts.items()}
    _write_models(folder, dataset, ours)
    _write_searches(folder, ours)
    predictions = _assemble(folds, parts)
    _write_predictions(folder, dataset, target, folds, predictions)

    final, outer = ours[FINAL], [part for name, part in parts.items() if name != FINAL]
    panels = {name: [part.methods[name].panel for part in outer] for name in outer[0].methods}
    folder.write_table("panel.csv", _panel_table(panels[MODEL], final.panel))
    summary = {
        "panel": final.panel,
        "stability": nogueira(panels[MODEL], len(dataset.names)),
        "panel_sizes": {name: np.mean([len(panel) for panel in each]) for name, each in panels.items()},
        **target.summarize(dataset.y, dataset.patients, folds, predictions),
        **final.outcome,
        "model": method.model if isinstance(method.model, str) else type(method.model).__name__,
        "settings": [describe(_chosen_settings(trial)) for trial in final.ensemble],
        "reading": dataset.describe(),
        "input_hash": dataset.input_hash,
        "notes": list(_notes(dataset, target, ours)),
    }
    folder.write_json("summary.json", summary)


def _chosen_settings(trial: Any) -> dict[str, Any]:
    return trial.settings | {name: value for name, value in trial.refit_settings.items() if name == "epochs"}


def _write_models(folder: ResultsFolder, dataset: Dataset, parts: Mapping[str, Learned]) -> None:
    for part, learned in parts.items():
        for name, content in learned.files.items():
            folder.write_bytes(f"model/{part}/{name}", content)
    recipe, fingerprints = panel_reference(dataset, parts[FINAL].panel)
    folder.write_text(RECIPE, recipe.model_dump_json(indent=1))
    folder.write_arrays(FINGERPRINTS, fingerprints)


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


def _assemble(folds: np.ndarray, results: Mapping[str, FoldResult]) -> dict[str, np.ndarray]:
    """Each model's held-out predictions, (repeats, rows, width)."""
    places = np.concatenate([np.argsort(each, kind="stable") + n * len(each) for n, each in enumerate(folds)])
    answers = [results[name].answers for name, _ in held_out_masks(folds)]
    return {
        model: np.concatenate([each[model] for each in answers])[np.argsort(places)].reshape(*folds.shape, -1)
        for model in answers[0]
    }


def _write_predictions(
    folder: ResultsFolder,
    dataset: Dataset,
    target: Target,
    folds: np.ndarray,
    predictions: Mapping[str, np.ndarray],
) -> None:
    repeats, rows = folds.shape
    order = np.argsort(dataset.file_rows)
    leading: dict[str, object] = {
        "sample": np.tile(dataset.samples[order], repeats),
        "repeat": np.repeat(np.arange(repeats), rows),
        "fold": folds[:, order].ravel(),
        **target.outcome_columns(np.tile(dataset.y[order], repeats)),
    }

    def table(model: str, columns: dict[str, object]) -> pd.DataFrame:
        return pd.DataFrame(columns | target.prediction_columns(np.concatenate(predictions[model][:, order])))

    folder.write_table("predictions.csv", table(MODEL, leading))
    others = [table(model, {"model": model, **leading}) for model in predictions if model != MODEL]
    folder.write_table("baselines.csv", pd.concat(others, ignore_index=True))


def _panel_table(panels: list[list[str]], final: list[str]) -> pd.DataFrame:
    chosen, kept = Counter(name for panel in panels for name in panel), set(final)
    rows = [(name, chosen[name] / len(panels), name in kept) for name in dict.fromkeys([*final, *chosen])]
    table = pd.DataFrame(rows, columns=["feature", "frequency", "final"])
    return table.sort_values(["final", "frequency"], ascending=False, kind="stable")


def _notes(dataset: Dataset, target: Target, parts: Mapping[str, Learned]) -> Iterator[str]:
    yield from target.notes(dataset.y, dataset.batch)
    if dataset.fixed_panel is not None:
        yield "The panel was given. If it was chosen on these same samples, the scores are too high."
    failures = failures_of([trial for learned in parts.values() for trial in learned.trials])
    if failures.failed:
        yield f"{failures} (They count as worst; see trials.csv.)"
    if holds_training_rows(parts[FINAL].files):
        yield "This kind of model is made of training rows, so model/ holds patient data. Share it with care."
