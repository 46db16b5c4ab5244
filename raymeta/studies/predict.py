"""A fit's final model on new samples."""

from pathlib import Path
from typing import Any

import pandas as pd

from raymeta.analysis.verdict import MODEL
from raymeta.data import load_new_samples
from raymeta.data.recipe import Recipe
from raymeta.errors import UserError
from raymeta.results.folder import ResultsFolder, open_results
from raymeta.results.models import FINAL, RECIPE, load_model
from raymeta.results.tables import write_csv


def predict(
    results: str | Path | ResultsFolder, data: Any, *, out: str | Path | None = None, **options: Any
) -> pd.DataFrame:
    """One row a sample of `data`, a file or DataFrame: `sample`, `predicted` and the class probabilities.

    Columns are matched by name. `options` say how to read the file: `sheet`, `align`, `fill_missing`, and so
    on. With a `target` or `labels`, the table gains `label`, and `attrs["summary"]` holds the cohort's
    scores as summary.json holds a fit's. `attrs["notes"]` says what reading the file involved. `out` gets
    the table as CSV, and the scores go beside it, as OUT.scores.json.
    """
    folder = open_results(results, "fit")
    if out is not None:
        _check_destination(Path(out))
    model = load_model(folder.path / "model" / FINAL)
    new = load_new_samples(data, Recipe.model_validate(folder.read_json(RECIPE)), **options)
    target, predictions = model.target, model.predict(new.values)
    outcome = {} if new.y is None else target.outcome_columns(new.y)
    table = pd.DataFrame({"sample": new.samples, **outcome, **target.prediction_columns(predictions)})
    table.attrs["notes"] = new.notes
    if new.y is not None:
        scores = target.summarize(new.y, new.patients, None, {MODEL: predictions[None]})
        table.attrs["summary"] = target.describe(model.calibration) | scores
    if out is not None:
        write_csv(Path(out), table)
        if new.y is not None:
            ResultsFolder(Path(out).parent).write_json(
                f"{Path(out).stem}.scores.json", table.attrs["summary"]
            )
    return table


def _check_destination(out: Path) -> None:
    """Only the output of an earlier `predict` may be replaced."""
    if out.is_dir():
        raise UserError(f"{out} is a folder. --out takes a file name, such as predictions.csv.")
    if not out.is_file() or not out.stat().st_size:
        return
    with out.open("rb") as stream:
        earlier = stream.read(64).startswith(
            (b"sample,predicted,probability_", b"sample,label,predicted,probability_")
        )
    if not earlier:
        raise UserError(
            f"{out} exists and is not from `raymeta predict`, so it is left alone. Choose another --out."
        )
