"""Networks and searches for numbers and for survival."""

import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from raymeta import (
    CoxRegression,
    HazardNetwork,
    MetaSearchCV,
    NetworkRegressor,
    Real,
    UserError,
    survival_array,
)

X, NUMBERS = make_friedman1(900, 6, noise=1, random_state=0)


def survival(log_hazards):
    rng = np.random.default_rng(1)
    time, censoring = rng.exponential(np.exp(-log_hazards)), rng.exponential(3, len(log_hazards))
    return survival_array(time < censoring, np.minimum(time, censoring))


U_SHAPED = 12 * (X[:, 0] - 0.5) ** 2 - 1
SURVIVAL = survival(U_SHAPED)


@pytest.mark.slow
def test_the_regressor_passes_scikit_learns_checks():
    check_estimator(NetworkRegressor(epochs=30, patience=None), on_skip=None)


def test_the_regressor_learns_curves_in_any_unit():
    model = NetworkRegressor(random_state=0).fit(X[:600], NUMBERS[:600])
    assert model.score(X[600:], NUMBERS[600:]) > 0.88
    scaled = NetworkRegressor(random_state=0).fit(X[:600], 1e9 + 1e3 * NUMBERS[:600])
    np.testing.assert_allclose((scaled.predict(X) - 1e9) / 1e3, model.predict(X), atol=1e-3)


def test_a_weight_search_finds_the_least_squares_line():
    model = NetworkRegressor((), optimizer="cma-es", evaluations=1500, epochs=0, random_state=0)
    line = Ridge(0).fit(X, NUMBERS)
    np.testing.assert_allclose(model.fit(X, NUMBERS).predict(X), line.predict(X), atol=0.1)
    with pytest.raises(UserError, match="counts wrong classes"):
        model.set_params(fitness="error").fit(X, NUMBERS)


def test_a_hazard_network_goes_on_from_searched_weights():
    model = HazardNetwork((3,), optimizer="gmvo", evaluations=200, epochs=5, random_state=0).fit(X, SURVIVAL)
    assert model.search_curve_[-1, 1] < model.search_curve_[0, 1] and model.head_.outputs == 8
    assert model.fit(X[:120], SURVIVAL[:120]).head_.outputs == 2  # more than its inner folds would have


def test_the_hazard_network_finds_a_risk_that_cox_cannot():
    model = HazardNetwork(random_state=0, members=3).fit(X[:600], SURVIVAL[:600])
    assert model.score(X[600:], SURVIVAL[600:]) > 0.66
    cox = CoxRegression().fit(X[:600], SURVIVAL[:600])
    assert cox.score(X[600:], SURVIVAL[600:]) < 0.56
    times = np.array([0, 0.3, 1, 2])
    chances = model.predict_survival(X[600:], times)
    truth = np.exp(-np.outer(np.exp(U_SHAPED[600:]), times))
    assert np.abs(chances - truth).mean() < np.abs(cox.predict_survival(X[600:], times) - truth).mean() / 2
    assert (np.diff(chances) <= 0).all()


@pytest.mark.parametrize("kind, y", [(NetworkRegressor, NUMBERS), (HazardNetwork, SURVIVAL)])
def test_a_network_is_saved_as_arrays(kind, y):
    model = kind(epochs=2, random_state=0).fit(X, y)
    loaded = kind.from_arrays(model.get_params(), model.to_arrays())
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


@pytest.mark.parametrize("kind, y, least", [(NetworkRegressor, NUMBERS, 0.7), (HazardNetwork, SURVIVAL, 0.6)])
def test_a_search_trains_the_folds_as_a_stack(kind, y, least):
    search = MetaSearchCV(make_pipeline(StandardScaler(), kind()), evaluations=8, cv=3, random_state=0)
    search.fit(X[:600], y[:600])
    assert all(trial.curves is not None for trial in search.trials_)
    assert search.score(X[600:], y[600:]) > least


def test_a_search_of_other_estimators_by_their_loss():
    search = MetaSearchCV(Ridge(), {"alpha": [1.0, 1e4]}, evaluations=6, cv=KFold(3), scoring="loss")
    errors = cross_val_predict(Ridge(), X, NUMBERS, cv=KFold(3)) - NUMBERS
    assert search.fit(X, NUMBERS).best_score_ == pytest.approx(-np.mean(errors**2) / NUMBERS.var() / 2)

    y = survival(4 * X[:, 1] - 2).astype([("dead", "?"), ("days", "f4")])
    space = {"alpha": Real(0.01, 1e5, log=True)}
    search = MetaSearchCV(CoxRegression(), space, evaluations=10, scoring="loss", random_state=0).fit(X, y)
    assert search.best_params_["alpha"] < 20 and search.score(X, y) > 0.7
    assert search.predict_survival(X, [1, 2]).shape == (900, 2)


@pytest.mark.parametrize(
    "y, message",
    [
        (NUMBERS, "structured array"),
        (np.zeros(900, [("event", "?"), ("time", "f8")]), "no event"),
        (np.array([(True, -1.0)] * 900, [("event", "?"), ("time", "f8")]), "0 or more"),
        (np.ones(900, [("time", "f8"), ("event", "i8")]), "boolean event and then a time"),
    ],
)
def test_wrong_survival_outcomes_are_refused(y, message):
    for model in (HazardNetwork(), CoxRegression()):
        with pytest.raises(UserError, match=message):
            model.fit(X, y)
