from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine, make_classification, make_regression
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, scale
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

from raymeta import Categorical, Integer, MetaSearchCV, NetworkClassifier, Real, UserError
from raymeta.engine.journal import Journal
from raymeta.engine.runner import run_plan
from raymeta.estimators import objective
from raymeta.estimators.candidates import gpus_for, is_foreign
from raymeta.estimators.network_classifier import default_space
from raymeta.estimators.trials import best_trials
from raymeta.networks.folds import Fold
from raymeta.seeds import derive_seed
from raymeta.spaces import SettingsSpace

X, y = load_wine(return_X_y=True)
X = scale(X)
CV = StratifiedKFold(3, shuffle=True, random_state=0)
FOLDS = [Fold(X[train], y[train], X[valid], y[valid]) for train, valid in CV.split(X, y)]
C = {"C": Real(1e-3, 10, log=True)}


def small_search(estimator, space=None, **options):
    return MetaSearchCV(estimator, space, **{"evaluations": 6, "cv": CV, "random_state": 0} | options)


@parametrize_with_checks(
    [
        MetaSearchCV(NetworkClassifier(epochs=15), {"width": [16, 32]}, evaluations=2, cv=2),
        MetaSearchCV(LogisticRegression(), {"C": [1.0, 2.0]}, evaluations=2, cv=2),
    ]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_column_names_are_kept_and_checked():
    check_dataframe_column_names_consistency(
        "MetaSearchCV", small_search(LogisticRegression(), C, evaluations=1)
    )


@pytest.mark.parametrize("scoring", [None, "balanced_accuracy"])
def test_scores_equal_cross_val_score(scoring):
    search = small_search(LogisticRegression(), C, scoring=scoring).fit(X, y)
    results = pd.DataFrame(search.cv_results_)
    for _, row in results.iterrows():
        expected = cross_val_score(
            LogisticRegression(**row.params), X, y, cv=CV, scoring=scoring or "neg_log_loss"
        )
        np.testing.assert_allclose(row.filter(like="split").astype(float), expected)
    best = results.loc[search.best_index_]
    assert (best.rank_test_score, best.mean_test_score) == (1, search.best_score_)
    assert search.best_estimator_.C == best.param_C == search.best_params_["C"]


def test_balanced_loss_counts_classes_equally_for_networks_and_others():
    labels = np.concatenate([fold.y_valid for fold in FOLDS])
    for estimator, space in ((NetworkClassifier(), {"width": [8]}), (LogisticRegression(), C)):
        search = small_search(estimator, space, scoring="balanced_log_loss")
        (best,) = best_trials(run_plan(search.plan_trials(FOLDS)), 1)
        parts = np.split(best.probabilities, np.cumsum([len(fold.y_valid) for fold in FOLDS])[:-1])
        weights = 1 / np.bincount(labels)
        expected = [
            log_loss(f.y_valid, p, sample_weight=weights[f.y_valid])
            for f, p in zip(FOLDS, parts, strict=True)
        ]
        np.testing.assert_allclose(best.fold_losses, expected, rtol=1e-4)


def test_a_network_search_finds_the_depth_that_the_data_needs_and_refits_an_ensemble():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(400, 2))
    signs = (points.prod(axis=1) > 0).astype(int)
    search = small_search(NetworkClassifier(epochs=40), evaluations=16, ensemble=3).fit(
        points[:300], signs[:300]
    )
    kept = best_trials(search.trials_, 3)
    assert search.best_params_["depth"] > 0 and search.score(points[300:], signs[300:]) > 0.9
    assert [member.epochs_ for member in search.estimators_] == [t.curves[1].argmin() + 1 for t in kept]
    assert {trial for trial in search.trials_ if trial.probabilities is not None} == set(kept)
    assert any(search.cv_results_["dropped"]) and not any(trial.state == "pruned" for trial in kept)
    expected = np.mean([member.predict_proba(points) for member in search.estimators_], axis=0)
    np.testing.assert_allclose(search.predict_proba(points), expected)


