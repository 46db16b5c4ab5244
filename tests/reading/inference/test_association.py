"""Ranks and what is built on them, against SciPy and scikit-learn."""

import numpy as np
import pytest
from scipy.stats import rankdata, spearmanr
from sklearn.metrics import roc_auc_score

from raymeta.reading.inference.association import area_under_curve, rank_correlation, ranks_of


@pytest.mark.parametrize("seed", range(10))
def test_with_ties_and_gaps(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(40, 3)).round(seed % 3)
    values[rng.random(values.shape) < 0.1] = np.nan
    np.testing.assert_array_equal(ranks_of(values), rankdata(values, axis=0, nan_policy="omit"))
    first, second = values[:, 0], values[:, 1]
    assert rank_correlation(first, second) == pytest.approx(spearmanr(first, second, nan_policy="omit")[0])
    marked, filled = np.arange(40) % 3 == 0, ~np.isnan(first)
    assert area_under_curve(first, marked) == pytest.approx(roc_auc_score(marked[filled], first[filled]))


def test_nothing_follows_a_constant_or_an_empty_column():
    for nothing in (np.ones(5), np.full(5, np.nan)):
        assert rank_correlation(nothing, np.arange(5.0)) == 0
        assert area_under_curve(nothing, np.arange(5) > 2) == 0.5
