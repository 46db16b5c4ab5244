"""A fit's saved models on a cohort: their predictions and, if it has outcomes, their scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from raymeta.analysis.intervals import Sampling
from raymeta.analysis.verdict import FORMULA, KEPT_ONLY, MODEL
from raymeta.data.dataset import NewSamples
from raymeta.data.schema import Schema
from raymeta.preprocessing.encode import UNMEASURED
from raymeta.results.folder import FINAL, ResultsFolder
from raymeta.results.models import load_model
from raymeta.studies.patients import VALIDATION, check_subgroups, patients_table, subgroup_scores
from raymeta.studies.predict.training_samples import training_samples
from raymeta.targets import Target
from raymeta.targets.panel_model import PanelModel
from raymeta.targets.scorer import Scorer
from raymeta.wording import counted


@dataclass(frozen=True)
class Scored:
    """The samples that have an outcome and did not train the model."""

    summary: dict[str, Any]
    predictions: dict[str, pd.DataFrame]  # by model, ours first


@dataclass(frozen=True)
class Cohort:
    predictions: pd.DataFrame  # of the final model, for every sample
    notes: list[str]  # on how it was read
    warnings: list[str]
    scored: Scored | None


def predict_cohort(folder: ResultsFolder, schema: Schema, new: NewSamples) -> Cohort:
    """`new` was read with the `schema` of the fit in `folder`."""
    final = load_model(folder.path / "model" / FINAL)
    ours = _predict(final, schema, new, new.batch)
    table = _table(final.target, new, ours)
    if new.y is None:
        return Cohort(table, new.notes, [], None)

    seen = training_samples(folder, new, table, list(final.target.outcome_columns(new.y)))
    warnings = []
    if seen.any():
        warnings.append(
            f"Not scored: {counted(int(seen.sum()), 'sample')} of the {len(seen):,}, whose patients "
            "trained the model and would score too well. The fit's report has their held-out scores."
        )
        if len(np.unique(new.y[~seen])) < 2:
            return Cohort(table, new.notes, warnings, None)

    predictions = {MODEL: ours}
    # The printed formula knows no sites.
    for name, batch in ((FORMULA, None), (KEPT_ONLY, new.batch)):
        if folder.has(f"model/{name}"):
            predictions[name] = _predict(load_model(folder.path / "model" / name), schema, new, batch)
    return Cohort(table, new.notes, warnings, _scored(final, schema, new, predictions, ~seen))


def _predict(model: PanelModel, schema: Schema, new: NewSamples, batch: np.ndarray | None) -> np.ndarray:
    columns = pd.Index(schema.features).get_indexer(model.features)
    return model.predict(np.where(new.unmeasured, UNMEASURED, new.values)[:, columns], batch)


def _table(target: Target, new: NewSamples, predictions: np.ndarray) -> pd.DataFrame:
    outcome = {} if new.y is None else target.outcome_columns(new.y)
    return pd.DataFrame({"sample": new.samples, **outcome, **target.prediction_columns(predictions)})


def _scored(
    final: PanelModel,
    schema: Schema,
    new: NewSamples,
    predictions: Mapping[str, np.ndarray],
    rows: np.ndarray,
) -> Scored:
    assert new.y is not None
    target, characteristics = final.target, new.characteristics[rows]
    scorer = target.scorer(new.y, Sampling.of(new.groups, sites=new.sites, patients=new.patients)).among(rows)
    models = {name: each[rows][None] for name, each in predictions.items()}
    subgroups = characteristics[new.subgroups]
    check_subgroups(subgroups)
    patients = patients_table(VALIDATION, schema, scorer.y, new.patients[rows], characteristics)
    summary = {
        "task": target.task,
        "metric": target.primary,
        **target.describe(final.calibration),
        **_scores(scorer, models, target.gains),
        "subgroups": subgroup_scores(scorer, models[MODEL], subgroups),
        "patients_table": patients,
        "unmeasured": np.array(schema.features)[new.unmeasured].tolist(),
    }
    further = {"repeat": 0} if new.sites is None else {"repeat": 0, "site": new.sites}
    tables = {name: _table(target, new, each).assign(**further)[rows] for name, each in predictions.items()}
    return Scored(summary, tables)


def _scores(scorer: Scorer, models: Mapping[str, np.ndarray], gains: Sequence[str]) -> dict[str, Any]:
    """As a fit's, with each model's calibration, and paired differences in further metrics."""
    differences = {
        name: {
            metric: scorer.difference(metric, models[MODEL], theirs) for metric in (scorer.primary, *gains)
        }
        for name, theirs in models.items()
        if name != MODEL
    }
    calibration = {name: scorer.calibration(predictions[0]) for name, predictions in models.items()}
    return {**scorer.summarize(models), "differences": differences, "calibration": calibration}
