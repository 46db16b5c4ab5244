"""What a careful user would try first on classes: scikit-learn's models, scaled and class-weighted."""

import warnings
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from raymeta.estimators.classifiers import make_classifier, raw_probabilities
from raymeta.selection.filters import rank_features
from raymeta.targets.base import Baseline, Training
from raymeta.targets.row_space import in_row_space

PENALTIES = (0.001, 0.01, 0.1, 1.0, 10.0)  # scikit-learn's C
TREES, FOREST_PIECES = 50, 4


def class_baselines(classes: int) -> dict[str, Baseline]:
    return {
        "logistic": Baseline(partial(_logistic, classes), PENALTIES),
        "filter-logistic": Baseline(partial(_filter_logistic, classes), PENALTIES),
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


def _filtered(training: Training, count: int) -> Training:
    """Only the `count` best features by F-test."""
    best = rank_features(training.X, training.y, method="f-test", count=count, sources=training.sources)
    return _narrowed(training, np.isin(training.sources, best))


def _narrowed(training: Training, columns: np.ndarray) -> Training:
    return training._replace(
        X=training.X[:, columns], X_valid=training.X_valid[:, columns], sources=training.sources[columns]
    )


def _forest(classes: int, training: Training, _: Sequence[None]) -> Iterator[np.ndarray]:
    forest = make_classifier("random-forest", training.seed, rows=len(training.X))
    forest.set_params(n_estimators=TREES).fit(training.X, training.y)
    # No vote at all is not a probability of 0.
    yield (raw_probabilities(forest, training.X_valid, classes) + 1 / TREES) / (1 + classes / TREES)
