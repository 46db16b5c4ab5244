import numpy as np
from sklearn.feature_selection import f_classif, r_regression
from sklearn.preprocessing import scale

from raymeta.models.columns import Columns

RNG = np.random.default_rng(0)
STRATA = np.arange(40) % 3
X = RNG.normal(size=(40, 5)) + STRATA[:, None] * np.arange(5)


def test_moments_survive_a_large_offset():
    columns = Columns.of(X + 1e8, STRATA)
    np.testing.assert_allclose(columns.standardized(), scale(X), atol=1e-6)
    share = columns.variance_between_strata()
    np.testing.assert_allclose(share / (1 - share) * 37 / 2, f_classif(X, STRATA)[0], rtol=1e-6)
    direction = scale(RNG.normal(size=40)) / 40**0.5
    np.testing.assert_allclose(columns.variance_along(direction), r_regression(X, direction) ** 2, atol=1e-6)


def test_a_feature_stands_where_its_first_varying_column_does():
    sources, order = np.array([7, 7, 8, 9, 9]), np.array([2, 4, 0, 3, 1])
    with_constant = np.where(np.arange(5) == 2, 0.1, X)
    assert Columns.of(with_constant, STRATA).features_in(order, sources).tolist() == [9, 7]
    assert Columns.of(0 * X, STRATA).features_in(order, sources).tolist() == [7]
