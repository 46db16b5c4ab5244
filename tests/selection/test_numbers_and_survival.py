"""Panels for numbers and for survival."""

import numpy as np
import pytest
from sklearn.feature_selection import f_regression
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale
from statsmodels.duration.hazard_regression import PHReg

from raymeta import CoxRegression, PanelSelector, UserError, survival_array
from raymeta.selection.filters import rank_features
from raymeta.selection.fitness import ridge
from raymeta.selection.training_set import TrainingSet

RNG = np.random.default_rng(0)
X = RNG.normal(size=(250, 400))
PLANTED = [3, 77, 200]
SIGNAL = X[:, PLANTED] @ [1, -0.8, 0.7]
NUMBERS = 100 + 5 * (SIGNAL + RNG.normal(size=250))
SURVIVAL = survival_array(RNG.random(250) < 0.7, np.floor(10 * RNG.exponential(np.exp(-SIGNAL))))


@pytest.mark.parametrize("y", [NUMBERS, SURVIVAL], ids=["numbers", "survival"])
@pytest.mark.parametrize("filter", ["preconditioned", "f-test", "pearson", "cfs"])
def test_planted_features_are_found(y, filter):
    assert (
        PanelSelector(3, filter=filter, evaluations=300, random_state=0).fit(X, y).panel_.tolist() == PLANTED
    )


@pytest.mark.parametrize(("y", "model"), [(NUMBERS, Ridge()), (SURVIVAL, CoxRegression())])
def test_an_estimator_is_a_fitness_and_follows_the_selector_in_a_pipeline(y, model):
    selector = PanelSelector(3, fitness=model, evaluations=12, optimizer="ga:population=6", random_state=0)
    assert make_pipeline(selector, model).fit(X[:180], y[:180]).score(X[180:], y[180:]) > 0.55


def test_filters_rank_as_the_f_test_and_coxs_score_do():
    by_f = np.argsort(-f_regression(X, NUMBERS)[0])[:20]
    np.testing.assert_array_equal(rank_features(X, NUMBERS, method="f-test", count=20), by_f)
    scores = PHReg(SURVIVAL["time"], scale(X[:, :30]), SURVIVAL["event"], ties="efron").score(np.zeros(30))
    ranking = rank_features(X[:, :30], SURVIVAL, method="f-test", count=30)
    np.testing.assert_array_equal(ranking, np.argsort(-abs(scores)))


def test_the_ridge_fitness_is_the_error_of_leaving_one_out():
    values, y = scale(X[:40, :6]), NUMBERS[:40]
    masks = np.array([[1, 0, 0, 1, 0, 0], [1, 1, 1, 1, 1, 0]], bool)
    errors = [cross_val_predict(Ridge(7), values[:, mask], y, cv=LeaveOneOut()) - y for mask in masks]
    found = ridge(TrainingSet.of(values, y, task="regression"), 0, penalty=7)(masks)
    np.testing.assert_allclose(found, np.mean(np.square(errors), axis=1) / y.var())


@pytest.mark.parametrize("settings", [{"filter": "limma"}, {"fitness": "knn"}, {"fitness": "scatter-ratio"}])
def test_methods_for_classes_are_refused(settings):
    with pytest.raises(UserError, match="compares classes"):
        PanelSelector(**settings).fit(X, SURVIVAL)
