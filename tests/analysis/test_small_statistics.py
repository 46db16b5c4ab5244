import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

from raymeta.analysis import curves
from raymeta.analysis.confounding import batch_confounding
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
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, 200)
    assert "completely" in batch_confounding(labels, 2 * labels + rng.integers(0, 2, 200))
    assert "Cramér" in batch_confounding(labels, np.where(rng.random(200) < 0.8, labels, 1 - labels))
    assert batch_confounding(labels, np.zeros(200)) is None
    assert sum(batch_confounding(labels, rng.integers(0, 20, 200)) is not None for _ in range(100)) <= 2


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
    np.testing.assert_allclose(curves.calibration(probability, member)[:2], [predicted, observed])
