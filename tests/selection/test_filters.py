import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import f_classif, r_regression
from sklearn.linear_model import Ridge
from sklearn.preprocessing import scale

from raymeta import UserError
from raymeta.selection import filters
from raymeta.selection.filters import FILTERS, rank_features
from raymeta.selection.pool import find_pairs
from raymeta.selection.training_set import TrainingSet


def table(rows=60, columns=25, classes=3):
    rng = np.random.default_rng(1)
    y = np.arange(rows) % classes
    X = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 2)) @ rng.normal(size=(2, columns))
    return (X + 0.7 * rng.normal(size=(classes, columns))[y]) * rng.uniform(1, 9, columns) + 500, y


def forward(score, columns, count):
    taken = []
    for _ in range(count):
        taken.append(max((j for j in range(columns) if j not in taken), key=lambda j: score(taken, j)))
    return taken


@pytest.mark.parametrize(
    ("method", "score"),
    [
        ("f-test", lambda X, y: f_classif(X, y)[0]),
        ("pearson", lambda X, y: np.abs(r_regression(X, y))),
        ("variance", lambda X, y: X.var(axis=0)),
    ],
)
def test_univariate_orders(method, score):
    X, y = table()
    assert np.array_equal(rank_features(X, y, method=method, count=25), np.argsort(-score(X, y)))


def test_classes_take_turns():
    X, y = table()
    orders = np.array([np.argsort(-f_classif(X, y == label)[0]) for label in range(3)])
    assert rank_features(X, y, method="class-f-test", count=25).tolist() == list(
        dict.fromkeys(orders.T.ravel())
    )


def test_mrmr_follows_its_definition():
    X, y = table()
    relevance, overlap = f_classif(X, y)[0], np.abs(np.corrcoef(X.T))
    expected = forward(lambda taken, j: relevance[j] / (overlap[j, taken].mean() if taken else 1), 25, 10)
    assert rank_features(X, y, method="mrmr", count=10).tolist() == expected


def test_cfs_stops_where_the_merit_falls():
    X, y = table(classes=2)
    relevance, overlap = np.abs(r_regression(X, y)), np.abs(np.corrcoef(X.T))

    def merit(columns):
        return relevance[columns].sum() / np.sqrt(overlap[np.ix_(columns, columns)].sum())

    path = forward(lambda taken, j: merit([*taken, j]), 25, 25)
    size = next(size for size in range(1, 25) if merit(path[: size + 1]) <= merit(path[:size]))
    assert rank_features(X, y, method="cfs", count=25).tolist() == path[:size]


@pytest.mark.parametrize("rows", [18, 60])
def test_preconditioned_is_forward_ridge_on_smoothed_labels(rows):
    X, y = table(rows=rows)
    Z = scale(X)
    smoothed = Ridge(alpha=25).fit(Z, np.eye(3)[y]).predict(Z)

    def fit(taken, j):
        model = Ridge(alpha=10).fit(Z[:, [*taken, j]], smoothed)
        return -((smoothed - model.predict(Z[:, [*taken, j]])) ** 2).sum() - 10 * (model.coef_**2).sum()

    assert rank_features(X, y, method="preconditioned", count=5, penalty=10).tolist() == forward(fit, 25, 5)


def test_preconditioned_leaves_out_copies_and_ranks_past_its_limits(monkeypatch):
    X, y = table()
    order = rank_features(X, y, method="preconditioned", count=25)
    copied = np.column_stack([X, 3 - 2 * X[:, order[0]]])
    assert len(set(rank_features(copied, y, method="preconditioned", count=26)) & {order[0], 25}) == 1
    monkeypatch.setattr(filters, "SHORTLIST", 15)
    monkeypatch.setattr(filters, "MAX_STEPS", 3)
    limited = rank_features(X, y, method="preconditioned", count=25)
    assert sorted(limited) == list(range(25))
    assert np.array_equal(limited[:3], order[:3])


def test_limma_needs_both_significance_and_fold_change():
    rng = np.random.default_rng(0)
    y = np.arange(40) % 2
    X = rng.normal(size=(40, 200)) * rng.uniform(0.1, 1, 200)
    X[:, 0] = 0.1 * rng.normal(size=40) + 0.6 * y  # significant but small
    X[:, 1] = 0.5 * rng.normal(size=40) - 2 * y
    X[:, 2] = 30 * scale(rng.normal(size=(20, 2))).ravel() + 3 * y  # large but noisy
    assert rank_features(X, y, method="limma", count=200).tolist() == [1]
    assert {0, 1} <= set(rank_features(X, y, method="limma", count=200, log_fold_change=0.5))
    varied = rank_features(X, y, method="limma", count=200, log_fold_change=0.5, min_variance=0.5)
    assert varied[0] == 1
    assert 0 not in varied
    with pytest.warns(UserWarning, match="No feature passes"):
        assert len(rank_features(X, y, method="limma", count=200, log_fold_change=9)) == 1


def test_limma_keeps_what_the_r_package_does(shared):
    sheet = pd.read_excel(shared / "data/brca/miRNA-Combine-Dataset.xlsx", engine="calamine")
    X = sheet.drop(columns=["label", "Patient_Full_BarCode"]).to_numpy(float)
    assert len(rank_features(X, sheet["label"].to_numpy(str), method="limma", count=587)) == 263


@pytest.mark.parametrize("method", FILTERS)
def test_constant_columns_are_left_out_and_sources_count_once(method):
    X, y = table()
    X[:, :2] = 0.1
    order = rank_features(X, y, method=method, count=25, sources=np.arange(25) // 2)
    assert 0 not in order
    assert len(set(order)) == len(order) > 0


def test_bad_input_is_refused():
    X, y = table()
    with pytest.raises(UserError, match="Did you mean 'mrmr'"):
        rank_features(X, y, method="mrmrr", count=3)
    with pytest.raises(UserError, match="no parameters"):
        rank_features(X, y, method="mrmr", count=3, penalty=1)
    X[3, 3] = np.nan
    with pytest.raises(UserError, match="missing"):
        rank_features(X, y, method="f-test", count=3)


def test_noise_and_plain_markers_have_no_pairs():
    rng = np.random.default_rng(0)
    y = np.arange(60) % 4 == 0
    for shift in (0, 0, 0, 1, 2):
        X = rng.normal(size=(60, 2000))
        X[:, :10] += shift * y[:, None]
        assert not len(find_pairs(TrainingSet.of(X, y)))