def test_a_scorer_sees_the_stacked_models_of_unequal_folds():
    folds = [FOLDS[0], FOLDS[1]._replace(X_train=FOLDS[1].X_train[:, :4], X_valid=FOLDS[1].X_valid[:, :4])]
    by_loss, by_scorer = (
        run_plan(small_search(NetworkClassifier(), {"width": [8]}, scoring=each).plan_trials(folds))[0]
        for each in (None, "neg_log_loss")
    )
    np.testing.assert_allclose(by_scorer.fold_losses, by_loss.fold_losses, rtol=1e-4)


@pytest.mark.parametrize("optimizer", ["auto", "random"])
def test_a_finite_space_ends_with_each_candidate_trained_once(monkeypatch, optimizer):
    calls, train_folds = [], objective.train_folds
    monkeypatch.setattr(objective, "train_folds", lambda *a, **k: calls.append(1) or train_folds(*a, **k))
    space = {"depth": [0, 1], "width": [4, 8, 16]}
    search = small_search(
        NetworkClassifier(epochs=2), space, evaluations=60, optimizer=optimizer, finalists=0
    )
    search.fit(X, y)
    assert len(calls) == len(search.trials_) == len(set(map(str, search.cv_results_["params"]))) == 6


@pytest.mark.parametrize("piped", [False, True])
def test_finalists_are_ranked_by_their_reruns(piped):
    network = NetworkClassifier(epochs=30)
    search = small_search(make_pipeline(StandardScaler(), network) if piped else network, evaluations=32)
    results = pd.DataFrame(search.fit(X, y).cv_results_)
    finalists = results.dropna(subset="final_test_score")
    assert set(finalists.index) == set(results.nlargest(8, "mean_test_score").index)
    assert finalists.sort_values("final_test_score").rank_test_score.tolist() == [8, 7, 6, 5, 4, 3, 2, 1]
    best = search.trials_[search.best_index_]
    assert results.rank_test_score[search.best_index_] == 1 and search.best_score_ == -best.loss
    assert [trial for trial in search.trials_ if trial.probabilities is not None] == [best]

    settings = {name.split("__")[-1]: value for name, value in best.refit_settings.items()}
    settings["epochs"] = best.curves[1].argmin() + 1
    seeds = [derive_seed(0, "finals", number) for number in range(2)]
    reruns = [NetworkClassifier(**settings | {"random_state": seed}).train_folds(FOLDS) for seed in seeds]
    curve = np.mean([each.curves[1] for each in reruns], axis=0)
    assert best.final_loss == pytest.approx(curve.min(), rel=1e-3)
    assert (search.best_estimator_[-1] if piped else search.best_estimator_).epochs_ == curve.argmin() + 1


@pytest.mark.parametrize("rerun_fails", [False, True])
def test_a_lucky_candidate_does_not_win_the_finals(monkeypatch, rerun_fails):
    train_folds = objective.train_folds

    def with_luck(network, *arguments, **options):
        trained, rerun = train_folds(network, *arguments, **options), network.patience is None
        if network.learning_rate == 1e-6 and rerun and rerun_fails:
            raise FloatingPointError
        return replace(trained, fold_losses=np.zeros(3)) if network.learning_rate == 1e-6 else trained

    monkeypatch.setattr(objective, "train_folds", with_luck)
    search = small_search(
        NetworkClassifier(), {"learning_rate": [1e-6, 0.01]}, evaluations=8, optimizer="random"
    )
    assert search.fit(X, y).best_params_ == {"learning_rate": 0.01}
    assert search.set_params(finalists=0).fit(X, y).best_params_ == {"learning_rate": 1e-6}


