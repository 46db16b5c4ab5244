"""The classifiers that a study can name, and where to search their settings."""

from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from raymeta.errors import unknown_name
from raymeta.estimators.candidates import log_odds
from raymeta.estimators.network_classifier import NetworkClassifier, default_space
from raymeta.spaces import Integer, Real

# How many candidates each gets by default.
BUDGETS = {"network": 60, "logistic": 12, "naive-bayes": 8, "random-forest": 8, "knn": 16, "svm": 24}
ROWS_PER_TREE = 20_000


def make_classifier(name: str, seed: int, *, rows: int = 0) -> Any:
    """An unfitted classifier for about `rows` standardised rows, class-weighted where it can be."""
    weighted = {"class_weight": "balanced", "random_state": seed}
    match name:
        case "network":
            return NetworkClassifier(standardize=False).set_params(**weighted)
        case "logistic":
            return LogisticRegression(max_iter=1000, **weighted)
        case "naive-bayes":
            return GaussianNB()
        case "random-forest":
            return RandomForestClassifier(100, **forest_settings(rows), **weighted)
        case "knn":
            return KNeighborsClassifier(algorithm="brute")
        case "svm":
            return SVC(**weighted)
    raise unknown_name("model", name, BUDGETS)


def forest_settings(rows: int) -> dict[str, Any]:
    """On many rows, fully grown trees give poor probabilities and a model of gigabytes."""
    drawn = ROWS_PER_TREE if rows > ROWS_PER_TREE else None
    return {"min_samples_leaf": min(10, 1 + rows // 1000), "max_samples": drawn}


def classifier_space(name: str, rows: int, columns: int) -> dict[str, Any]:
    """The settings to search for a classifier that trains on `rows` by `columns`."""
    spaces: dict[str, dict[str, Any]] = {
        "network": default_space(rows, columns),
        "logistic": {"C": Real(1e-3, 100, log=True)},
        "naive-bayes": {"var_smoothing": Real(1e-6, 1, log=True)},
        "random-forest": {
            "max_features": Real(0.5 / columns**0.5, min(1, 2 / columns**0.5), log=True),
            "min_samples_leaf": Integer(1, max(2, min(50, rows // 20)), log=True),
        },
        "knn": {
            "n_neighbors": Integer(1, max(1, min(100, rows // 5)), log=True),
            "weights": ["uniform", "distance"],
        },
        "svm": {"C": Real(0.03, 100, log=True), "gamma": Real(0.01 / columns, 3 / columns, log=True)},
    }
    return spaces[name]


def raw_probabilities(classifier: Any, X: np.ndarray, classes: int) -> np.ndarray:
    """(n, classes) uncalibrated probabilities, also from a classifier that has only margins."""
    return softmax(log_odds(classifier, X, np.arange(classes)).astype(float), axis=1)
