"""What a careful user would try first on classes: the usual models, scaled and class-weighted."""

import warnings
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from raymeta.data.splits import subsample
from raymeta.estimators.classifiers import make_classifier, raw_probabilities
from raymeta.models.row_space import in_row_space
from raymeta.models.trees.binned import binned_predictions, is_long
from raymeta.selection.filters import rank_features
from raymeta.targets.base import Baseline, Training

PENALTIES = (0.001, 0.01, 0.1, 1.0, 10.0)  # scikit-learn's C
TREES, FOREST_PIECES = 50, 4
LASSO_COLUMNS, LASSO_ROWS = 1_000, 10_000  # the path is followed on the best columns, and on so many rows
LASSO_STEP, LASSO_STEPS = 1.4, 16
BOOSTED_FEATURES, FEW_ROWS = 50, 2_000


def class_baselines(classes: int) -> dict[str, Baseline]:
    return {
        "logistic": Baseline(partial(_logistic, classes), PENALTIES),
        "filter-logistic": Baseline(partial(_filter_logistic, classes), PENALTIES),
        "lasso": Baseline(partial(_lasso, classes), PENALTIES),
        "gradient-boosting": Baseline(partial(_boosting, classes), (0.2, 0.5, 1.0)),
        "random-forest": Baseline(partial(_forest, classes), pieces=FOREST_PIECES),
    }


def _logistic(classes: int, training: Training, penalties: Sequence[float]) -> Iterator[np.ndarray]:
    X, X_valid = in_row_space(training.X, training.X_valid)
    model = make_classifier("logistic", 0).set_params(warm_start=True)
    for penalty in penalties:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.set_params(C=penalty).fit(X, training.y)
        yield raw_probabilities(model, X_valid, classes)


def _filter_logistic(classes: int, training: Training, penalties: Sequence[float]) -> Iterator[np.ndarray]:
    return _logistic(classes, _filtered(training, training.size), penalties)


def _lasso(classes: int, training: Training, penalties: Sequence[float]) -> Iterator[np.ndarray]:
    """The features of the L1 path where it reaches the panel's size, then logistic regression on them."""
    narrow = _filtered(training, max(LASSO_COLUMNS, training.size))
    chosen = lasso_features(narrow.X, narrow.y, narrow.sources, narrow.size)
    return _logistic(classes, _narrowed(narrow, np.isin(narrow.sources, chosen)), penalties)


def lasso_features(X: np.ndarray, y: np.ndarray, sources: np.ndarray, count: int) -> np.ndarray:
    """At most `count` features, by L1-penalised logistic regression of each class against the rest."""
    if len(np.unique(sources)) <= count:
        return np.unique(sources)
    rows = subsample(y, None, LASSO_ROWS, 0)
    X, members = X[rows].astype(float), [y[rows] == each for each in np.unique(y)]
    members = members[-1:] if len(members) == 2 else members
    slope = max(np.abs(X[each].mean(axis=0) - X[~each].mean(axis=0)).max() for each in members) * len(X) / 4
    model = LogisticRegression(
        l1_ratio=1, solver="liblinear", class_weight="balanced", tol=0.01, random_state=0
    )
    for step in range(1, LASSO_STEPS):
        model.set_params(C=LASSO_STEP**step / max(slope, 1e-6))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            sizes = np.bincount(sources, sum(np.abs(model.fit(X, each).coef_[0]) for each in members))
        if np.count_nonzero(sizes) >= count:
            break
    return (
        np.argsort(-sizes, kind="stable")[: min(count, np.count_nonzero(sizes))]
        if sizes.any()
        else sources[:1]
    )


def _boosting(classes: int, training: Training, shares: Sequence[float]) -> Iterator[np.ndarray]:
    """The probabilities after each of `shares` of the rounds."""
    X, y, X_valid, *_ = _filtered(training, max(BOOSTED_FEATURES, training.size))
    few = len(X) < FEW_ROWS  # then fewer and larger steps do as well
    rounds = 30 if few else 100
    model = HistGradientBoostingClassifier(
        learning_rate=0.2 if few else 0.1,
        max_iter=rounds,
        max_leaf_nodes=6 if few else 31,
        max_bins=32 if few else 255,
        min_samples_leaf=int(np.clip(len(X) // 10, 2, 20)),
        early_stopping=False,
        random_state=training.seed,
    ).fit(X, y)
    wanted = [round(share * rounds) for share in shares]
    for done, seen in enumerate(model.staged_predict_proba(X_valid), start=1):
        if done in wanted:
            odds = seen / np.bincount(y)[model.classes_]  # weighting the rows would take ten times as long
            yield odds / odds.sum(axis=1, keepdims=True) @ np.eye(classes)[model.classes_]


def _filtered(training: Training, count: int) -> Training:
    """Only the `count` best features by F-test."""
    best = rank_features(training.X, training.y, method="f-test", count=count, sources=training.sources)
    return _narrowed(training, np.isin(training.sources, best))


def _narrowed(training: Training, columns: np.ndarray) -> Training:
    return training._replace(
        X=training.X[:, columns], X_valid=training.X_valid[:, columns], sources=training.sources[columns]
    )


def _forest(classes: int, training: Training, _: Sequence[None]) -> Iterator[np.ndarray]:
    X, y, X_valid = training[:3]
    forest = make_classifier("random-forest", training.seed, rows=len(X)).set_params(n_estimators=TREES)
    if is_long(X):
        votes = binned_predictions(forest, X, np.eye(classes)[y], 1 / np.bincount(y)[y], X_valid)
    else:
        votes = raw_probabilities(forest.fit(np.asfortranarray(X), y), X_valid, classes)
    yield (votes + 1 / TREES) / (1 + classes / TREES)  # no vote at all is not a probability of 0
