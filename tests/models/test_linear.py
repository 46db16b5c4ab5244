import numpy as np
import pytest
from sklearn.linear_model import Lasso, Ridge

from raymeta.models.linear import Gaussian, RowSpace, fit_path, ridge_path
from raymeta.models.newton import lasso_path

SHAPES = [(50, 6), (20, 60)]


def table(rows, columns):
    rng = np.random.default_rng(rows)
    X = rng.normal(size=(rows, columns))
    return X, X[:, 0] - 2 * X[:, 1] + rng.normal(size=rows), rng.normal(size=(5, columns))


@pytest.mark.parametrize("shape", SHAPES)
def test_ridge_is_scikit_learns(shape):
    X, y, X_new = table(*shape)
    for penalty, model in zip([30, 0.1], ridge_path(X + 5, y + 100, [30, 0.1]), strict=True):
        expected = Ridge(penalty).fit(X + 5, y + 100).predict(X_new)
        np.testing.assert_allclose(model.predict(X_new)[:, 0], expected)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_lasso_is_scikit_learns(shape):
    X, y, _ = table(*shape)
    X, y = X - X.mean(axis=0), y - y.mean()
    largest = np.abs(y @ X).max() / len(X)
    for share, coefficients in zip([1, 0.5, 0.2], lasso_path(X, Gaussian(y), [1, 0.5, 0.2]), strict=True):
        np.testing.assert_allclose(coefficients, Lasso(share * largest, tol=1e-9).fit(X, y).coef_, atol=2e-3)
    assert not next(lasso_path(X, Gaussian(0 * y), [0.5])).any()


def test_the_row_space_changes_no_ridge_prediction():
    X, y, X_new = table(20, 60)
    X[7] = X[3]
    (model,) = fit_path(lambda design, each: ridge_path(design, y, each), X, [3])
    np.testing.assert_allclose(model.predict(X_new)[:, 0], Ridge(3).fit(X, y).predict(X_new))
    assert RowSpace.of(X).coordinates.shape == (20, 19)
    assert RowSpace.of(X.T) is None and RowSpace.of(0 * X) is None


@pytest.mark.parametrize("shape", [(60, 8), (60, 200)])
def test_free_columns_are_next_to_unpenalised(shape):
    X, y, _ = table(*shape)
    (model,) = fit_path(lambda design, each: ridge_path(design, y, each), X, [500], free=[0, 3])
    centred, penalties = X - X.mean(axis=0), np.where(np.isin(np.arange(shape[1]), [0, 3]), 0, 500)
    expected = np.linalg.solve(centred.T @ centred + np.diag(penalties), centred.T @ y)
    np.testing.assert_allclose(model.coefficients[:, 0], expected, atol=2e-3 * np.abs(expected).max())
