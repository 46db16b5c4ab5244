import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.metrics import r2_score

from raymeta.models.trees import grow_forest


def test_the_trees_predict_as_well_as_scikit_learns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 5))
    X[:, 2] = np.where(X[:, 2] > 1.3, 3, -0.3)  # a rare level
    y = np.abs(X[:, 0]) + (X[:, 1] > 0) + X[:, 2] / 2
    grown = grow_forest(X[:500], y[:500, None], np.ones(500), trees=50, seed=0, most_rows=500)
    theirs = ExtraTreesRegressor(50, max_features=3, random_state=0).fit(X[:500], y[:500])
    assert r2_score(y[500:], grown.forest.predict(X[500:])) > theirs.score(X[500:], y[500:]) - 0.02
    np.testing.assert_allclose(
        grown.importances / grown.importances.sum(), theirs.feature_importances_, atol=0.05
    )
    np.testing.assert_allclose(grown.shrunk(1e12).predict(X), y[:500].mean(), atol=1e-4)
    grown.forest.check(5)
    with pytest.raises(ValueError, match="damaged"):
        grown.forest._replace(child=grown.forest.child * 0).check(5)


def test_trees_that_each_draw_few_rows_learn_from_all_of_them():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 3))
    X = X[np.argsort(X[:, 0])]  # no stretch of the rows stands for the table
    y = np.abs(X[:, 0]) + (X[:, 1] > 0)
    grown = grow_forest(X, y[:, None], np.ones(4000), trees=40, seed=0, most_rows=300)
    grown.forest.check(3)
    assert grown.rows[grown.forest.roots].tolist() == [300] * 40
    assert len(set(grown.forest.values[grown.forest.roots, 0])) == 40
    assert r2_score(y, grown.forest.predict(X)) > 0.93
    assert grown.importances[2] < 0.1 * grown.importances.sum()
    np.testing.assert_allclose(grown.shrunk(1e12).predict(X), y.mean(), atol=0.03)
