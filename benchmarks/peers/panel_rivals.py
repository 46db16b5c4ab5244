"""What `fit` must beat, from scikit-learn. Each takes a prepared split and gives held-out probabilities."""

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import log_loss

from raymeta.targets.base import BaselineData

IMPORTANCE_ROWS = 10_000


def forest(training: BaselineData) -> np.ndarray:
    """Recursive elimination by a random forest, half of the features at a time, then extra trees."""
    X, y, X_valid, sources, size, seed, *_ = training
    features = np.unique(sources)
    while len(features) > size:
        columns = np.isin(sources, features)
        model = RandomForestClassifier(100, class_weight="balanced", random_state=seed).fit(X[:, columns], y)
        importances = np.bincount(sources[columns], model.feature_importances_)[features]
        features = features[np.argsort(-importances, kind="stable")[: max(size, len(features) // 2)]]
    columns = np.isin(sources, features)
    model = ExtraTreesClassifier(300, class_weight="balanced", random_state=seed).fit(X[:, columns], y)
    return model.predict_proba(X_valid[:, columns])


def boosting(training: BaselineData) -> np.ndarray:
    """Gradient boosting on the features whose shuffling hurts it most, on rows that it did not train on."""
    X, y, X_valid, sources, size, seed, *_ = training
    rng, model = np.random.default_rng(seed), HistGradientBoostingClassifier(max_iter=300, random_state=seed)
    aside, rest = np.split(rng.permutation(len(X)), [min(IMPORTANCE_ROWS, len(X) // 4)])
    model.fit(X[rest], y[rest])
    features, order = np.unique(sources), rng.permutation(aside)
    shuffled = (np.where(sources == feature, X[order], X[aside]) for feature in features)
    losses = np.array([log_loss(y[aside], model.predict_proba(each)) for each in shuffled])
    columns = np.isin(sources, features[np.argsort(-losses)[:size]])
    return model.fit(X[:, columns], y).predict_proba(X_valid[:, columns])
