import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.duration.hazard_regression import PHReg

from raymeta.analysis.survival import cox, kaplan_meier, log_rank, survival_tables


def cohort(seed, size=80):
    rng = np.random.default_rng(seed)
    terms = rng.normal(size=(size, 3)) * [1, 10, 0.1]
    time = np.ceil(5 * rng.exponential(np.exp(-0.8 * terms[:, 0])))  # whole numbers, so that many tie
    return time, rng.random(size) < 0.7, terms


def censored(time, event):
    return stats.CensoredData.right_censored(time, ~event)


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
    found = cox(time, event, scaled.loc[clinical.index].to_numpy())
    assert (np.exp(found.coefficients[0]), found.p[0]) == pytest.approx((hazard_ratio, p), abs=5e-5)


@given(st.integers(0, 10**6))
def test_cox_matches_statsmodels(seed):
    time, event, terms = cohort(seed)
    expected = PHReg(time, terms, status=event, ties="efron").fit()
    np.testing.assert_allclose(
        cox(time, event, terms), [expected.params, expected.bse, expected.pvalues], 1e-5, 1e-8
    )


@given(st.integers(0, 10**6))
def test_curves_and_log_rank_match_scipy(seed):
    time, event, terms = cohort(seed)
    group = terms[:, 0] > 0
    expected = stats.logrank(censored(time[group], event[group]), censored(time[~group], event[~group]))
    assert log_rank(time, event, group) == pytest.approx(expected.pvalue)
    curve = kaplan_meier(time, event)
    np.testing.assert_allclose(
        curve["survival"], stats.ecdf(censored(time, event)).sf.evaluate(curve["time"])
    )
    assert curve["at_risk"].tolist() == [(time >= each).sum() for each in curve["time"]]


def test_terms_without_an_estimate_leave_the_others_theirs():
    time, event, terms = cohort(0)
    alone = cox(time, event, terms[:, :2]).coefficients[0]
    repeated = cox(time, event, np.column_stack([terms[:, :2], 2 * terms[:, 1], np.ones(80)]))
    assert repeated.coefficients[0] == pytest.approx(alone) and np.isnan(repeated.coefficients[1:]).all()
    spared = np.isin(np.arange(80), np.flatnonzero(~event)[:5])  # a category in which nobody has the event
    found = cox(time, event, np.column_stack([terms[:, 0], spared]))
    assert found.coefficients[0] == pytest.approx(
        cox(time[~spared], event[~spared], terms[~spared, :1])[0][0]
    )
    assert np.isnan(found.coefficients[1])
    assert np.isnan(cox(np.arange(20.0), np.ones(20, bool), np.arange(20.0)[:, None]).p[0])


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
