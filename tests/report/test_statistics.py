import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit

from raymeta.analysis import curves
from raymeta.analysis.calibration import (
    cox_slope,
    hazard_intercept,
    linear_slope,
    logistic_intercept,
    logistic_slope,
)
from raymeta.analysis.survival import kaplan_meier
from raymeta.analysis.survival_metrics import AtHorizon
from raymeta.analysis.utility import net_benefit, predictive_values
from raymeta.data.outcome_arrays import survival_array
from raymeta.report.outcomes.kaplan_meier import band


def test_the_calibration_slope_is_that_of_statsmodels():
    rng = np.random.default_rng(0)
    odds = rng.normal(-1, 3, 400)
    member = rng.random(400) < expit(odds / 2)
    fitted = sm.Logit(member, sm.add_constant(odds)).fit(disp=0)
    expected = [fitted.params[1], *fitted.conf_int()[1]]
    assert list(logistic_slope(expit(odds), member, 400).values()) == pytest.approx(expected)
    assert expected[1] < 0.5 < expected[2]
    # Repeats, and further samples of the same patients, do not narrow it.
    thrice = logistic_slope(np.tile(expit(odds), 3), np.tile(member, 3), 400)
    assert list(thrice.values()) == pytest.approx(expected)


@pytest.mark.parametrize("probability", [[0.1, 0.2, 0.8, 1.0], [0.9, 0.8, 0.2, 0.0], [0.5] * 4])
def test_classes_that_do_not_overlap_have_no_slope(probability):
    assert logistic_slope(np.array(probability), np.array([0, 0, 1, 1], bool), 4)["mean"] is None


def test_the_calibration_intercept_is_that_of_statsmodels_with_an_offset():
    rng = np.random.default_rng(0)
    odds = rng.normal(size=400)
    member = rng.random(400) < expit(1.5 * odds - 0.7)
    fitted = sm.GLM(1 * member, np.ones(400), sm.families.Binomial(), offset=odds).fit()
    expected = [fitted.params[0], *fitted.conf_int()[0]]
    assert list(logistic_intercept(expit(odds), member, 400).values()) == pytest.approx(expected, rel=1e-4)
    assert logistic_intercept(expit(odds), np.zeros(400, bool), 400)["mean"] is None


def test_twice_the_predicted_hazard_is_an_intercept_of_log_two():
    survival = np.array([0.9, 0.5, 0.7])
    observed = {"mean": 1 - np.mean(survival**2), "low": 1 - survival.mean(), "high": 1.0}
    found = hazard_intercept(survival, observed)
    assert found == pytest.approx({"mean": np.log(2), "low": 0, "high": None}, abs=1e-9)


def test_the_slope_of_a_number_is_that_of_statsmodels():
    rng = np.random.default_rng(0)
    predicted = rng.normal(5, 2, 60)
    observed = 0.7 * predicted + rng.normal(size=60) * predicted
    fitted = sm.OLS(observed, sm.add_constant(predicted)).fit(cov_type="HC3", use_t=True)
    expected = [fitted.params[1], *fitted.conf_int()[1]]
    for copies in (1, 3):
        found = linear_slope(np.tile(predicted, copies), np.tile(observed, copies), 60)
        assert list(found.values()) == pytest.approx(expected)


def test_the_slope_of_survival_has_lin_and_weis_error_where_that_is_larger():
    rng = np.random.default_rng(0)
    risks = rng.lognormal(size=200)
    y = survival_array(rng.random(200) < 0.8, rng.lognormal(-np.log(risks)))
    model = sm.PHReg(y["time"], risks[:, None], y["event"], ties="efron")
    fitted = model.fit()
    robust = np.sqrt(np.nansum(model.score_residuals(fitted.params) ** 2)) * fitted.bse[0] ** 2
    found = cox_slope(risks, y, 200)
    assert found["mean"] == pytest.approx(fitted.params[0]) and robust > fitted.bse[0]
    assert found["high"] - found["mean"] == pytest.approx(1.96 * robust, rel=0.01)


def test_predictive_values_follow_the_counts_of_a_population():
    """Of 10,000 people 100 are ill. The test finds 90 of them, and 495 of the others."""
    sensitivity, specificity = {"mean": 0.9, "low": 0.8, "high": 1}, {"mean": 0.95, "low": 0.9, "high": 1}
    positive, negative = predictive_values(sensitivity, specificity, 0.01)
    assert list(positive.values()) == pytest.approx([90 / 585, 80 / 1070, 1])
    assert list(negative.values()) == pytest.approx([9405 / 9415, 8910 / 8930, 1])


@given(st.lists(st.tuples(st.integers(0, 10), st.booleans()), min_size=1, max_size=30))
def test_net_benefit_follows_its_definition(rows):
    risk, case = np.array([each[0] / 10 for each in rows]), np.array([each[1] for each in rows])
    thresholds = np.arange(10) / 10
    expected = [np.mean((risk >= t) * np.where(case, 1, -t / (1 - t))) for t in thresholds]
    np.testing.assert_allclose(net_benefit(risk, case, thresholds), expected, atol=1e-12)


def test_net_benefit_makes_up_for_censoring():
    rng = np.random.default_rng(0)
    hazard = rng.lognormal(size=20_000)
    time, end = rng.exponential(1 / hazard), rng.exponential(1, 20_000)
    state = AtHorizon.of(survival_array(time <= end, np.minimum(time, end)), 0.7)
    risk, thresholds = 1 - np.exp(-0.7 * hazard), np.array([0.2, 0.4, 0.6])
    found = net_benefit(risk, state.case, thresholds, state.weights)
    np.testing.assert_allclose(found, net_benefit(risk, time <= 0.7, thresholds), atol=0.01)


def test_the_band_is_that_of_the_leukaemia_trial():
    """Freireich's 6-MP arm, whose log(-log) interval after week 6 is 0.620 to 0.952."""
    time = np.array([6, 6, 6, 7, 10, 13, 16, 22, 23, 6, 9, 10, 11, 17, 19, 20, 25, 32, 32, 34, 35])
    low, high = band(kaplan_meier(time, np.arange(21) < 9))
    assert (low[0], high[0]) == pytest.approx((0.620, 0.952), abs=5e-4)


def test_a_rare_class_gets_several_bins():
    rng = np.random.default_rng(0)
    probability = expit(rng.normal(logit(0.02), 0.5, 20_000))
    bins = curves.calibration(probability, rng.random(20_000) < probability, 20_000)
    assert len(bins.observed) > 5 and np.abs(bins.predicted - bins.observed).max() < 0.03
