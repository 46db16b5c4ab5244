"""What a careful user would try first on each kind of outcome. Classes count equally in all of them."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from raymeta.data.splits import subsample
from raymeta.models import cox, linear, logistic
from raymeta.models.columns import Columns, descending
from raymeta.models.linear import RowSpace
from raymeta.models.outcome_scale import OutcomeScale
from raymeta.models.risk_sets import RiskSets
from raymeta.models.scikit import class_probabilities
from raymeta.models.trees.random_forest import (
    binned_predictions,
    forest_classifier,
    forest_regressor,
    is_long,
)
from raymeta.targets.base import Baseline, BaselineData

TREES = 50  # in each piece of a forest
FOREST_PIECES = 4
MOST_TRIED = 100  # columns at a split of a regression tree, or the root of their number if that is more

LOGISTIC_CS = (0.001, 0.01, 0.1, 1.0, 10.0)  # scikit-learn's C
RIDGE_PENALTIES = tuple(np.geomspace(100, 1e-3, 11))  # for each column
RIDGE_COX_PENALTIES = tuple(np.geomspace(30, 0.01, 8))  # for each column

# Shares of the least penalty that leaves every coefficient 0.
LASSO_SHARES = tuple(np.geomspace(1, 1e-3, 60))
LOGISTIC_LASSO_SHARES = tuple(1.4**-step for step in range(1, 16))
# The logistic path is followed on the best columns, and on a sample of the rows.
LASSO_COLUMNS = 1_000
LASSO_ROWS = 10_000

BOOSTED_FEATURES = 50
BOOSTING_STAGES = (0.2, 0.5, 1.0)  # shares of the rounds
FEW_ROWS = 2_000  # below this, fewer and larger steps of boosting do as well


def for_classes(classes: int) -> dict[str, Baseline]:
    return {
        "logistic": Baseline(partial(_logistic, classes), LOGISTIC_CS),
        "filter-logistic": Baseline(partial(_filter_logistic, classes), LOGISTIC_CS),
        "lasso": Baseline(partial(_lasso_logistic, classes), LOGISTIC_CS),
        "gradient-boosting": Baseline(partial(_boosting, classes), BOOSTING_STAGES),
        "random-forest": Baseline(partial(_class_forest, classes), pieces=FOREST_PIECES),
    }


def for_numbers() -> dict[str, Baseline]:
    return {
        "ridge": Baseline(_ridge, RIDGE_PENALTIES),
        "lasso": Baseline(_lasso, LASSO_SHARES),
        "random-forest": Baseline(_number_forest, pieces=FOREST_PIECES),
    }


def for_survival() -> dict[str, Baseline]:
    return {
        "ridge-cox": Baseline(_ridge_cox, RIDGE_COX_PENALTIES),
        "lasso-cox": Baseline(_lasso_cox, LASSO_SHARES),
    }


# Classes


def _logistic(classes: int, data: BaselineData, cs: Sequence[float]) -> Iterator[np.ndarray]:
    X, X_valid = data.X, data.X_valid
    space = RowSpace.of(X)
    if space is not None:
        X, X_valid = space.coordinates, space.project(X_valid)
    model = LogisticRegression(max_iter=1000, class_weight="balanced", warm_start=True)
    for c in cs:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.set_params(C=c).fit(X, data.y)
        yield class_probabilities(model, X_valid, classes)


def _filter_logistic(classes: int, data: BaselineData, cs: Sequence[float]) -> Iterator[np.ndarray]:
    return _logistic(classes, _best_by_f_test(data, data.size), cs)


def _lasso_logistic(classes: int, data: BaselineData, cs: Sequence[float]) -> Iterator[np.ndarray]:
    """The features of the L1 path where it reaches the panel's size, then logistic regression on them."""
    data = _best_by_f_test(data, max(LASSO_COLUMNS, data.size))
    return _logistic(classes, data.with_features(_lasso_features(data)), cs)


def _lasso_features(data: BaselineData) -> np.ndarray:
    features = np.unique(data.sources)
    if len(features) <= data.size:
        return features
    rows = subsample(data.y, None, LASSO_ROWS, 0)
    for coefficients in logistic.lasso_path(data.X[rows].astype(float), data.y[rows], LOGISTIC_LASSO_SHARES):
        strengths = np.bincount(data.sources, np.abs(coefficients).sum(axis=0))
        entered = np.count_nonzero(strengths)
        if entered >= data.size:
            break
    return descending(strengths)[: min(data.size, entered)] if entered else data.sources[:1]


