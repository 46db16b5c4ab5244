"""The panel as a formula that a reader can work out by hand: a linear model in the features' own units."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from raymeta.engine.plan import Plan, Shared, call
from raymeta.preprocessing.scales import LOGGED, STANDARD
from raymeta.preprocessing.step import Term
from raymeta.procedure.evidence import MODEL_EVIDENCE, best, default_unless_beaten
from raymeta.procedure.folds import OuterFold, Panel, Split, StudyData
from raymeta.procedure.quick_models import linear_raws
from raymeta.targets import Target

MOST_FEATURES = 100


class FoldFormula(NamedTuple):
    terms: list[Term]  # their columns are features of the data set
    outputs: list[str]  # what each sum of terms is of
    predictions: np.ndarray  # for the held-out rows
    outcome: dict[str, Any]  # see Target.describe


def plan_formula(
    target: Target, data: Shared[StudyData], fold: OuterFold, inner_panels: list[Panel], panel: Panel
) -> Plan[FoldFormula | None]:
    """A large panel has no formula."""
    if data.value.width(panel) > MOST_FEATURES:
        return None
    return (yield from call(_fit_formula, data, target, fold, inner_panels, panel))


def _fit_formula(
    data: StudyData, target: Target, fold: OuterFold, inner_panels: list[Panel], panel: Panel
) -> FoldFormula:
    scale, penalty, validation = _tune(data, target, fold, inner_panels)
    preprocessing, X, X_held = data.prepare_split(fold.outer, panel, scale)
    X, y = target.resample(X, data.y[fold.outer.train], fold.seed)
    (model,) = target.linear(X, y, [penalty])
    calibration = fold.calibrate(data, target, validation)

    printed, outputs = target.formula(model, calibration)
    terms = preprocessing.formula(printed.coefficients, printed.intercepts)
    if panel is not None:
        terms = [
            each if each.column is None else replace(each, column=int(panel[each.column])) for each in terms
        ]
    terms = _against_commonest_levels(terms, data, fold.outer.train)

    predictions = np.empty(0)
    if len(X_held):
        predictions = calibration.predict(target.from_linear(model.predict(X_held)))
    return FoldFormula(terms, outputs, predictions, target.describe(calibration))


def _tune(
    data: StudyData, target: Target, fold: OuterFold, inner_panels: list[Panel]
) -> tuple[str, float, np.ndarray]:
    """The scale and the penalty that the inner folds favour, and that model's raw for their rows."""
    y, groups = fold.validation(data)
    raws, penalties, losses = {}, {}, {}
    for scale in (STANDARD, LOGGED):
        by_fold = [
            _validate(data, target, split, panel, scale, fold.seed)
            for split, panel in zip(fold.inner, inner_panels, strict=True)
        ]
        by_penalty = dict(zip(target.penalties, np.concatenate(by_fold, axis=1), strict=True))
        tried = {penalty: target.losses(raw, y) for penalty, raw in by_penalty.items()}
        penalty = best(tried)
        raws[scale], penalties[scale], losses[scale] = by_penalty[penalty], penalty, tried[penalty]
    scale = default_unless_beaten(losses, groups, MODEL_EVIDENCE)
    return scale, penalties[scale], raws[scale]


def _validate(
    data: StudyData, target: Target, split: Split, panel: Panel, scale: str, seed: int
) -> np.ndarray:
    """Raw (penalties, validation rows, outputs)."""
    _, X, X_valid = data.prepare_split(split, panel, scale)
    X, y = target.resample(X, data.y[split.train], seed)
    return np.array(linear_raws(target, X, y, X_valid, target.penalties))


def _against_commonest_levels(terms: list[Term], data: StudyData, train: np.ndarray) -> list[Term]:
    """The same sum, with each category's commonest level first and in the intercept, as papers print it."""
    intercept, result = terms[0].coefficients, []
    for column in dict.fromkeys(term.column for term in terms[1:]):
        own = [term for term in terms if term.column == column]
        if column in data.categorical:
            codes = data.values[train, column]
            # The terms for other and missing levels match no code, so they stay last.
            own.sort(key=lambda term, codes=codes: -np.count_nonzero(codes == term.level))  # type: ignore[misc]
            reference = own[0].coefficients
            intercept = intercept + reference
            own = [replace(term, coefficients=term.coefficients - reference) for term in own]
        result += own
    return [Term("intercept", intercept), *result]
