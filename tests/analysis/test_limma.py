import numpy as np
import pandas as pd
import pytest
from scipy import stats

from raymeta.analysis.limma import moderated_t


def test_matches_r_limma_on_brca(shared):
    sheet = pd.read_excel(shared / "data/brca/miRNA-Combine-Dataset.xlsx", engine="calamine", index_col=0)
    classes, labels = np.unique(sheet.pop("label"), return_inverse=True)
    found = moderated_t(sheet.to_numpy(), labels)
    assert (found.prior_df, found.prior_variance) == pytest.approx((5.040731, 0.4740128), abs=1e-6)
    expected = pd.read_csv(shared / "reference/limma-brca.csv.gz", index_col=["contrast", "feature"])
    table = found.table(classes, sheet.columns).set_index(["contrast", "feature"])
    np.testing.assert_allclose(table.loc[expected.index], expected, rtol=1e-6)


def test_recovers_the_prior_that_made_the_data_and_gives_uniform_p_values():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(6, 20_000)) * np.sqrt(0.3 * 8 / rng.chisquare(8, 20_000))
    found = moderated_t(values, np.repeat([0, 1], 3))
    assert (found.prior_df, found.prior_variance) == pytest.approx((8, 0.3), rel=0.1)
    assert stats.kstest(found.table("ab", range(20_000))["p"], "uniform").pvalue > 0.01


def test_patients_covariates_and_missing_values_match_a_full_regression():
    rng = np.random.default_rng(1)
    patients, labels = np.arange(45) // 3, rng.integers(0, 3, 45)
    covariates = rng.normal(size=(45, 2)) * [1, 1000]
    values = rng.normal(size=(45, 12)) * rng.uniform(0.3, 3, 12) + 5 * rng.normal(size=(15, 12))[patients]
    values[rng.random(values.shape) < 0.05] = np.nan
    found = moderated_t(values, labels, patients=patients, covariates=covariates)
    design = np.column_stack([labels == 0, labels == 2, covariates, np.eye(15)[patients]])
    for column, feature in enumerate(values.T):
        terms, known = design[~np.isnan(feature)], feature[~np.isnan(feature)]
        effects, squares, rank, _ = np.linalg.lstsq(terms, known)
        variance = (found.prior_df * found.prior_variance + squares[0]) / (found.prior_df + len(known) - rank)
        assert found.log_fc[0, column] == pytest.approx(effects[0])
        assert found.t[0, column] == pytest.approx(
            effects[0] / np.sqrt(variance * np.linalg.inv(terms.T @ terms)[0, 0])
        )


def test_a_contrast_that_the_terms_explain_has_no_estimate():
    values, labels = np.random.default_rng(2).normal(size=(12, 5)), np.repeat([0, 1, 2], 4)
    found = moderated_t(values, labels, patients=np.array([0, 1, 2, 3, 0, 1, 2, 3, 4, 4, 5, 5]))
    assert np.isfinite(found.t[0]).all() and np.isnan(found.t[1:]).all()


def test_constant_and_empty_features_spoil_no_other():
    values = np.random.default_rng(3).normal(size=(10, 30))
    values[:, 0], values[:, 1] = 7.0, np.nan
    t = moderated_t(values, np.arange(10) % 2).t[0]
    assert t[0] == 0 and np.isnan(t[1]) and np.isfinite(t[2:]).all()