@pytest.mark.parametrize(
    "options", [{"ensemble": 2}, {"scoring": "accuracy"}, {"evaluations": 7}, {"rows": 2000}]
)
def test_there_are_no_finals_where_they_would_not_pay(options):
    rows = np.resize(np.arange(len(y)), options.pop("rows", len(y)))
    search = small_search(NetworkClassifier(epochs=2), **{"evaluations": 12} | options).fit(X[rows], y[rows])
    assert np.isnan(search.cv_results_["final_test_score"]).all()
    assert search.best_score_ == search.cv_results_["mean_test_score"].max()


class CountingScaler(StandardScaler):
    fits = 0

    def fit(self, X, y=None):
        CountingScaler.fits += 1
        return super().fit(X, y)


@pytest.mark.parametrize(
    ("space", "fits"),
    [
        ({"model__C": Real(0.1, 10)}, 3),
        ({"model": [LogisticRegression(), LogisticRegression(C=0.01)]}, 3),
        ({"pca__n_components": [2, 3]}, 3),
        ({"scale__with_std": [True, False], "model__C": Real(0.1, 10)}, 18),
    ],
)
def test_steps_ahead_of_the_searched_ones_are_fitted_once_a_fold(space, fits, monkeypatch):
    steps = [
        ("scale", CountingScaler(copy=False)),
        ("pca", PCA(4, copy=False)),
        ("model", LogisticRegression()),
    ]
    monkeypatch.setattr(CountingScaler, "fits", 0)
    search = small_search(Pipeline(steps), space, scoring="neg_log_loss", refit=False).fit(3 * X + 1, y)
    assert CountingScaler.fits == fits
    for trial in search.trials_:
        model = clone(Pipeline(steps)).set_params(**trial.settings)
        expected = cross_val_score(model, 3 * X + 1, y, cv=CV, scoring="neg_log_loss")
        np.testing.assert_allclose(-trial.fold_losses, expected)


@pytest.mark.parametrize("space", [{"width": [4, 8]}, {"standardize": [True, False]}])
def test_a_trial_is_what_its_settings_give_alone(space):
    folds = [fold._replace(X_train=3 * fold.X_train, X_valid=3 * fold.X_valid) for fold in FOLDS]
    for trial in run_plan(
        small_search(NetworkClassifier(epochs=3), space, optimizer="random").plan_trials(folds)
    ):
        alone = NetworkClassifier(**trial.refit_settings).train_folds(folds)
        np.testing.assert_array_equal(trial.fold_losses, alone.fold_losses)


def test_a_cheap_search_is_one_task_and_splitting_it_changes_nothing(monkeypatch):
    def run():
        search = small_search(NetworkClassifier(), default_space(*X.shape), evaluations=25, optimizer="de")
        steps = []
        trials = run_plan(search.plan_trials(FOLDS), watcher=lambda computed, _: steps.append(computed))
        return [(trial.loss, trial.refit_settings) for trial in trials], steps

    whole, steps = run()
    assert steps == [25]
    monkeypatch.setattr("raymeta.search.evaluator.TASK_COST", 1)
    split, steps = run()
    assert split == whole and max(steps) == 1 and sum(steps) == len({repr(each) for each in whole})


def test_failures_count_as_worst_and_all_failing_stops_with_the_first_error():
    network = NetworkClassifier(depth=2, solver="sgd", epochs=5)
    with pytest.warns(FitFailedWarning, match="diverged"):
        search = small_search(network, {"learning_rate": [0.1, 1e9]}, optimizer="random", evaluations=12).fit(
            X, y
        )
    assert search.best_params_ == {"learning_rate": 0.1}
    assert all(
        (t.loss == np.inf) == (t.error is not None) == (t.settings != search.best_params_)
        for t in search.trials_
    )
    with pytest.raises(UserError, match=r"6 of 6 candidates failed.*'C' parameter"):
        small_search(LogisticRegression(), {"C": Real(-2, -1)}).fit(X, y)