def _boosting(classes: int, data: BaselineData, stages: Sequence[float]) -> Iterator[np.ndarray]:
    data = _best_by_f_test(data, max(BOOSTED_FEATURES, data.size))
    few = len(data.X) < FEW_ROWS
    model = HistGradientBoostingClassifier(
        learning_rate=0.2 if few else 0.1,
        max_iter=30 if few else 100,
        max_leaf_nodes=6 if few else 31,
        max_bins=32 if few else 255,
        min_samples_leaf=int(np.clip(len(data.X) // 10, 2, 20)),
        early_stopping=False,
        random_state=data.seed,
    ).fit(data.X, data.y)
    wanted = [round(stage * model.max_iter) for stage in stages]
    for rounds, probabilities in enumerate(model.staged_predict_proba(data.X_valid), start=1):
        if rounds in wanted:
            # Balanced after the fit, as weighting the rows would take ten times as long.
            odds = probabilities / np.bincount(data.y)[model.classes_]
            yield odds / odds.sum(axis=1, keepdims=True) @ np.eye(classes)[model.classes_]


def _class_forest(classes: int, data: BaselineData, _: Sequence[None]) -> Iterator[np.ndarray]:
    forest = forest_classifier(data.seed, len(data.X)).set_params(n_estimators=TREES)
    if is_long(data.X):
        weights = 1 / np.bincount(data.y)[data.y]
        votes = binned_predictions(forest, data.X, np.eye(classes)[data.y], weights, data.X_valid)
    else:
        forest.fit(np.asfortranarray(data.X), data.y)
        votes = class_probabilities(forest, data.X_valid, classes)
    yield (votes + 1 / TREES) / (1 + classes / TREES)  # no vote at all is not a probability of 0


def _best_by_f_test(data: BaselineData, count: int) -> BaselineData:
    _, codes = np.unique(data.y, return_inverse=True)  # a rare class may be missing from these rows
    columns = Columns.of(data.X, codes)
    order = descending(columns.variance_between_strata())
    return data.with_features(columns.features_in(order, data.sources)[:count])


# Numbers


def _ridge(data: BaselineData, penalties: Sequence[float]) -> Iterator[np.ndarray]:
    path = linear.ridge_path(data.X, data.y, [each * data.X.shape[1] for each in penalties])
    return (model.predict(data.X_valid) for model in path)


def _lasso(data: BaselineData, shares: Sequence[float]) -> Iterator[np.ndarray]:
    scale = OutcomeScale.of(data.y)
    path = linear.lasso_path(data.X, scale.standardize(data.y), shares)
    return map(scale.restore, _within_size(path, data, len(shares)))


def _within_size(path: Iterable[np.ndarray], data: BaselineData, steps: int) -> Iterator[np.ndarray]:
    """A lasso path's linear predictors for the validation rows. Past the study's size, it stays as it was."""
    predictors = np.zeros((len(data.X_valid), 1))
    for coefficients in path:
        used = np.flatnonzero(coefficients)
        if len(np.unique(data.sources[used])) > data.size:
            break
        predictors = data.X_valid[:, used] @ coefficients[used, None].astype(float)
        steps -= 1
        yield predictors
    yield from [predictors] * steps


def _number_forest(data: BaselineData, _: Sequence[None]) -> Iterator[np.ndarray]:
    rows, columns = data.X.shape
    tried = int(max(1, min(columns / 3, MOST_TRIED), columns**0.5))
    forest = forest_regressor(data.seed, rows).set_params(n_estimators=TREES, max_features=tried)
    if is_long(data.X):
        scale = OutcomeScale.of(data.y)
        values = scale.standardize(data.y)[:, None]
        yield scale.restore(binned_predictions(forest, data.X, values, np.ones(rows), data.X_valid))
    else:
        yield forest.fit(data.X, data.y).predict(data.X_valid)[:, None]


# Survival


def _ridge_cox(data: BaselineData, penalties: Sequence[float]) -> Iterator[np.ndarray]:
    path = cox.ridge_path(data.X, RiskSets(data.y), [each * data.X.shape[1] for each in penalties])
    return (model.predict(data.X_valid) for model in path)


def _lasso_cox(data: BaselineData, shares: Sequence[float]) -> Iterator[np.ndarray]:
    return _within_size(cox.lasso_path(data.X, RiskSets(data.y), shares), data, len(shares))
