"""The panel as a formula that a reader can work out by hand: a linear model in the features' own units."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from raymeta.engine.plan import Plan, Shared, call
from raymeta.preprocessing.scales import LOGGED, STANDARD
from raymeta.preprocessing.step import Term
from raymeta.procedure.folds import OuterFold, Panel, StudyData
from raymeta.procedure.regression import Regression, on_panel
from raymeta.results.models import model_files
from raymeta.targets import Target

MOST_FEATURES = 100


class FoldFormula(NamedTuple):
    terms: list[Term]  # their columns are features of the data set
    outputs: list[str]  # what each sum of terms is of
    predictions: np.ndarray  # for the held-out rows
    outcome: dict[str, Any]  # see Target.describe
    files: dict[str, bytes]  # of the same formula as a model


def plan_formula(
    target: Target,
    data: Shared[StudyData],
    fold: OuterFold,
    inner_panels: list[Panel],
    panel: Panel,
    names: list[str],
) -> Plan[FoldFormula | None]:
    """`names` are those of the panel's features. A large panel has no formula."""
    if data.value.width(panel) > MOST_FEATURES:
        return None
    return (yield from call(_fit_formula, data, target, fold, inner_panels, panel, names))


def _fit_formula(
    data: StudyData,
    target: Target,
    fold: OuterFold,
    inner_panels: list[Panel],
    panel: Panel,
    names: list[str],
) -> FoldFormula:
    regression = on_panel(data, target, fold, inner_panels, panel, scales=(STANDARD, LOGGED))
    model = replace(regression.model, features=names)
    terms, outputs = _terms(regression, data, fold.outer.train, panel)
    held = fold.outer.valid
    predictions = model.predict(data.cut(held, panel)) if len(held) else np.empty(0)
    return FoldFormula(terms, outputs, predictions, target.describe(model.calibration), model_files(model))


def _terms(
    regression: Regression, data: StudyData, train: np.ndarray, panel: Panel
) -> tuple[list[Term], list[str]]:
    """The terms and their outputs. The replicates go through each change of units as further outputs."""
    model = regression.model
    printed = [
        model.target.formula(each, model.calibration) for each in model.members + regression.replicates
    ]
    coefficients = np.hstack([each.model.coefficients for each in printed])
    intercepts = np.hstack([each.model.intercepts for each in printed])
    terms = model.preprocessing.formula(coefficients, intercepts)
    if panel is not None:
        terms = [
            each if each.column is None else replace(each, column=int(panel[each.column])) for each in terms
        ]

    result = []
    for term in _against_commonest_levels(terms, data, train):
        estimate, *replicates = np.split(term.coefficients, len(printed))
        has_interval = bool(replicates) and term.column in data.keep
        margins = _jackknife_margins(np.array(replicates)) if has_interval else None
        result.append(replace(term, coefficients=estimate, margins=margins))
    return result, printed[0].outputs


def _jackknife_margins(replicates: np.ndarray) -> np.ndarray:
    """(outputs,): half the width of a 95% interval."""
    freedom = len(replicates) - 1
    return stdtrit(freedom, 0.975) * np.sqrt(freedom * replicates.var(axis=0))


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
