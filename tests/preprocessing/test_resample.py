import numpy as np
import pytest

from raymeta.errors import UserError
from raymeta.preprocessing.resample import resample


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
