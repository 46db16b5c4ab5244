"""Reads a fit's data again, and makes sure that they are the same."""

import numpy as np
import pandas as pd

from raymeta.data.dataset import Dataset
from raymeta.data.options import DataOptions
from raymeta.errors import UserError
from raymeta.reading.load import load_dataset
from raymeta.reading.sources import Sources
from raymeta.results.folder import ResultsFolder

_COUNTS = ("samples", "features", "groups", "patients", "missing_values", "sample_column")
_TOLERANCE = 1e-4  # of the largest prediction, between processors


def fitted_data(folder: ResultsFolder, data: Sources, options: DataOptions) -> tuple[Dataset, list[str]]:
    """`data` as the fit read them, and notes on what this release reads differently.

    Every digit is kept, which limma needs to agree with R to 1e-6.
    """
    summary = folder.read_json("summary.json")
    was = summary["reading"]
    try:
        dataset = load_dataset(data, options, dtype=np.float64, earlier=was)
    except UserError as error:
        hint = ""
        if options.labels or options.features:
            hint = " If the fit's `--labels` or `--features` file has moved, give it again."
        raise UserError(f"`--data` cannot be read as the fit read its data. {error}{hint}") from None
    if dataset.input_hash == summary["input_hash"]:
        return dataset, []

    refusal = (
        f"These are not the data that {folder.path} was fitted on ({was['source']}: {was['samples']:,} "
        f"samples, {was['features']:,} features). Give those, unchanged; to score other samples, use "
        "`raymeta predict`."
    )
    release = folder.earlier_release
    if release is None:
        raise UserError(refusal)
    now = dataset.describe()
    changes = ", ".join(
        f"{name.replace('_', ' ')}: {was[name]} then, {now[name]} now"
        for name in _COUNTS
        if was[name] != now[name]
    )
    # The hash covers the groups and every feature, so it cannot vouch for data that are now read otherwise.
    if (changes or summary["input_hash"] is None) and _gives_saved_predictions(folder, dataset):
        note = f"This release reads the data differently from raymeta {release} ({changes}). Fit them again."
        return dataset, [note] if changes else []
    raise UserError(
        f"{refusal} If they are the same, this release joins, reads or transforms them differently from "
        f"raymeta {release}{f' ({changes})' if changes else ''}: fit them again, and explain that fit."
    )


def _gives_saved_predictions(folder: ResultsFolder, dataset: Dataset) -> bool:
    """Whether the outcomes agree, and each fold's model gives its held-out rows their saved predictions."""
    from raymeta.results.models import load_model  # slow to import

    saved = folder.read_table("predictions.csv").query("repeat == 0")
    if len(saved) != len(dataset.y) or dataset.classes != folder.read_json("summary.json").get("classes", []):
        return False
    for fold in saved["fold"].unique():
        model = load_model(folder.path / f"model/repeat-0-fold-{fold}")
        rows = (saved["fold"] == fold).to_numpy()
        columns = pd.Index(dataset.names).get_indexer(model.features)
        if (columns < 0).any():
            return False
        predictions = model.predict(dataset.values[np.ix_(rows, columns)].astype(np.float32))
        outcomes = model.target.outcome_columns(dataset.y[rows])
        if any(saved.loc[rows, name].tolist() != each.tolist() for name, each in outcomes.items()):
            return False
        for name, now in model.target.prediction_columns(predictions).items():
            is_number = now.dtype.kind == "f"  # a call may flip with the last bit
            if is_number and not np.allclose(now, saved.loc[rows, name], atol=_TOLERANCE * np.abs(now).max()):
                return False
    return True
