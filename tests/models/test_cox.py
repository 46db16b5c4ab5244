import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.duration.hazard_regression import PHReg

from raymeta import CoxRegression, survival_array
from raymeta.models.cox import effects, ridge_coefficients
from raymeta.models.newton import lasso_path
from raymeta.models.risk_sets import RiskSets


def cohort(seed, rows=70, columns=4, tied=True):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    time = 4 * rng.exponential(np.exp(X[:, 1] / 2 - X[:, 0]))
    y = survival_array(rng.random(rows) < 0.7, np.floor(time) if tied else time)  # with times of zero
    return X - X.mean(axis=0), y


def reference(X, y):
    return PHReg(y["time"], X, status=y["event"], ties="efron")


@settings(max_examples=10)
@given(st.integers(0, 10**6), st.booleans())
def test_the_likelihood_and_its_derivatives_match_statsmodels(seed, tied):
    X, y = cohort(seed, tied=tied)
    sets, model, points = RiskSets(y), reference(X, y), np.random.default_rng(seed).normal(size=(2, 4))
    losses, expected = sets.expected(points @ X.T)
    for point, loss, each in zip(points, losses, expected, strict=True):
        assert loss == pytest.approx(-model.loglike(point))
        np.testing.assert_allclose((y["event"] - each) @ X, model.score(point), atol=1e-8)
        derivatives = sets.derivatives(X.T, X @ point)
        assert derivatives.loss == pytest.approx(loss)
        np.testing.assert_allclose(derivatives.gradient, -model.score(point), atol=1e-8)
        np.testing.assert_allclose(derivatives.information, -model.hessian(point), atol=1e-8)


def test_an_unpenalised_fit_and_its_survival_match_statsmodels():
    X, y = cohort(0, tied=False)
    expected, model = reference(X, y).fit(), CoxRegression(0).fit(X + 1000, y)
    np.testing.assert_allclose(model.coef_, expected.params, atol=1e-5)
    times, hazards, _ = expected.baseline_cumulative_hazard[0]  # the hazard just before each time
    chances = np.exp(-np.outer(np.exp(X @ expected.params), hazards))
    np.testing.assert_allclose(model.predict_survival(X + 1000, times * (1 - 1e-12)), chances, atol=1e-4)


@pytest.mark.parametrize(("rows", "columns"), [(70, 5), (40, 90), (100, 70)])
def test_ridge_fits_are_stationary_on_tables_of_any_shape(rows, columns):
    X, y = cohort(1, rows, columns)
    for penalty, point in zip((100, 3), ridge_coefficients(X, RiskSets(y), (100, 3)), strict=True):
        np.testing.assert_allclose(reference(X, y).score(point), penalty * point, atol=5e-3)


def test_the_lasso_path_meets_its_conditions():
    X, y = cohort(2, 80, 60)
    shares = np.geomspace(1, 0.15, 14)
    path = list(lasso_path(X, RiskSets(y), shares))
    penalties = shares * abs(reference(X, y).score(np.zeros(60))).max()
    assert not path[0].any() and np.count_nonzero(path[-1]) > 10
    assert np.flatnonzero(path[1]).tolist() == [0]
    for penalty, point in list(zip(penalties, path, strict=True))[1::3]:
        pulls = reference(X, y).score(point) / penalty
        np.testing.assert_allclose(pulls[point != 0], np.sign(point[point != 0]), atol=1e-3)
        assert np.abs(pulls).max() < 1.001


def test_a_perfect_order_and_constant_columns_give_finite_fits():
    y = survival_array(np.ones(30), np.arange(30))
    X = np.column_stack([-np.arange(30.0), np.ones(30)])
    model = CoxRegression(0).fit(X, y)
    assert model.score(X, y) == 1 and np.isfinite(model.predict_survival(X, [5, 20])).all()
    assert not CoxRegression().fit(np.ones((30, 100)), y).coef_.any()


def test_models_fitted_side_by_side_match_statsmodels_and_spare_each_other():
    X, y = cohort(3, 60, 6)
    X[:, 2] = np.exp(3 * X[:, 2])  # whose first steps overshoot
    X[:, 4] = ~y["event"] & (X[:, 4] > 0)  # a category without events
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    found = effects(RiskSets(y), X.T[[[0, 1], [2, 3], [4, 0], [5, 5]]])
    for model, columns in enumerate([[0, 1], [2, 3]]):
        expected = reference(X[:, columns], y).fit()
        np.testing.assert_allclose(found.coefficients[model], expected.params, rtol=1e-5)
        np.testing.assert_allclose(found.errors[model], expected.bse, rtol=1e-5)
    assert np.isnan(found.coefficients[2:]).tolist() == [[True, False], [True, True]]
