"""Every fitness against scikit-learn, refitted for each mask and split."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import LeaveOneGroupOut, PredefinedSplit, cross_val_predict, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from sklearn.utils.class_weight import compute_sample_weight

from raymeta import UserError
from raymeta.selection import fitness
from raymeta.selection.ridge import RidgeFolds, RidgeLeaveOut
from raymeta.selection.training_set import TrainingSet


def table(rows=36, columns=50, classes=3):
    rng = np.random.default_rng(rows + classes)
    y = rng.permutation(np.arange(rows) % (classes + 1) % classes)  # class 0 is twice as common
    X = rng.normal(size=(rows, columns)) + 0.5 * rng.normal(size=(classes, columns))[y]
    masks = rng.random((4, columns)) < np.array([[0.0], [0.1], [0.3], [0.95]])
    masks[:, 3] = True
    return X * rng.uniform(0.1, 30, columns) + 1000, y, masks


def refitted_ridge(X, y, splits, penalty):
    weights, targets = compute_sample_weight("balanced", y), np.eye(y.max() + 1)[y]
    error = baseline = 0
    for train, test in splits:
        model = Ridge(alpha=penalty).fit(X[train], targets[train], sample_weight=weights[train])
        error += weights[test] @ ((targets[test] - model.predict(X[test])) ** 2).sum(axis=1)
        baseline += weights[test] @ ((targets[test] - 1 / targets.shape[1]) ** 2).sum(axis=1)
    return error / baseline


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("grouped", [False, True])
def test_ridge_leaves_out_rows_or_patients(classes, grouped):
    X, y, masks = table(classes=classes)
    groups = np.random.default_rng(0).integers(0, 18, len(y)) if grouped else np.arange(len(y))
    score = fitness.ridge(TrainingSet.of(X, y, groups), 0, penalty=7.0)
    splits = list(LeaveOneGroupOut().split(X, y, groups))
    expected = [refitted_ridge(scale(X)[:, mask], y, splits, 7.0) for mask in masks]
    assert masks[-1].sum() > len(y)  # so the whole batch takes the dual form, and the first three the primal
    assert score(masks) == pytest.approx(expected, rel=1e-8)
    assert score(masks[:3]) == pytest.approx(expected[:3], rel=1e-8)


@pytest.mark.parametrize("lowest", [0, -1])
def test_ridge_over_folds(lowest):
    X, y, masks = table(rows=90)
    folds = np.arange(90) % 4 + lowest
    splits = list(PredefinedSplit(folds).split())
    expected = [refitted_ridge(scale(X)[:, mask], y, splits, 7.0) for mask in masks]
    score = fitness.ridge(TrainingSet.of(X, y), 0, penalty=7.0, folds=folds)
    assert score(masks) == pytest.approx(expected, rel=1e-8)


def test_pairs_are_hardly_penalised():
    X, y, masks = table()
    data = TrainingSet.of(X, y)
    weak = fitness.ridge(data, 0, penalty=fitness.PAIR_PENALTY)(masks[:1])
    assert fitness.ridge(data.with_pairs(np.array([3])), 0)(masks[:1]) == pytest.approx(weak)


def test_many_rows_or_large_groups_use_folds_that_keep_groups_whole():
    X, y, _ = table(rows=600, columns=5)
    groups = np.arange(100) // 25
    few = TrainingSet.of(X[:100], y[:100], groups)
    assert isinstance(fitness.ridge(TrainingSet.of(X[:100], y[:100]), 0), RidgeLeaveOut)
    assert isinstance(fitness.ridge(TrainingSet.of(X, y), 0), RidgeFolds)
    assert isinstance(fitness.ridge(few, 0), RidgeFolds)
    assert len(set(zip(groups, few.folds(5, 0), strict=True))) == 4


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", ["naive-bayes", "knn"])
@pytest.mark.slow
def test_classifiers_match_scikit_learn(name, classes, monkeypatch):
    X, y, masks = table(rows=80, classes=classes)
    folds = np.arange(80) % 5
    model = KNeighborsClassifier() if name == "knn" else GaussianNB(priors=np.full(classes, 1 / classes))
    predictions = [
        cross_val_predict(model, scale(X)[:, mask], y, cv=PredefinedSplit(folds)) for mask in masks
    ]
    expected = [1 - balanced_accuracy_score(y, predicted) for predicted in predictions]
    score = fitness.fitness_maker(name, {"folds": folds})(TrainingSet.of(X, y), 0)
    assert score(masks) == pytest.approx(expected)
    monkeypatch.setattr("raymeta.moments.CHUNK_CELLS", 1)
    assert score(masks) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["naive-bayes", "knn"])
def test_classifiers_on_a_single_split(name):
    X, y, masks = table(rows=80, classes=2)
    test = np.arange(80) % 3 == 0
    model = KNeighborsClassifier() if name == "knn" else GaussianNB(priors=[0.5, 0.5])
    tables = [scale(X)[:, mask] for mask in masks]
    expected = [
        balanced_accuracy_score(y[test], model.fit(Z[~test], y[~test]).predict(Z[test])) for Z in tables
    ]
    score = fitness.fitness_maker(name, {"folds": np.where(test, 7, -1)})(TrainingSet.of(X, y), 0)
    assert 1 - score(masks) == pytest.approx(expected)


def test_neighbours_over_many_columns():
    X, y, masks = table(rows=40, columns=700)
    folds = np.arange(40) % 4
    predicted = cross_val_predict(
        KNeighborsClassifier(3), scale(X)[:, masks[-1]], y, cv=PredefinedSplit(folds)
    )
    score = fitness.knn(TrainingSet.of(X, y), 0, neighbors=3, folds=folds)
    assert 1 - score(masks)[-1] == pytest.approx(balanced_accuracy_score(y, predicted))


@pytest.mark.parametrize("columns", [9, 150, 400, 2500])
def test_masks_that_share_their_sums_score_as_each_does_alone(columns):
    X, y, _ = table(rows=43, columns=columns)
    folds, masks = np.arange(43) % 3, np.random.default_rng(0).random((13, columns)) < 0.6
    masks[1], masks[2], masks[3] = masks[0], True, np.arange(columns) == 0
    predictions = [
        cross_val_predict(KNeighborsClassifier(4), scale(X)[:, mask], y, cv=PredefinedSplit(folds))
        for mask in masks
    ]
    expected = [1 - balanced_accuracy_score(y, predicted) for predicted in predictions]
    assert fitness.knn(TrainingSet.of(X, y), 0, neighbors=4, folds=folds)(masks) == pytest.approx(expected)


def test_of_neighbours_equally_near_the_earlier_vote():
    X, folds = np.array([[0.0]] * 4 + [[1.0]] * 2), np.array([-1] * 5 + [0])
    for y, loss in (([1, 0, 0, 0, 1, 1], 0), ([0, 0, 1, 1, 1, 1], 1)):
        score = fitness.knn(TrainingSet.of(X, np.array(y)), 0, neighbors=3, folds=folds)
        assert score(np.ones((1, 1), bool)) == loss


def test_neighbours_refuse_masks_of_another_width():
    X, y, masks = table()
    with pytest.raises(ValueError, match=r"shape \(n, 50\)"):
        fitness.knn(TrainingSet.of(X, y), 0)(np.tile(masks, 2))


def test_naive_bayes_never_predicts_a_class_that_it_has_not_seen():
    y = np.repeat([0, 1, 2], [1, 10, 10])
    X = y[:, None] * 10 + np.random.default_rng(0).normal(size=(21, 2))
    assert fitness.naive_bayes(TrainingSet.of(X, y), 0)(np.ones((1, 2), bool)) == pytest.approx(1 / 3)


def test_neighbours_of_the_same_patient_do_not_vote():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 6)
    X, y, mask = rng.normal(size=(60, 5))[groups], groups % 2, np.ones((1, 5), bool)
    assert fitness.knn(TrainingSet.of(X, y), 0)(mask) < 0.05
    assert fitness.knn(TrainingSet.of(X, y, groups), 0)(mask) > 0.3


def test_tall_tables_are_subsampled_for_neighbours():
    X, y, masks = table(rows=4000, columns=6, classes=2)
    score = fitness.knn(TrainingSet.of(X, y), 0)
    assert len(score.labels) == pytest.approx(fitness.MAX_NEIGHBOR_ROWS, abs=2)
    assert score(masks)[-1] < 0.45


def test_scatter_ratio_is_the_ratio_of_traces():
    X, y, masks = table()
    expected = []
    for mask in masks:
        Z = scale(X)[:, mask]
        means = np.array([Z[y == label].mean(axis=0) for label in range(3)])[y]
        expected.append(-np.trace(means.T @ means) / np.trace((Z - means).T @ (Z - means)))
    assert fitness.scatter_ratio(TrainingSet.of(X, y), 0)(masks) == pytest.approx(expected)


def test_an_estimator_is_cross_validated_with_its_scoring():
    X, y, masks = table(classes=2)
    folds, model = np.arange(36) % 3, LogisticRegression()
    expected = cross_val_score(model, scale(X)[:, masks[1]], y, cv=PredefinedSplit(folds), scoring="roc_auc")
    score = fitness.fitness_maker(model, {"folds": folds, "scoring": "roc_auc"})(TrainingSet.of(X, y), 0)
    assert 1 - score(masks[1:2]) == pytest.approx(expected.mean())


@pytest.mark.parametrize("folds", [1, 2.5, np.zeros(36, int), np.arange(5), np.full(36, -1)])
def test_unusable_folds_are_refused(folds):
    X, y, _ = table()
    with pytest.raises(UserError, match="folds"):
        fitness.knn(TrainingSet.of(X, y), 0, folds=folds)
