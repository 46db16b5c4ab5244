"""The panel as a formula that a reader can work out by hand: a linear model in the features' own units."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from raymeta.data.dataset import Dataset
from raymeta.engine.plan import Plan, Shared, call
from raymeta.models.linear import Linear
from raymeta.preprocessing.preprocess import Preprocessor
from raymeta.procedure.folds import OuterFold, Panel, Split, StudyData
from raymeta.procedure.quick_models import linear_models
from raymeta.procedure.recipes import MODEL_EVIDENCE, best, default_unless_beaten
from raymeta.targets import Target

MOST_FEATURES = 100
SKEWED = 1.0  # the skewness from which a feature that is never negative may enter as a logarithm


def plan_formula(
    target: Target, data: Shared[StudyData], fold: OuterFold, inner: list[Panel], panel: Panel
) -> Plan[dict[str, Any] | None]:
    """The formula's `terms`, and its `predictions` for the held-out rows. A large panel has none."""
    every = np.arange(data.value.values.shape[1])
    *inner_panels, whole = (every if each is None else each for each in (*inner, panel))
    if len(whole) > MOST_FEATURES:
        return None
    return (yield from call(_formula, data, target, fold, inner_panels, whole))


def _formula(
    data: StudyData, target: Target, fold: OuterFold, inner: list[np.ndarray], panel: np.ndarray
) -> dict[str, Any]:
    y, raws, losses = data.y[fold.validation_rows], {}, {}
    for logs in (False, True):
        folds = [
            _validation(data, target, *each, logs, fold.seed) for each in zip(fold.inner, inner, strict=True)
        ]
        raws[logs] = np.concatenate(folds, axis=1)
        losses[logs] = {place: target.losses(raw, y) for place, raw in enumerate(raws[logs])}
    lowest = {logs: each[best(each)] for logs, each in losses.items()}
    logs = default_unless_beaten(lowest, data.groups[fold.validation_rows], MODEL_EVIDENCE)
    penalty = best(losses[logs])

    shifts, narrow = _narrowed(data, fold.outer.train, panel, logs)
    preprocessor, X, X_held = narrow.prepare_split(fold.outer)
    training = target.resample(X, data.y[fold.outer.train], fold.seed)
    (model,) = linear_models(target, *training, [target.penalties[penalty]])
    assert isinstance(preprocessor, Preprocessor)
    calibration = fold.calibrate(data, target, raws[logs][penalty])
    printed, outputs = target.formula(model, calibration)
    terms = list(_terms(printed, preprocessor, narrow.values[fold.outer.train], panel, shifts))
    predictions = (
        calibration.predict(target.from_linear(model.predict(X_held))) if len(X_held) else np.empty(0)
    )
    return {
        "terms": terms,
        "outputs": outputs,
        "predictions": predictions,
        "outcome": target.describe(calibration),
    }


def _validation(
    data: StudyData, target: Target, split: Split, panel: np.ndarray, logs: bool, seed: int
) -> np.ndarray:
    _, X, X_valid = _narrowed(data, split.train, panel, logs)[1].prepare_split(split)
    models = linear_models(target, *target.resample(X, data.y[split.train], seed), target.penalties)
    return np.array([target.from_linear(model.predict(X_valid)) for model in models])


def _narrowed(
    data: StudyData, train: np.ndarray, panel: np.ndarray, logs: bool
) -> tuple[np.ndarray, StudyData]:
    """The panel's columns, the skewed ones as log2(x + shift). The shift is NaN for the others."""
    narrow, shifts = data.narrowed(panel), np.full(len(panel), np.nan)
    values = narrow.values
    for column in np.setdiff1d(range(len(panel)), narrow.categorical) if logs else ():
        known = values[train, column].astype(float)
        known = known[~np.isnan(known)]
        if (
            len(np.unique(known)) > 2
            and known.min() >= 0
            and np.mean((known - known.mean()) ** 3) > SKEWED * known.std() ** 3
        ):
            shifts[column] = float(f"{known[known > 0].min():.1g}")
            values[:, column] = np.log2(np.maximum(values[:, column], 0) + shifts[column])
    return shifts, narrow


def _terms(
    model: Linear, preprocessor: Preprocessor, training: np.ndarray, panel: np.ndarray, shifts: np.ndarray
) -> Iterator[dict[str, Any]]:
    """Each term with its `coefficients` (outputs,), found by undoing the preprocessing."""
    intercepts, terms = model.intercepts.astype(float), []
    for column, feature in enumerate(panel.tolist()):
        own = preprocessor.sources_ == column

        def effect(value: float, column: int = column, own: np.ndarray = own) -> np.ndarray:
            row = np.where(np.arange(len(panel)) == column, value, np.nan)[None]
            return preprocessor.transform(row)[0, own].astype(float) @ model.coefficients[own]

        if column in preprocessor.levels_:
            levels = [level for level in preprocessor.levels_[column] if level >= 0]
            levels.sort(key=lambda level: -np.count_nonzero(training[:, column] == level))
            other = effect(max(levels, default=0) + 1)
            origin = effect(levels[0]) if levels else other
            found = [({"term": "level", "level": level}, effect(level) - origin) for level in levels]
            found.append(({"term": "other level"}, other - origin))
        else:
            first = own.argmax()
            mean, slope = (
                float(preprocessor.mean_[first]),
                model.coefficients[first] * preprocessor.factor_[first],
            )
            origin, logged = effect(mean) - slope * mean, not np.isnan(shifts[column])
            found = [({"term": "log2", "shift": shifts[column]} if logged else {"term": "value"}, slope)]
        intercepts = intercepts + origin
        found.append(({"term": "missing"}, effect(np.nan) - origin))
        terms += [{"feature": feature, **term, "coefficients": each} for term, each in found]
    yield {"term": "intercept", "coefficients": intercepts}
    yield from terms


def formula_table(formula: dict[str, Any], dataset: Dataset, target: Target) -> pd.DataFrame:
    """The rows of formula.csv."""
    rows = []
    for place, output in enumerate(formula["outputs"]):
        for term in formula["terms"]:
            feature, level = term.get("feature"), term.get("level")
            transformed = feature is not None and dataset.schema.transformed[feature]
            rows.append(
                {
                    "output": output,
                    "feature": None if feature is None else dataset.names[feature],
                    "term": term["term"],
                    "level": None if level is None else dataset.categories[term["feature"]][level],
                    "shift": term.get("shift"),
                    "transform": dataset.schema.transform.kind if transformed else None,
                    "coefficient": term["coefficients"][place],
                }
            )
    table = pd.DataFrame(rows)
    if target.ratio_name:
        # The coefficient of a missing number stands for a whole product, and is no ratio.
        numeric = ~table["feature"].isin([dataset.names[column] for column in dataset.categories])
        plain = (table["term"] == "intercept") | (numeric & (table["term"] == "missing"))
        with np.errstate(over="ignore"):
            table[target.ratio_name] = np.exp(table["coefficient"]).mask(plain)
    return table
