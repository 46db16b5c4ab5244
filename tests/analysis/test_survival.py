import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import SurvfuncRight, survdiff

from raymeta.analysis.association import survival_tables
from raymeta.analysis.survival import cox, kaplan_meier, log_rank


def cohort(seed, size=80):
    rng = np.random.default_rng(seed)
    terms = rng.normal(size=(size, 3)) * [1, 10, 0.1]
    time = np.ceil(5 * rng.exponential(np.exp(-0.8 * terms[:, 0])))  # whole numbers, so that many tie
    return time, rng.random(size) < 0.7, terms


@pytest.mark.parametrize(
    ("mirna", "hazard_ratio", "p"), [("hsa-miR-135b-5p", 0.7813, 0.1196), ("hsa-miR-93-5p", 1.3017, 0.0874)]
)
def test_cox_gives_table_9_of_the_ahala_paper(shared, mirna, hazard_ratio, p):
    """As in the paper: all 127 rows, and Status 1 as the event, though here 0 seems to mean death."""
    book = shared / "data/brca/miRNA-Combine-Dataset.xlsx"
    values, clinical = pd.read_excel(book, [0, "Clinical-LA-N"], engine="calamine", index_col=0).values()
    time, event = (
        clinical["days_to_death_days_to_last_followup"].to_numpy(),
        clinical["Status"].to_numpy() == 1,
    )
    scaled = values[[mirna]] / values[mirna].std()
    coefficient, _, found = cox(time, event, scaled.loc[clinical.index].to_numpy())
    assert (np.exp(coefficient), found) == pytest.approx((hazard_ratio, p), abs=5e-5)


@given(st.integers(0, 10**6))
def test_cox_matches_statsmodels(seed):
    time, event, terms = cohort(seed)
    expected = PHReg(time, terms, status=event, ties="efron").fit()
    found = [cox(time, event, np.roll(terms, -first, axis=1)) for first in range(3)]
    np.testing.assert_allclose(
        np.transpose(found), [expected.params, expected.bse, expected.pvalues], 1e-5, 1e-6
    )


@given(st.integers(0, 10**6))
def test_curves_and_log_rank_match_statsmodels(seed):
    time, event, terms = cohort(seed)
    group = terms[:, 0] > 0
    assert log_rank(time, event, group) == pytest.approx(survdiff(time, event, group)[1], abs=1e-12)
    curve, expected = kaplan_meier(time, event), SurvfuncRight(time, event)
    steps = curve[curve["events"] > 0]
    np.testing.assert_allclose(steps["survival"], expected.surv_prob, atol=1e-12)
    np.testing.assert_allclose(steps["error"], expected.surv_prob_se)
    assert curve["at_risk"].tolist() == [(time >= each).sum() for each in curve["time"]]


def test_a_log_rank_test_without_information_has_no_p_value():
    time, group = np.array([1.0, 2, 3, 4]), np.array([True, True, False, False])
    assert np.isnan(log_rank(time, np.zeros(4, bool), group))
    assert np.isnan(log_rank(time, ~group, group))  # one group has left before the first event


def test_terms_without_an_estimate_leave_the_others_theirs():
    time, event, terms = cohort(0)
    repeated = np.column_stack([terms[:, :2], 2 * terms[:, 1], np.ones(80)])
    assert cox(time, event, repeated) == pytest.approx(cox(time, event, terms[:, :2]))
    assert np.isnan([cox(time, event, repeated[:, first:]) for first in (1, 3)]).all()
    spared = np.isin(np.arange(80), np.flatnonzero(~event)[:5])  # a category in which nobody has the event
    both = np.column_stack([terms[:, 0], spared])
    assert cox(time, event, both)[0] == pytest.approx(cox(time[~spared], event[~spared], both[~spared])[0])
    assert np.isnan(cox(time, event, both[:, ::-1])).all()
    assert np.isnan(cox(np.arange(20.0), np.ones(20, bool), np.arange(20.0)[:, None])).all()


def test_adjustment_removes_a_confounded_effect():
    time, event, terms = cohort(1, size=600)
    features = pd.DataFrame({"proxy": terms[:, 0] + 5 * terms[:, 2], "noise": terms[:, 1], "flat": 1.0})
    features.loc[:9, "noise"] = np.nan
    table, curves = survival_tables(features, time, event, terms[:, :1])
    proxy, noise, flat = table.itertuples()
    assert proxy.cox_fdr < 1e-6 and proxy.log_rank_fdr < 1e-6 and proxy.low > 1
    assert proxy.adjusted_low < 1 < proxy.adjusted_high
    assert noise.patients == 590 and np.isnan(flat.cox_p)
    assert curves[curves["feature"] == "proxy"].groupby("group")["at_risk"].max().tolist() == [300, 300]
