"""Splits, preprocessing and resampling."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from raymeta.data.splits import assign_folds, check_splittable, subsample
from raymeta.errors import UserError
from raymeta.preprocessing.preprocess import MOST_LEVELS, UNMEASURED, Preprocessor
from raymeta.preprocessing.resample import resample


@given(st.lists(st.integers(1, 40), min_size=2, max_size=5), st.integers(2, 6), st.integers(0, 99))
def test_single_rows_are_spread_as_evenly_as_possible(sizes, folds, seed):
    labels = np.repeat(np.arange(len(sizes) + 1), [*sizes, 6])
    counts = pd.crosstab(assign_folds(labels, None, folds, seed), labels).to_numpy()
    assert len(counts) == folds
    assert np.ptp(counts, axis=0).max() <= 1
    assert np.ptp(counts.sum(axis=1)) <= 1


@pytest.mark.parametrize("rows", [300, 60_000])
def test_folds_keep_groups_whole_and_classes_balanced(rows):
    rng = np.random.default_rng(0)
    labels, groups = rng.choice(3, rows, p=[0.7, 0.25, 0.05]), rng.integers(0, rows // 2, rows)
    folds = assign_folds(labels, groups, 5, 1)
    assert pd.Series(folds).groupby(groups).nunique().max() == 1
    counts = pd.crosstab(folds, labels).to_numpy()
    assert (np.ptp(counts, axis=0) <= 3 + 0.03 * counts.mean(axis=0)).all()
    np.testing.assert_array_equal(folds, assign_folds(labels, groups, 5, 1))
    assert (folds != assign_folds(labels, groups, 5, 2)).mean() > 0.5


def test_a_rare_class_reaches_every_fold_of_a_large_table():
    labels = (np.arange(50_000) < 5).astype(int)
    assert sorted(assign_folds(labels, None, 5, 0)[:5]) == [0, 1, 2, 3, 4]


def test_a_subsample_has_whole_groups_and_every_class():
    labels, groups = np.repeat([0, 1, 2], [7000, 2994, 6]), np.arange(10_000) // 2
    rows = subsample(labels, groups, 1000, 0)
    assert np.bincount(labels[rows]).tolist() == pytest.approx([700, 300, 6], abs=2)
    assert set(np.bincount(groups[rows])) == {0, 2}
    assert len(subsample(labels, groups, 20_000, 0)) == 10_000


def test_a_class_too_small_to_split(load):
    frame = pd.DataFrame(
        {"x": np.arange(28) / 7, "patient": np.arange(28) // 2, "y": ["rare"] * 8 + ["usual"] * 20}
    )
    dataset = load(frame, target="y")
    with pytest.raises(UserError, match=r"'rare' has only 8 samples in 4 groups.*`classes`, or use folds=4"):
        check_splittable(dataset.labels, dataset.groups, dataset.classes, 5)
    assert check_splittable(dataset.labels, dataset.groups, dataset.classes, 4) is None


def test_numbers_match_scikit_learn():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((90, 6)) < 0.2, np.nan, rng.normal(1000, 5, (90, 6))).astype("f4")
    expected = make_pipeline(StandardScaler(), SimpleImputer()).fit(values[:60].astype("f8"))
    result = Preprocessor().fit(values[:60]).transform(values[60:])
    np.testing.assert_allclose(result[:, ::2], expected.transform(values[60:].astype("f8")), atol=1e-4)
    gaps = StandardScaler().fit(np.isnan(values[:60])).transform(np.isnan(values[60:]))
    np.testing.assert_allclose(result[:, 1::2], gaps, atol=1e-4)
    assert result.dtype == np.float32


def test_gaps_are_part_of_their_feature_but_an_unmeasured_one_says_nothing():
    values = np.random.default_rng(0).normal(size=(40, 3))
    values[::2, 1] = values[0, 2] = np.nan
    fitted = Preprocessor.from_dict(json.loads(json.dumps(Preprocessor().fit(values).to_dict())))
    assert fitted.sources_.tolist() == [0, 1, 1, 2]
    assert fitted.transform([[0, np.nan, 0], [0, UNMEASURED, 0]])[:, 1:3].tolist() == [[0, 1], [0, 0]]


def test_constant_and_empty_columns_are_zero_for_any_row():
    fitted = Preprocessor(categorical=[2]).fit(np.tile([0.1, np.nan, np.nan], (9, 1)))
    assert not fitted.transform([[5, 5, 5]]).any()


def test_categories_are_one_hot_with_bounded_width():
    rows = np.arange(3000)
    values = np.column_stack([rows % 2, rows / 7, np.where(rows % 4, rows % 4, np.nan), rows % 100])
    fitted = Preprocessor(categorical=(0, 2, 3)).fit(values)
    assert np.bincount(fitted.sources_).tolist() == [1, 1, 4, MOST_LEVELS]
    result = fitted.transform(values)
    np.testing.assert_allclose([result.mean(axis=0), result.std(axis=0) - 1], 0, atol=1e-3)
    assert (result[:8, 2:6].argmax(axis=1) == rows[:8] % 4).all()
    unseen = fitted.transform([[2, 0, 9, 100]])[0]
    assert not unseen[[0, 2, 3, 4, 5]].any()
    np.testing.assert_array_equal(unseen[6:], result[99, 6:])
    restored = Preprocessor.from_dict(json.loads(json.dumps(fitted.to_dict())))
    np.testing.assert_array_equal(restored.transform(values), result)


def test_preprocessor_in_a_pipeline():
    values, labels = (np.arange(60.0) % 3)[:, None], np.arange(60) % 3 == 1
    model = clone(make_pipeline(Preprocessor(categorical=[0]), LogisticRegression()))
    assert model.fit(values, labels).score(values, labels) == 1


@pytest.mark.parametrize("method", ["adasyn", "smote", "over", "under"])
@pytest.mark.parametrize(("sizes", "gap"), [([40, 12], 0.5), ([40, 12], 50), ([20, 19, 2, 1], 1)])
def test_resampling_balances_even_awkward_classes(method, sizes, gap):
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = (np.random.default_rng(0).normal(size=(len(y), 3)) + gap * y[:, None]).astype("f4")
    new_X, new_y = resample(X, y, method, 0)
    goal = min(sizes) if method == "under" else max(sizes)
    assert np.bincount(new_y).tolist() == pytest.approx([goal] * len(sizes), rel=0.15)
    for label in range(len(sizes)):
        assert (
            X[y == label].min()
            <= new_X[new_y == label].min()
            <= new_X[new_y == label].max()
            <= X[y == label].max()
        )
    np.testing.assert_array_equal(new_X, resample(X, y, method, 0)[0])


def test_weights_leave_rows_alone_and_unknown_methods_are_named():
    X, y = np.eye(3), np.array([0, 0, 1])
    assert resample(X, y, "weights", 0)[0] is X
    with pytest.raises(UserError, match="Did you mean 'smote'"):
        resample(X, y, "smot", 0)
