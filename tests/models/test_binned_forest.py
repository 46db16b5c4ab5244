import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from raymeta.models.trees import grow_binned_tree
from raymeta.models.trees.random_forest import binned_predictions
from raymeta.targets.base import BaselineData
from raymeta.targets.baselines import for_classes, for_numbers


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
    for y in X.T:
        forest = RandomForestRegressor(10, max_features=2, min_samples_leaf=3, random_state=0)
        ours = binned_predictions(forest, X[:3000], y[:3000, None], np.ones(3000), X[3000:])[:, 0]
        theirs = forest.fit(X[:3000], y[:3000]).predict(X[3000:])
        assert np.mean((ours - theirs) ** 2) < 0.03 * y.var()


def test_the_baseline_of_a_long_table_counts_a_rare_class_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    y = rng.choice([0, 1, 3], 3000, p=[0.8, 0.15, 0.05])  # class 2 is absent
    X = (rng.normal(size=(3000, 4)) + np.eye(4)[y]).astype(np.float32)
    training = BaselineData(X[:2500], y[:2500], X[2500:], np.arange(4), 4, 0)
    (ours,) = for_classes(4)["random-forest"].learner(training, [None])
    forests = (
        RandomForestClassifier(50, min_samples_leaf=3, class_weight="balanced", random_state=seed)
        for seed in (0, 1)
    )
    theirs, again = (
        (each.fit(X[:2500], y[:2500]).predict_proba(X[2500:]) @ np.eye(4)[[0, 1, 3]] + 0.02) / 1.08
        for each in forests
    )
    np.testing.assert_allclose(ours.mean(axis=0), theirs.mean(axis=0), atol=0.015)
    assert np.std(ours - theirs) < 1.15 * np.std(again - theirs)


@pytest.mark.parametrize(("offset", "unit"), [(1e9, 1), (0, 1e-12)])
def test_the_baseline_of_a_long_table_ignores_the_outcomes_unit(offset, unit):
    X = np.random.default_rng(0).normal(size=(2200, 2)).astype(np.float32)
    training = BaselineData(X[:2100], offset + unit * X[:2100, 0].astype(float), X[2100:], np.arange(2), 2, 0)
    (raw,) = for_numbers()["random-forest"].learner(training, [None])
    assert np.mean(((raw[:, 0] - offset) / unit - X[2100:, 0]) ** 2) < 0.02
