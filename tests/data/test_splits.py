import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from raymeta.data import DataOptions, load_dataset
from raymeta.data.splits import assign_folds, check_splittable, subsample
from raymeta.errors import UserError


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


def test_a_class_too_small_to_split():
    frame = pd.DataFrame(
        {"x": np.arange(28) / 7, "patient": np.arange(28) // 2, "y": ["rare"] * 8 + ["usual"] * 20}
    )
    dataset = load_dataset(frame, DataOptions(target="y"))
    with pytest.raises(UserError, match=r"'rare' has only 8 samples in 4 groups.*`classes`, or use folds=4"):
        check_splittable(dataset.labels, dataset.groups, dataset.classes, 5)
    assert check_splittable(dataset.labels, dataset.groups, dataset.classes, 4) is None
