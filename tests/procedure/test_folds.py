import numpy as np
import pytest

from raymeta.procedure.folds import OuterFold, StudyData
from raymeta.targets.classes import Classes

TWO = Classes(["a", "b"], 1)


def inner_folds(y, batch, groups=None, by_site=True):
    groups = np.arange(len(y)) if groups is None else groups
    data = StudyData(np.zeros((len(y), 1), np.float32), y, groups, batch=batch)
    return OuterFold.of("final", np.zeros(len(y), bool), data, TWO, 0, by_site=by_site).inner


@pytest.mark.parametrize(("sites", "folds"), [(2, 2), (4, 4), (12, 5)])
def test_inner_folds_hold_out_whole_sites_and_patients(sites, folds):
    y, batch, groups = np.arange(240) % 2, np.arange(240) * sites // 240, np.arange(240)
    groups[-10:] = groups[:10]  # seen at two sites
    splits = inner_folds(y, batch, groups)
    assert len(splits) == folds
    assert sorted(np.concatenate([split.valid for split in splits])) == list(range(240))
    for train, valid in splits:
        assert not {*batch[train]} & {*batch[valid]}
        assert not {*groups[train]} & {*groups[valid]}


@pytest.mark.parametrize(
    "batch",
    [np.zeros(100, int), np.arange(100) % 2, np.arange(100) // 90],
    ids=["one site", "a class at each site", "one small site"],
)
def test_inner_folds_mix_sites_that_would_leave_too_little_to_train_on(batch):
    y = np.arange(100) % 2
    np.testing.assert_equal(inner_folds(y, batch), inner_folds(y, batch, by_site=False))
