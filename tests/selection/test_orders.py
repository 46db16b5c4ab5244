import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

from raymeta.selection.orders import RIDGE_PENALTY, forward_order, joint_order, lasso_order, ridge_order


@pytest.mark.parametrize("seed", range(3))
def test_every_route_orders_planted_features_and_counts_columns_of_one_feature_once(seed):
    rng = np.random.default_rng(seed)
    X, sources, weights = rng.normal(size=(300, 60)).astype(np.float32), np.arange(60) // 2, np.ones(300)
    y = (X[:, [40, 41, 7, 20]] @ [3, 3, 2.5, 1.5] + rng.normal(size=300) / 2)[:, None]
    assert lasso_order(X, y, weights, sources, 3).tolist() == [20, 3, 10]
    assert joint_order(X, y, weights, sources, 3, seed).tolist() == [20, 3, 10]
    assert forward_order(X, y, weights, sources, np.array([29]), 1.0)[:4].tolist() == [29, 20, 3, 10]


def test_ridge_orders_as_scikit_learn_does_and_puts_a_copy_last():
    rng = np.random.default_rng(0)
    X = StandardScaler().fit_transform(rng.normal(size=(200, 30)) + rng.normal(size=(200, 1)))
    y = X @ rng.normal(size=30) + rng.normal(size=200)
    expected = np.argsort(-np.abs(Ridge(RIDGE_PENALTY).fit(X, y).coef_))
    assert ridge_order(X, y[:, None], np.ones(200), np.arange(30), 30).tolist() == expected.tolist()

    copied = np.column_stack([X, -X[:, expected[0]]])
    order = ridge_order(copied, y[:, None], np.ones(200), np.arange(31), 31)
    assert {order[0], order[-1]} == {expected[0], 30}
