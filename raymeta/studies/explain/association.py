"""Every numeric feature against a number, or against survival."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from raymeta.analysis.association import with_number, with_survival
from raymeta.analysis.fdr import benjamini_hochberg
from raymeta.data.dataset import Dataset
from raymeta.engine.plan import Plan, Shared, call, gather
from raymeta.errors import UserError, listing
from raymeta.studies.explain.analysis import Analysis
from raymeta.studies.explain.survival import one_sample_each
from raymeta.wording import counted

_CELLS_A_TASK = 500_000


def correlations(
    shared: Shared[Dataset], patient_term: bool, covariates: pd.DataFrame | None
) -> Plan[Analysis]:
    dataset = shared.value
    rows, terms, notes = _covered(np.arange(len(dataset.y)), covariates)
    patients = (dataset.patients if patient_term else dataset.groups)[rows]
    if patient_term:
        notes.append("The model has a term for each patient, so the correlations are within patients.")
    repeated = int((np.bincount(patients) > 1).sum())
    if repeated:
        notes.append(f"The tests allow for the {counted(repeated, 'patient')} with several samples.")
    given = dataset.y[rows], terms, patients, patient_term
    found = yield from _tested(shared, rows, ("correlation", "t", "p"), notes, with_number, given)
    if patient_term and found.tables and found.tables["association"]["p"].isna().all():
        raise UserError("`--patient-term` needs patients whose samples differ in the outcome. Leave it out.")
    return found


def hazard_ratios(
    shared: Shared[Dataset], patient_term: bool, covariates: pd.DataFrame | None
) -> Plan[Analysis]:
    if patient_term:
        raise UserError(
            "`--patient-term` compares a patient's samples, which share one survival. Leave it out."
        )
    dataset = shared.value
    rows, terms, notes = _covered(one_sample_each(dataset, np.ones(len(dataset.y), dtype=bool)), covariates)
    if dataset.groups.max() + 1 < len(dataset.y):
        notes.append(f"One sample for each of {len(rows):,} patients is used.")
    given = dataset.y[rows], terms
    return _tested(shared, rows, ("log_hazard_ratio", "z", "p"), notes, with_survival, given)


def _covered(rows: np.ndarray, covariates: pd.DataFrame | None) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Those of `rows` that have every covariate, their terms, and notes."""
    if covariates is None:
        return rows, np.empty((len(rows), 0)), []
    known = rows[covariates.iloc[rows].notna().all(axis=1)]
    if not len(known):
        raise UserError("No sample has every `--covariate`. Give a table that covers them.")
    notes = [f"The model has terms for {listing(covariates.columns)}."]
    if len(known) < len(rows):
        notes.append(f"Left out for lack of a covariate: {counted(len(rows) - len(known), 'sample')}.")
    return known, covariates.to_numpy()[known], notes


def _tested(
    shared: Shared[Dataset],
    rows: np.ndarray,
    columns: tuple[str, str, str],
    notes: list[str],
    test: Callable[..., np.ndarray],
    given: tuple[Any, ...],
) -> Plan[Analysis]:
    dataset = shared.value
    numeric = np.setdiff1d(np.arange(len(dataset.names)), list(dataset.categories))
    if dataset.categories:
        notes.append(f"Not tested: {counted(len(dataset.categories), 'categorical feature')}.")
    if dataset.batch is not None:
        notes.append("Only samples of one batch are compared.")
    if not len(numeric):
        return Analysis({"notes": notes, "tested": False}, {})
    width = max(1, _CELLS_A_TASK // len(rows))
    blocks = np.split(numeric, range(width, len(numeric), width))
    found = yield from gather(call(_on_block, test, shared, rows, block, given) for block in blocks)
    table = pd.DataFrame(np.hstack(found).T, columns=columns)
    table.insert(0, "feature", [dataset.names[column] for column in numeric])
    table["p_adjusted"] = benjamini_hochberg(table["p"].to_numpy())
    return Analysis({"notes": notes, "tested": True}, {"association": table})


def _on_block(
    test: Callable[..., np.ndarray],
    dataset: Dataset,
    rows: np.ndarray,
    columns: np.ndarray,
    given: tuple[Any, ...],
) -> np.ndarray:
    sites = None if dataset.batch is None else dataset.batch[rows]
    return test(dataset.values[np.ix_(rows, columns)], *given, sites=sites)
