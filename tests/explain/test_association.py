import numpy as np
import pytest
import statsmodels.api as sm
from scipy.stats import pearsonr

from raymeta.analysis.association import with_number, with_survival
from raymeta.data.outcome_arrays import survival_array

ROWS = 120
NOTHING = np.empty((ROWS, 0))


@pytest.fixture
def table():
    """Four features, of which the second has gaps and the third is skewed; and two covariates."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(ROWS, 4))
    values[:7, 1], values[:, 2] = np.nan, np.exp(2 * values[:, 2])
    return values, rng.normal(size=(ROWS, 2)) + values[:, :1], rng


def test_correlations_are_those_of_scipy_and_statsmodels(table):
    values, covariates, rng = table
    y = values[:, 0] + rng.normal(size=ROWS)
    plain, partial = (with_number(values, y, each, np.arange(ROWS), False) for each in (NOTHING, covariates))
    for index, column in enumerate(values.T):
        known = ~np.isnan(column)
        assert plain[::2, index] == pytest.approx(tuple(pearsonr(column[known], y[known])))
        fitted = sm.OLS(y, sm.add_constant(np.column_stack([column, covariates])), missing="drop").fit()
        assert partial[1:, index] == pytest.approx((fitted.tvalues[1], fitted.pvalues[1]))


def test_a_patients_samples_count_together():
    rng, patients = np.random.default_rng(0), np.arange(ROWS) // 4
    values = rng.normal(size=(30, 400))[patients] + rng.normal(0, 0.2, (ROWS, 400))
    y = rng.normal(size=30)[patients] + (drift := rng.normal(0, 0.2, ROWS))
    values[:, 0] += drift
    between, within = (with_number(values, y, NOTHING, patients, each) for each in (False, True))
    fitted = sm.OLS(y, sm.add_constant(values[:, 1])).fit()
    centred, outcome = values[:, 1] - values[:, 1].mean(), y - y.mean()
    without = [sm.OLS(outcome[patients != n], centred[patients != n]).fit().params[0] for n in range(30)]
    jackknifed = fitted.params[1] / np.linalg.norm(without - fitted.params[1])
    assert 0.7 < between[1, 1] / jackknifed < 1 + 1e-9
    naive = with_number(values, y, NOTHING, np.arange(ROWS), False)
    assert max(np.mean(between[2] < 0.05), np.mean(within[2] < 0.05)) < 0.1 < 0.2 < np.mean(naive[2] < 0.05)
    assert within[2].argmin() == 0 and within[0, 0] > 0.6


@pytest.mark.parametrize("terms", [0, 2])
def test_hazard_ratios_are_those_of_statsmodels(table, terms):
    values, covariates, rng = table
    time, event = np.ceil(9 * rng.exponential(np.exp(-values[:, 0]))), rng.random(ROWS) < 0.7
    found = with_survival(values, survival_array(event, time), covariates[:, :terms])
    for index, column in enumerate(values.T):
        known = ~np.isnan(column)
        design = np.column_stack([column / np.nanstd(column, ddof=1), covariates[:, :terms]])
        fitted = sm.PHReg(time[known], design[known], event[known], ties="efron").fit()
        expected = fitted.params[0], fitted.tvalues[0], fitted.pvalues[0]
        assert found[:, index] == pytest.approx(expected, rel=1e-4)


def test_features_without_an_estimate_get_none(table):
    _, covariates, rng = table
    time = rng.permutation(ROWS) + 1.0
    values = np.column_stack([np.full(ROWS, 0.1), covariates[:, 0], np.full(ROWS, np.nan), time])
    assert np.isnan(with_survival(values, survival_array(time > 0, time), covariates)).all()
    assert np.isnan(with_number(values[:, :3], time, covariates, np.arange(ROWS), False)).all()


def test_patients_of_unequal_size_give_no_tiny_p_values_on_noise():
    rng, smallest = np.random.default_rng(0), []
    for _ in range(100):
        patients = np.repeat(np.arange(40), rng.integers(1, 9, 40))
        values = rng.normal(size=(40, 200))[patients] + rng.normal(0, 0.4, (len(patients), 200))
        p = with_number(values, rng.normal(size=40)[patients], np.empty((len(patients), 0)), patients)[2]
        smallest.append(p.min())
    assert np.mean(np.array(smallest) < 0.05 / 200) <= 0.07


def test_one_patient_who_is_extreme_in_both_makes_no_finding():
    rng = np.random.default_rng(0)
    values, y, none = rng.normal(size=(60, 1)), rng.normal(size=60), np.empty((60, 0))
    values[0], y[0] = 30, 30
    correlation, _, p = with_number(values, y, none, np.arange(60))[:, 0]
    assert correlation > 0.9 and p > 0.005
