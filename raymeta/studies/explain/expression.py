"""Differential expression, and the values that the heat maps and violins draw."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from raymeta.analysis.association import with_classes
from raymeta.data.dataset import Dataset
from raymeta.data.splits import subsample
from raymeta.errors import UserError, listing
from raymeta.seeds import derive_seed
from raymeta.studies.explain.analysis import Analysis
from raymeta.wording import counted

_MOST_TESTS = 5_000_000
_FEATURES_DRAWN, _SAMPLES_DRAWN = 30, 1_000


def differential(dataset: Dataset, patient_term: bool, covariates: pd.DataFrame | None) -> Analysis:
    """limma on every numeric feature and pair of classes. `covariates` has a row for each sample."""
    numeric = np.setdiff1d(np.arange(len(dataset.names)), list(dataset.categories))
    if dataset.positive is None:
        pairs = list(combinations(range(len(dataset.classes)), 2))
    else:
        pairs = [(dataset.positive, 1 - dataset.positive)]
    if not 0 < len(pairs) * len(numeric) <= _MOST_TESTS:
        why = f"it would take over {_MOST_TESTS:,} tests" if len(numeric) else "no feature is numeric"
        return Analysis({"notes": [f"limma was not run: {why}."], "tested": False}, {})

    notes, known = [], np.ones(len(dataset.labels), dtype=bool)
    if covariates is not None:
        known = covariates.notna().all(axis=1).to_numpy()
        notes.append(f"The model has terms for {listing(covariates.columns)}.")
        if not known.all():
            notes.append(f"Left out for lack of a covariate: {counted(int((~known).sum()), 'sample')}.")
    lost = [name for code, name in enumerate(dataset.classes) if code not in dataset.labels[known]]
    if lost:
        raise UserError(
            f"No sample of {listing(lost)} has every `--covariate`. Give a table that covers them."
        )
    notes += _design_notes(dataset, patient_term)
    whole = known.all() and not dataset.categories  # spares a copy of a wide table
    found = with_classes(
        dataset.values if whole else dataset.values[np.ix_(known, numeric)],
        dataset.labels[known],
        np.empty((known.sum(), 0)) if covariates is None else covariates.to_numpy()[known],
        (dataset.patients if patient_term else dataset.groups)[known],
        patient_term,
        sites=None if dataset.batch is None else dataset.batch[known],
        pairs=pairs,
    )
    table = found.table(dataset.classes, [dataset.names[column] for column in numeric])
    estimated = np.isfinite(found.t).any(axis=1)
    if not estimated.any() and covariates is None and not patient_term:
        why = "no batch holds two classes" if dataset.batch is not None else "there are too few patients"
        return Analysis({"notes": [f"limma was not run: {why}."], "tested": False}, {})
    if not estimated.any():
        raise UserError(
            "The classes cannot be told from the terms that were added: `--patient-term` needs patients with "
            "samples in two classes, and a `--covariate` must not follow from the class. Leave that option "
            "out."
        )
    if not estimated.all():
        names = table["contrast"].to_numpy()[:: len(numeric)][~estimated]
        notes.append(f"The added terms leave no estimate for {listing(names)}.")
    about = {
        "notes": notes,
        "tested": True,
        "prior_df": found.prior_df,
        "prior_variance": found.prior_variance,
    }
    return Analysis(about, {"differential": table})


def _design_notes(dataset: Dataset, patient_term: bool) -> Iterator[str]:
    in_class = np.unique(np.column_stack([dataset.groups, dataset.labels]), axis=0)
    if len(in_class) < len(dataset.labels):
        yield "A patient's samples of one class are averaged, so that each patient counts once."
    paired = int((np.bincount(in_class[:, 0]) > 1).sum())
    if patient_term:
        yield "The model has a term for each patient, so classes are compared within patients."
    elif paired:
        yield (
            f"limma takes the classes as independent, though {counted(paired, 'patient')} gave samples of "
            "several. --patient-term compares the classes within patients, and may find more."
        )
    if dataset.batch is not None:
        yield "The model has a term for each batch, so classes are compared within batches."


def with_values(
    analysis: Analysis, dataset: Dataset, outcome: tuple[str, np.ndarray], ranked: list[int], seed: int
) -> Analysis:
    """`analysis` and the values of the first numeric features of `ranked`, by `outcome` and without IDs."""
    rows = subsample(dataset.labels, None, _SAMPLES_DRAWN, derive_seed(seed, "drawn rows"))
    columns = [column for column in ranked if column not in dataset.categories][:_FEATURES_DRAWN]
    names, (heading, shown) = [dataset.names[column] for column in columns], outcome
    table = pd.DataFrame(dataset.values[rows[:, None], columns].astype(np.float32), columns=names)
    table = table.rename(columns={heading: f"{heading} (feature)"})
    table.insert(0, heading, shown[rows])
    notes = []
    if len(rows) < len(dataset.y):
        notes.append(f"The figures of single samples show a random {len(rows):,}.")
    about = analysis.about | {"features": names, "notes": analysis.about["notes"] + notes}
    return Analysis(about, analysis.tables | {"values": table})
