import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from raymeta.models.trees import grow_binned_tree
from raymeta.models.trees.binned import Binned, forest_predictions
from raymeta.preprocessing.scales import ROBUST, SCALES
from raymeta.preprocessing.step import Preprocessing, Samples


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(1, 6), st.sampled_from([2, 5, 256]), st.integers(1, 9))
def test_a_tree_on_bins_is_scikit_learns(seed, outputs, levels, leaf):
    rng = np.random.default_rng(seed)
    bins, values = rng.integers(levels, size=(4, 200)).astype(np.uint8), rng.normal(size=(200, outputs))
    weights, rows = rng.integers(1, 4, 200), rng.permutation(200)[:150]
    drawn = weights * np.isin(np.arange(200), rows)
    ours = grow_binned_tree(bins, values, drawn, tried=4, leaf=leaf, seed=seed)
    X = bins.T[rows]
    theirs = DecisionTreeRegressor(min_samples_leaf=leaf).fit(X, values[rows], weights[rows])
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X).reshape(-1, outputs), atol=1e-5)


def test_bins_keep_the_detail_of_a_long_tail_and_of_a_rare_marker():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.lognormal(0, 1.5, 6000), rng.random(6000) * (rng.random(6000) < 0.05)])
    preprocessing, ranked = Preprocessing.fit(SCALES[ROBUST], Samples(X[:3000]))
    bins = Binned.of(ranked, preprocessing.apply(X[3000:]))
    for y in X.T:
        forest = RandomForestRegressor(10, max_features=2, min_samples_leaf=4, random_state=0)
        ours = forest_predictions(bins, y[:3000, None], np.ones(3000), trees=10, tried=2, seed=0)[:, 0]
        theirs = forest.fit(X[:3000], y[:3000]).predict(X[3000:])
        assert np.mean((ours - theirs) ** 2) < 0.03 * y.var()
