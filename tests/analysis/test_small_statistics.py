import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

from raymeta.analysis import curves
from raymeta.analysis.confounding import batch_confounding, batch_share
from raymeta.analysis.fdr import benjamini_hochberg
from raymeta.analysis.resampled import corrected_t_test
from raymeta.analysis.stability import nogueira


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_fdr_matches_scipy_and_skips_nan(p):
    adjusted = benjamini_hochberg([np.nan, *p])
    assert np.isnan(adjusted[0])
    np.testing.assert_allclose(adjusted[1:], stats.false_discovery_control(p), atol=1e-12)


def test_the_corrected_t_is_students_with_a_larger_variance():
    differences = np.random.default_rng(0).normal(0.3, size=20)
    plain = stats.ttest_1samp(differences, 0)
    assert corrected_t_test(differences, 0)[1:] == pytest.approx((*plain.confidence_interval(), *plain))
    assert corrected_t_test(differences, 0.2).t == pytest.approx(plain.statistic / np.sqrt(1 + 20 / 4))
    assert corrected_t_test([0, 0, 0], 0.2).p == corrected_t_test([0.5], 0.2).p == 1


def test_stability_of_equal_sized_panels_is_kunchevas_index():
    panels = [{0, 1, 2, 3}, {0, 1, 2, 9}, {0, 1, 7, 8}]
    shared_features = np.mean([3, 2, 2])
    assert nogueira(panels, 50) == pytest.approx((shared_features - 16 / 50) / (4 - 16 / 50))
    assert nogueira([["a", "b"], ["b", "a"]], 2) == 1
    rng = np.random.default_rng(0)
    assert (
        abs(nogueira([rng.choice(100, rng.integers(5, 30), replace=False) for _ in range(200)], 100)) < 0.01
    )


def test_confounding_is_told_from_chance():
    rng, rows = np.random.default_rng(0), np.arange(200)
    labels = rng.integers(0, 2, 200)
    classes, mostly = np.eye(2)[labels], np.where(rng.random(200) < 0.8, labels, 1 - labels)
    assert "completely" in batch_confounding(classes, 2 * labels + rng.integers(0, 2, 200), rows)
    cramer = stats.contingency.association(stats.contingency.crosstab(labels, mostly).count)
    assert f"Cramér's V {np.sqrt(cramer**2 - 1 / 200):.2f}" in batch_confounding(classes, mostly, rows)
    assert batch_confounding(classes, np.zeros(200), rows) is None
    assert sum(bool(batch_confounding(classes, rng.integers(0, 20, 200), rows)) for _ in range(100)) <= 2


def test_confounding_counts_patients_and_names_only_a_baseline_that_ran():
    rng, patients = np.random.default_rng(0), np.repeat(np.arange(30), 8)
    number = rng.normal(size=(30, 1))[patients]
    notes = [batch_confounding(number, rng.integers(0, 3, 30)[patients], patients) for _ in range(100)]
    assert sum(map(bool, notes)) <= 3
    batch = 1 * (number[:, 0] > 0)
    assert "batch-only" in batch_confounding(1e-9 * number, batch, patients)
    assert "batch-only" not in batch_confounding(number, batch, patients, held_out=True)


def test_curves_keep_their_area_with_few_points():
    rng = np.random.default_rng(0)
    probability = rng.beta(0.3, 3, 100_000)
    member = rng.random(100_000) < probability
    roc, precision = curves.roc(probability, member), curves.precision_recall(probability, member)
    assert len(roc.x) < 500
    assert np.trapezoid(roc.y, roc.x) == pytest.approx(metrics.roc_auc_score(member, probability), abs=1e-3)
    area = np.diff(precision.x) @ precision.y[1:]
    assert area == pytest.approx(metrics.average_precision_score(member, probability), abs=5e-3)
    observed, predicted = calibration_curve(member, probability, n_bins=10)
    np.testing.assert_allclose(curves.calibration(probability, member, 100_000)[:2], [predicted, observed])


@pytest.mark.parametrize(("shift", "share"), [(0, 0), (2, 0.5), (6, 0.9)])
def test_the_share_of_variance_between_batches(shift, share):
    batch = np.arange(2000) % 2
    values = np.random.default_rng(0).normal(size=(2000, 9)) + shift * batch[:, None]
    values[:, 0], values[0, 1] = 1, np.nan
    assert batch_share(values, batch) == pytest.approx(share, abs=0.03)
