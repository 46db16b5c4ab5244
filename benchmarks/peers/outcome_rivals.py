"""A lasso of at most 20 features, tuned on inner folds, and a forest, on the folds in a file."""

import json
import sys

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import lasso_path
from sklearn.metrics import r2_score
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxnetSurvivalAnalysis
from sksurv.metrics import concordance_index_censored

SIZE, FOLDS, STEPS = 20, 5, 40


def harrell(y, risks):
    return concordance_index_censored(y["event"], y["time"], risks)[0]


def path(X, y, alphas):
    """Coefficients (columns, alphas), and intercepts."""
    if y.dtype.names:
        found = CoxnetSurvivalAnalysis(l1_ratio=1.0, alphas=alphas, tol=1e-5).fit(X, y).coef_
        return found[:, np.minimum(np.arange(len(alphas)), found.shape[1] - 1)], 0  # it may end early
    found = lasso_path(X - X.mean(axis=0), y - y.mean(), alphas=alphas, tol=1e-3)[1]
    return found, y.mean() - X.mean(axis=0) @ found


def lasso(X, y, inner, X_held):
    X, survival = X.astype(float), bool(y.dtype.names)
    if survival:
        largest = CoxnetSurvivalAnalysis(l1_ratio=1.0, n_alphas=3, alpha_min_ratio=0.9).fit(X, y).alphas_[0]
    else:
        largest = np.abs((y - y.mean()) @ X).max() / len(y)
    alphas = largest * np.geomspace(1, 0.2 if survival and X.shape[1] > len(X) else 0.005, STEPS)
    whole, intercepts = path(X, y, alphas)
    allowed = np.maximum.accumulate(np.count_nonzero(whole, axis=0)) <= SIZE
    scores = np.zeros(allowed.sum())
    for held in (inner == fold for fold in np.unique(inner)):
        found, shifts = path(X[~held], y[~held], alphas[allowed])
        said = (X[held] @ found + shifts).T
        scores += [harrell(y[held], each) if survival else -np.sum((y[held] - each) ** 2) for each in said]
    return (X_held @ whole + intercepts)[:, scores.argmax()]


def forest(X, y, X_held):
    if not y.dtype.names:
        return RandomForestRegressor(max_features=1 / 3, random_state=0).fit(X, y).predict(X_held)
    model = RandomSurvivalForest(low_memory=True, min_samples_leaf=max(3, len(y) // 500), random_state=0)
    return model.fit(X, y).predict(X_held)


def score(outcomes, said):
    if outcomes[0].dtype.names:
        return np.mean(list(map(harrell, outcomes, said)))
    return r2_score(np.concatenate(outcomes), np.concatenate(said))


if __name__ == "__main__":
    arrays = np.load(json.loads(sys.argv[1])["file"])
    folds = [[arrays[f"{fold}-{place}"] for place in range(5)] for fold in range(FOLDS)]
    outcomes = [fold[4] for fold in folds]
    said = {
        "peer lasso": [lasso(*fold[:4]) for fold in folds],
        "peer forest": [forest(X, y, X_held) for X, y, _, X_held, _ in folds],
    }
    print(json.dumps({name: score(outcomes, each) for name, each in said.items()}))
