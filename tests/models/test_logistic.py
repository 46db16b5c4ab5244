import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from raymeta.models import logistic


@pytest.mark.parametrize(
    ("classes", "rows", "columns"), [(2, 80, 6), (4, 80, 6), (3, 80, 250), (3, 9000, 70)]
)
def test_the_quick_logistic_fit_is_scikit_learns(classes, rows, columns):
    rng = np.random.default_rng(classes)
    y, weights = np.arange(rows) % classes, rng.random(rows) + 0.5
    X = rng.normal(size=(rows, columns)) + y[:, None] * (20 / rows) ** 0.5
    for penalty, ours in zip([10, 1], logistic.ridge_path(X, y, weights, classes, [10, 1]), strict=True):
        theirs = LogisticRegression(C=1 / penalty, tol=1e-8, max_iter=999).fit(X, y, weights)
        np.testing.assert_allclose(softmax(ours.predict(X), axis=1), theirs.predict_proba(X), atol=0.01)


def test_a_class_without_rows_has_no_probability():
    X, y = np.random.default_rng(0).normal(size=(30, 2)), np.arange(30) % 2 * 2
    (model,) = logistic.ridge_path(X, y, np.ones(30), 3, [1])
    assert softmax(model.predict(X), axis=1)[:, 1].max() == 0


@pytest.mark.parametrize(("classes", "models"), [(2, 1), (3, 3)])
def test_the_lasso_path_starts_empty_and_takes_the_strongest_column_first(classes, models):
    y = np.arange(120) % classes
    X = np.random.default_rng(0).normal(size=(120, 8))
    X[:, 5] += 2 * (y == 1)
    empty, first = logistic.lasso_path(X - X.mean(axis=0), y, [1.05, 0.8])
    assert empty.shape == (models, 8) and not empty.any()
    assert np.flatnonzero(first.any(axis=0)).tolist() == [5]


def test_the_lasso_path_meets_its_conditions():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 30))
    y = (X[:, 0] - X[:, 1] + rng.logistic(size=200) > 1).astype(int)
    weights = 100 / np.bincount(y)[y]
    penalty = 0.3 * np.abs((weights * (y - 0.5)) @ X).max()
    ((ours,),) = logistic.lasso_path(X, y, [0.3])
    intercept = brentq(lambda each: weights @ (y - expit(X @ ours + each)), -9, 9)
    pulls = (weights * (y - expit(X @ ours + intercept))) @ X
    np.testing.assert_allclose(pulls[ours != 0], penalty * np.sign(ours[ours != 0]), rtol=1e-3)
    assert (np.abs(pulls[ours == 0]) < penalty).all() and ours[0] > 0 > ours[1]
