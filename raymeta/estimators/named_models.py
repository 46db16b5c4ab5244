"""The estimators that a study can name for each kind of outcome, and where to search their settings."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from raymeta.errors import unknown_name
from raymeta.estimators.cox import CoxRegression
from raymeta.estimators.network_classifier import NetworkClassifier
from raymeta.estimators.network_regressor import NetworkRegressor
from raymeta.estimators.network_settings import default_space
from raymeta.estimators.network_survival import HazardNetwork
from raymeta.models.scikit import RidgeRegressor
from raymeta.models.trees.random_forest import forest_classifier, forest_regressor
from raymeta.spaces import Integer, Real

Space = dict[str, Any]  # a dimension, or a list of choices, for each setting

# The estimator called "network". It is saved by `to_arrays` and `from_arrays`.
NETWORKS: dict[str, Any] = {
    "classification": NetworkClassifier,
    "regression": NetworkRegressor,
    "survival": HazardNetwork,
}


class NamedModel(NamedTuple):
    make: Callable[[int, int], Any]  # (seed, rows): unfitted, for about so many standardised rows
    space: Callable[[int, int], Space]  # (rows, columns): the settings to search
    budget: int  # the candidates that a fold tries by default


def named_model(task: str, name: str, also: Sequence[str] = ()) -> NamedModel:
    """The model of that name for this kind of outcome. Classifiers weight the classes where they can.

    The error for an unknown name offers `also`, which the caller has dealt with.
    """
    kind, models = _MODELS[task]
    if name not in models:
        raise unknown_name(kind, name, dict.fromkeys([*also, *models]))
    return models[name]


def _forest_space(rows: int, columns: int) -> Space:
    return {
        "max_features": Real(0.5 / columns**0.5, min(1, 2 / columns**0.5), log=True),
        "min_samples_leaf": Integer(1, max(2, min(50, rows // 20)), log=True),
    }


def _neighbors_space(rows: int, columns: int) -> Space:
    return {
        "n_neighbors": Integer(1, max(1, min(100, rows // 5)), log=True),
        "weights": ["uniform", "distance"],
    }


def _svm_space(rows: int, columns: int) -> Space:
    return {"C": Real(0.03, 100, log=True), "gamma": Real(0.01 / columns, 3 / columns, log=True)}


def _svr(seed: int, rows: int) -> Any:
    """On the standardised outcome, since its margin and C are in the outcome's unit."""
    return TransformedTargetRegressor(SVR(), transformer=StandardScaler(), check_inverse=False)


def _svr_space(rows: int, columns: int) -> Space:
    return {f"regressor__{name}": values for name, values in _svm_space(rows, columns).items()}


_CLASSIFIERS = {
    "network": NamedModel(
        lambda seed, rows: NetworkClassifier(standardize=False, class_weight="balanced", random_state=seed),
        default_space,
        budget=60,
    ),
    "logistic": NamedModel(
        lambda seed, rows: LogisticRegression(max_iter=1000, class_weight="balanced", random_state=seed),
        lambda rows, columns: {"C": Real(1e-3, 100, log=True)},
        budget=12,
    ),
    "naive-bayes": NamedModel(
        lambda seed, rows: GaussianNB(),
        lambda rows, columns: {"var_smoothing": Real(1e-6, 1, log=True)},
        budget=8,
    ),
    "random-forest": NamedModel(forest_classifier, _forest_space, budget=8),
    "knn": NamedModel(
        lambda seed, rows: KNeighborsClassifier(algorithm="brute"), _neighbors_space, budget=16
    ),
    "svm": NamedModel(
        lambda seed, rows: SVC(class_weight="balanced", random_state=seed), _svm_space, budget=24
    ),
}
_REGRESSORS = {
    "network": NamedModel(
        lambda seed, rows: NetworkRegressor(standardize=False, random_state=seed), default_space, budget=60
    ),
    "ridge": NamedModel(
        lambda seed, rows: RidgeRegressor(),
        lambda rows, columns: {"alpha": Real(0.01, 100 * columns, log=True)},
        budget=12,
    ),
    "random-forest": NamedModel(forest_regressor, _forest_space, budget=8),
    "knn": NamedModel(lambda seed, rows: KNeighborsRegressor(algorithm="brute"), _neighbors_space, budget=16),
    "svm": NamedModel(_svr, _svr_space, budget=24),
}
_SURVIVAL_MODELS = {
    "network": NamedModel(
        lambda seed, rows: HazardNetwork(standardize=False, random_state=seed), default_space, budget=60
    ),
    "cox": NamedModel(
        lambda seed, rows: CoxRegression(),
        lambda rows, columns: {"alpha": Real(0.1, 30 * columns, log=True)},
        budget=12,
    ),
}
_MODELS = {
    "classification": ("model", _CLASSIFIERS),
    "regression": ("model for numbers", _REGRESSORS),
    "survival": ("model for survival", _SURVIVAL_MODELS),
}