@pytest.mark.parametrize("steps", [{}, {"randomforestclassifier": [RandomForestClassifier(2)]}])
def test_the_seed_reaches_unseeded_estimators_inside_pipelines(steps):
    forest = make_sampling_pipeline(RandomOverSampler(), RandomForestClassifier(3))
    search = small_search(forest, {"randomforestclassifier__max_depth": Integer(1, 4)} | steps, evaluations=2)
    first, second = (clone(search).fit(X, y) for _ in range(2))
    assert first.best_score_ == second.best_score_
    np.testing.assert_array_equal(first.predict_proba(X), second.predict_proba(X))
    assert forest[-1].random_state is None


def test_a_pipeline_over_a_frame_with_text_is_stacked_and_gets_the_default_space():
    frame = pd.DataFrame({"colour": np.array(["red", "rosé", "white"])[y], "noise": np.arange(len(y)) % 7})
    encode = make_column_transformer(
        (OneHotEncoder(), ["colour"]), remainder="passthrough", sparse_threshold=1
    )
    search = small_search(make_pipeline(encode, NetworkClassifier(epochs=20))).fit(frame, y)
    assert search.score(frame, y) == 1 and search.trials_[0].curves is not None
    assert search.best_estimator_[-1].learning_rate == search.best_params_["networkclassifier__learning_rate"]
    assert search.feature_names_in_.tolist() == ["colour", "noise"]


def test_margins_distributions_and_arrays_inside_a_pipeline():
    space = {"C": stats.loguniform(0.1, 10), "degree": stats.randint(1, 4), "coef0": np.linspace(0, 1, 3)}
    pipeline = make_pipeline(StandardScaler(), small_search(SVC(kernel="poly"), space, ensemble=2)).fit(X, y)
    results = pipeline[-1].cv_results_
    assert pipeline.score(X, y) > 0.95 and not hasattr(pipeline[-1], "predict_proba")
    assert all(type(degree) is int and 1 <= degree <= 3 for degree in results["param_degree"].tolist())
    assert all(0.1 <= c <= 10 for c in results["param_C"]) and set(results["param_coef0"]) <= {0, 0.5, 1}


def test_a_regressor_is_searched_on_its_own_score():
    data = make_regression(80, 4, noise=1, random_state=0)
    search = small_search(Ridge(), {"alpha": [1e-3, 1e4]}, cv=4, optimizer="random", evaluations=10).fit(
        *data
    )
    assert search.best_params_ == {"alpha": 1e-3} and search.score(*data) > 0.99


class GroupChecker(ClassifierMixin, BaseEstimator):
    """Its one feature is the group. It scores 1 if it was told the groups and has not seen these."""

    def __init__(self, unused=0):
        self.unused = unused

    def fit(self, X, y, groups=None):
        self.seen_ = set(X[:, 0]) if np.array_equal(groups, X[:, 0]) else None
        return self

    def score(self, X, y):
        return float(self.seen_ is not None and not self.seen_ & set(X[:, 0]))


def test_groups_split_the_folds_and_reach_the_estimator():
    groups = np.arange(len(y)) // 3
    search = small_search(make_pipeline("passthrough", GroupChecker()), {"groupchecker__unused": [0]}, cv=4)
    assert search.fit(groups[:, None], y, groups).best_score_ == 1
    assert search.best_estimator_[-1].seen_ == set(groups)


def test_a_journal_replays_the_search_without_training(tmp_path, monkeypatch):
    def run():
        with closing(Journal(tmp_path / "journal")) as journal:
            return run_plan(search.plan_trials(FOLDS), journal=journal)

    search = small_search(NetworkClassifier(epochs=8), default_space(*X.shape), ensemble=2)
    first = run()
    monkeypatch.setattr(objective, "train_folds", None)
    assert [(t.loss, t.refit_settings) for t in run()] == [(t.loss, t.refit_settings) for t in first]


