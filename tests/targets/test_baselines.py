import numpy as np
import pytest
import sklearn
from packaging.version import Version
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

from raymeta import survival_array
from raymeta.targets.base import BaselineData
from raymeta.targets.classes import Classes
from raymeta.targets.numbers import Numbers
from raymeta.targets.survival import Survival


def for_classes(count):
    return Classes(list("abcd"[:count])).baselines()


for_numbers, for_survival = Numbers("y").baselines, Survival("time", []).baselines


def test_the_wide_logistic_baseline_is_scikit_learns():
    rng = np.random.default_rng(0)
    values, labels = rng.normal(size=(60, 300)).astype(np.float32), np.arange(60) % 3
    X = StandardScaler().fit(values[:40]).transform(values)
    training = BaselineData(X[:40], labels[:40], X[40:], np.arange(300), 20, 0)
    (ours,) = for_classes(3)["logistic"].learner(training, [10])
    theirs = LogisticRegression(C=0.1, class_weight="balanced").fit(X[:40], labels[:40])
    np.testing.assert_allclose(ours, theirs.predict_proba(X[40:]), atol=0.01)


@pytest.mark.skipif(Version(sklearn.__version__) < Version("1.9"), reason="older forests draw rows evenly")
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


@pytest.mark.parametrize("name", ["lasso", "lasso-cox"])
def test_a_lasso_keeps_to_the_size(name):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 30)).astype(np.float32)
    signal = 2 * (X[:, 0] - X[:, 1] + X[:, 2])
    numbers = 50 + 10 * (signal + rng.normal(size=150))
    survival = survival_array(rng.random(150) < 0.7, np.floor(rng.exponential(20 * np.exp(-signal))))
    unit_rows = np.eye(31, 30, dtype=np.float32)  # the last has only the intercept
    data = BaselineData(
        X - X.mean(axis=0), numbers if name == "lasso" else survival, unit_rows, np.arange(30), 3, 0
    )
    lasso = (for_numbers() | for_survival())[name]
    path = np.array(list(lasso.learner(data, lasso.candidates)))
    assert len(path) == len(lasso.candidates)
    assert np.sign(path[-1, :30, 0] - path[-1, 30, 0]).tolist() == [1, -1, 1] + [0] * 27


@pytest.mark.parametrize("name", ["filter-logistic", "lasso"])
def test_a_narrowed_baseline_for_classes_ignores_the_other_features(name):
    y = np.arange(90) % 2 * 2  # class 1 is absent
    X = np.random.default_rng(0).normal(size=(90, 20)).astype(np.float32)
    X[:, [4, 9]] += y[:, None]
    X -= X.mean(axis=0)
    unit_rows = np.eye(21, 20, dtype=np.float32)
    (raw,) = for_classes(3)[name].learner(BaselineData(X, y, unit_rows, np.arange(20), 2, 0), [1.0])
    assert np.flatnonzero(np.abs(raw[:20, 2] - raw[20, 2]) > 1e-6).tolist() == [4, 9]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", ["random-forest", "gradient-boosting"])
def test_the_trees_of_a_short_table_score_as_scikit_learns_do(name, classes):
    rng = np.random.default_rng(classes)
    y = np.arange(2150) % classes
    X = rng.normal(size=(2150, 40)).astype(np.float32)
    X[:, :6] += np.eye(3)[y].repeat(2, axis=1)
    training = BaselineData(X[:150], y[:150], X[150:], np.arange(40), 20, 0)
    baseline = for_classes(classes)[name]
    pieces = [next(baseline.learner(training._replace(seed=seed), [1.0])) for seed in range(baseline.pieces)]
    ours = np.mean(pieces, axis=0)
    peer = RandomForestClassifier(200, random_state=0)
    if name == "gradient-boosting":
        peer = HistGradientBoostingClassifier(
            learning_rate=0.2, max_iter=30, max_leaf_nodes=6, min_samples_leaf=15
        )
    theirs = peer.fit(X[:150], y[:150]).predict_proba(X[150:])
    assert roc_auc_score(y[150:] == 1, ours[:, 1]) > roc_auc_score(y[150:] == 1, theirs[:, 1]) - 0.02


@pytest.mark.parametrize("name", ["lasso", "lasso-cox", "lasso-logistic"])
def test_a_lasso_spares_the_covariates_and_so_takes_no_proxy(name):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 30)).astype(np.float32)
    X[:, 1:10] = 0.9 * X[:, :1] + 0.4 * X[:, 1:10]
    risk = 2 * X[:, 0] + 0.8 * X[:, 20]
    baselines, y = {
        "lasso": (for_numbers(), risk + rng.normal(size=400)),
        "lasso-cox": (for_survival(), survival_array(np.ones(400), rng.exponential(np.exp(-risk)))),
        "lasso-logistic": (for_classes(2), (risk + rng.logistic(size=400) > 0).astype(int)),
    }[name]
    lasso = baselines[name.removesuffix("-logistic")]
    data = BaselineData(X - X.mean(axis=0), y, np.eye(31, 30, dtype=np.float32), np.arange(30), 2, 0, [0])
    *_, raw = lasso.learner(data, lasso.candidates)
    assert np.flatnonzero(np.abs(raw[:30, -1] - raw[30, -1]) > 1e-6).tolist() == [0, 20]