@given(st.integers(4, 10**6), st.integers(1, 10**5), st.integers(0, 99))
def test_every_corner_of_the_default_space_is_a_valid_network(rows, columns, seed):
    space = SettingsSpace(default_space(rows, columns), seed=seed)
    for settings in space.decode(space.bounds.T):
        assert NetworkClassifier(epochs=1, **settings).train_folds(FOLDS[:1]).loss < 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"space": {"c": [1]}}, "Did you mean 'C'"),
        ({"space": None}, "space must map"),
        ({"space": {"C": (0.1, 1)}}, "Give a Real"),
        ({"optimizer": "none"}, "no optimizer"),
        ({"ensemble": 0}, "ensemble must be"),
        ({"evaluations": 0}, "evaluations"),
        ({"cv": 500}, "n_samples=178"),
        ({"scoring": ["f1", "accuracy"]}, "refit must name"),
        ({"n_iter": 3}, "evaluations and n_iter"),
        ({"n_jobs": 0}, "n_jobs must"),
        ({"error_score": "skip"}, "error_score must"),
        ({"refit": lambda results: 6}, "index from 0 to 5"),
        ({"refit": lambda results: 0, "ensemble": 2}, "chooses one"),
        ({"cv": iter([])}, "no splits"),
        ({"scoring": "acuracy"}, "Did you mean 'accuracy'"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(UserError, match=message):
        small_search(LogisticRegression(), **{"space": C} | options).fit(X, y)


@pytest.mark.ray
def test_ray_gives_what_this_process_gives(monkeypatch):
    from tests.engine.any_ray import running_ray

    monkeypatch.setattr("raymeta.search.evaluator.TASK_COST", 300_000)
    data = make_classification(500, 8, random_state=0)
    estimators = [
        small_search(NetworkClassifier(epochs=10), evaluations=12, ensemble=2),
        NetworkClassifier((4,), optimizer="gwo", evaluations=120, epochs=2, random_state=0),
    ]
    assert estimators[1].fit(*data)._weight_searches(*data, 0)[0].pays_to_spread
    with running_ray():
        for each in estimators:
            here, there = (
                clone(each).set_params(workers=n).fit(*data).predict_proba(data[0]) for n in (1, 2)
            )
            np.testing.assert_array_equal(here, there)


@pytest.mark.parametrize(("epochs", "expected"), [(2, "cma-es"), (400, "gp")])
def test_auto_spares_a_small_network_the_cost_of_a_model(epochs, expected):
    network, space = NetworkClassifier(epochs=epochs, patience=None), {"learning_rate": Real(0.001, 0.01)}
    auto, named = (small_search(network, space, optimizer=name, finalists=0) for name in ("auto", expected))
    assert auto.fit(X, y).cv_results_["params"] == named.fit(X, y).cv_results_["params"]


def test_only_code_from_elsewhere_is_kept_out_of_the_calling_process():
    pipeline = make_pipeline(StandardScaler(), SVC())
    assert not is_foreign([pipeline, [{"svc__C": stats.loguniform(1, 2), "svc": [Ridge()]}], "accuracy"])
    for each in (make_pipeline(GroupChecker()), SVC(kernel=len), {"step": Categorical([GroupChecker()])}):
        assert is_foreign(each)


def test_gpus_are_counted_inside_pipelines_and_searches():
    on_gpu = make_pipeline(StandardScaler(), NetworkClassifier(device="cuda"))
    assert [gpus_for(each) for each in (on_gpu, MetaSearchCV(on_gpu), NetworkClassifier(), SVC())] == [
        0.25,
        0.25,
        0,
        0,
    ]


def test_a_frame_of_mixed_types_tunes_a_network_as_its_numbers_do():
    frame = pd.DataFrame({"amount": X[:, 0], "flag": X[:, 1] > 0, "count": (3 * X[:, 2]).astype(int)})
    mixed, plain = (
        small_search(NetworkClassifier(epochs=5)).fit(each, y) for each in (frame, frame.astype(float))
    )
    assert mixed.best_score_ == pytest.approx(plain.best_score_)
