"""MetaSearchCV beside RandomizedSearchCV, on spaces that both exhaust."""

import inspect
import time

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from scipy.stats import rv_discrete
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.metrics import get_scorer, log_loss, make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, RandomizedSearchCV, cross_validate
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KernelDensity, KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from raymeta import MetaSearchCV, NetworkClassifier, UserError

pytestmark = pytest.mark.filterwarnings("ignore:The total space of parameters")

X, y = load_iris(return_X_y=True)
X = scale(X)
CV = KFold(3, shuffle=True, random_state=0)
WEIGHTS, GROUPS = np.random.default_rng(0).exponential(size=len(y)) ** 2, np.arange(len(y)) % 15
C, ALPHA, ACCURACY = {"C": [0.02, 1.0]}, {"alpha": [1.0, 300.0]}, {"scoring": "accuracy"}
TEXTS = [f"kind{label} word{row % 7}" if row % 3 else "word" for row, label in enumerate(y)]


def two_scores(model, X, y):
    return {"right": model.score(X, y), "size": -len(model.support_)}


def assert_same(estimator, space, options, data, params):
    options = {"param_distributions": space, "n_iter": 9, "cv": CV, "return_train_score": True} | options
    ours, theirs = (
        kind(estimator, random_state=0, **options).fit(*data, **params)
        for kind in (MetaSearchCV, RandomizedSearchCV)
    )
    keys = [[repr(sorted(each.items())) for each in s.cv_results_["params"]] for s in (ours, theirs)]
    assert sorted(keys[0]) == sorted(keys[1])
    order = [keys[0].index(key) for key in keys[1]]
    for name, expected in theirs.cv_results_.items():
        if name.startswith("param_"):
            assert ours.cv_results_[name][order].tolist() == expected.tolist()
        elif name.endswith("_time"):
            assert (ours.cv_results_[name] >= 0).all()
        elif name != "params":
            np.testing.assert_allclose(ours.cv_results_[name][order], expected, atol=1e-9, err_msg=name)
    assert len(pd.DataFrame(ours.cv_results_)) == len(order)
    attributes = {name for name in dir(theirs) if not name.startswith("_") and hasattr(theirs, name)}
    assert {name for name in attributes if not hasattr(ours, name)} <= {"set_callbacks", "score"}
    if theirs.refit:
        assert (ours.best_params_, ours.multimetric_) == (theirs.best_params_, theirs.multimetric_)
        for method in {"predict", "transform", "score_samples", "decision_function"} & attributes:
            np.testing.assert_allclose(*(getattr(each, method)(data[0]) for each in (ours, theirs)))
        if not callable(theirs.refit):
            assert ours.score(*data) == pytest.approx(theirs.score(*data))
            assert ours.best_score_ == pytest.approx(theirs.best_score_)


SEVERAL = ["accuracy", "f1_macro"]
SCALED = make_pipeline(StandardScaler(), SVC())
CASES = {
    "sample_weight": (SVC(), C, ACCURACY, (X, y), {"sample_weight": WEIGHTS}),
    "a step's weights": (SCALED, {"svc__C": C["C"]}, ACCURACY, (X, y), {"svc__sample_weight": list(WEIGHTS)}),
    "a flag": (
        DecisionTreeClassifier(random_state=0),
        {"max_depth": (1, 2)},
        ACCURACY,
        (X, y),
        {"check_input": True},
    ),
    "metrics": (SVC(), C, {"scoring": SEVERAL, "refit": "f1_macro"}, (X, y), {"sample_weight": WEIGHTS}),
    "metrics, no refit": (
        SVC(),
        C,
        {"scoring": {"a": "accuracy", "b": get_scorer("f1_macro")}, "refit": False},
        (X, y),
        {},
    ),
    "metrics of a callable": (SVC(), C, {"scoring": two_scores, "refit": "size"}, (X, y), {}),
    "callable refit": (SVC(), C, {"scoring": SEVERAL, "refit": lambda r: r["param_C"].argmin()}, (X, y), {}),
    "spaces": (SVC(), [{"C": [0.02, 0.05]}, {"kernel": ("poly",), "degree": [2]}, {}], ACCURACY, (X, y), {}),
    "steps": (
        Pipeline([("scale", StandardScaler()), ("model", SVC())]),
        [{"model": [Ridge()], "model__alpha": [50.0]}, {"scale": ["passthrough"], "model__C": [0.02]}],
        {"scoring": "neg_mean_absolute_error"},
        (X, y),
        {},
    ),
    "2-D y": (Ridge(), ALPHA, {}, (X, pd.DataFrame({"a": y, "b": y**2})), {}),
    "several labels": (
        KNeighborsClassifier(),
        {"n_neighbors": [3, 80]},
        {},
        (X, np.eye(3, dtype=int)[y]),
        {},
    ),
    "no y": (KernelDensity(), {"bandwidth": [0.4, 2]}, {}, (X,), {}),
    "a transformer": (PCA(), {"n_components": range(1, 3)}, {}, (X,), {}),
    "precomputed": (SVC(kernel="precomputed"), C, ACCURACY, (X @ X.T, y), {}),
    "precomputed by the space": (SVC(), C | {"kernel": ["precomputed"]}, ACCURACY, (X @ X.T, y), {}),
    "sparse": (Ridge(), ALPHA, {}, (sparse.coo_matrix(X), y), {}),
    "texts": (
        make_pipeline(CountVectorizer(), MultinomialNB()),
        {"countvectorizer__max_features": [1, 20]},
        ACCURACY,
        (TEXTS, y),
        {},
    ),
    "groups": (
        Ridge(),
        ALPHA,
        {"cv": GroupKFold(3), "pre_dispatch": 2, "n_jobs": 1},
        (X, y),
        {"groups": GROUPS},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_it_gives_what_randomized_search_gives(case):
    if "sample_weight" in CASES[case][-1] and sklearn.__version__.startswith("1.6."):
        pytest.skip("its own searches weigh their scores from 1.7 on")
    assert_same(*CASES[case])


def test_it_takes_every_argument_of_randomized_search():
    assert inspect.signature(RandomizedSearchCV).parameters.keys() <= MetaSearchCV(SVC()).get_params().keys()


def test_metadata_goes_where_it_is_requested():
    with config_context(enable_metadata_routing=True):
        model = make_pipeline(
            StandardScaler().set_fit_request(sample_weight=False),
            Ridge().set_fit_request(sample_weight="for_fit"),
        )
        scorer = get_scorer("r2").set_score_request(sample_weight="for_score")
        space, options = {"ridge__alpha": [1.0, 300.0]}, {"scoring": scorer, "cv": GroupKFold(3)}
        params = {"for_fit": WEIGHTS, "for_score": WEIGHTS[::-1], "groups": GROUPS}
        assert_same(model, space, options, (X, y), params)
        nested = [
            cross_validate(kind(model, space, **options), X, y, cv=CV, scoring=scorer, params=params)
            for kind in (MetaSearchCV, RandomizedSearchCV)
        ]
        np.testing.assert_allclose(nested[0]["test_score"], nested[1]["test_score"])
        with pytest.raises(ValueError, match="not explicitly set as requested"):
            MetaSearchCV(Ridge(), ALPHA).fit(X, y, sample_weight=WEIGHTS)


@pytest.mark.oldest
def test_weights_and_train_scores_apply_to_the_default_loss():
    ours, theirs = (
        MetaSearchCV(LogisticRegression(), C, cv=CV, scoring=each, return_train_score=True, random_state=0)
        .fit(X, y, sample_weight=WEIGHTS)
        .cv_results_
        for each in (None, "neg_log_loss")
    )
    for name in ("split1_test_score", "mean_train_score"):
        np.testing.assert_allclose(ours[name], theirs[name])


def test_a_stack_of_networks_has_train_scores_and_several_metrics():
    metrics = {"score": make_scorer(log_loss, response_method="predict_proba"), "right": "accuracy"}
    by_loss, by_scorers = (
        MetaSearchCV(NetworkClassifier(epochs=5), {"width": [8]}, cv=CV, random_state=0, **options)
        .set_params(return_train_score=True)
        .fit(X, y)
        .cv_results_
        for options in ({}, {"scoring": metrics, "refit": "right"})
    )
    for name in ("split1_test_score", "split2_train_score"):
        np.testing.assert_allclose(-by_loss[name], by_scorers[name], rtol=1e-4)
    assert by_scorers["mean_train_right"] > 0.7


def test_error_score_fills_the_table_or_raises_and_a_failure_never_wins():
    search = MetaSearchCV(LogisticRegression(), {"C": [-1.0, 1.0]}, cv=CV, error_score=0)
    with pytest.warns(FitFailedWarning):
        results = pd.DataFrame(search.fit(X, y).cv_results_).set_index("param_C")
    assert results.loc[-1.0, ["split0_test_score", "mean_test_score", "rank_test_score"]].tolist() == [
        0,
        0,
        2,
    ]
    assert search.best_params_ == {"C": 1.0}
    with pytest.raises(ValueError, match=r"^The 'C' parameter") as raised:
        search.set_params(error_score="raise").fit(X, y)
    assert not isinstance(raised.value, UserError)


def test_verbose_prints_the_improvements_or_every_candidate(capsys):
    for verbose in range(3):
        space = {"alpha": np.geomspace(1, 1e4, 8)}
        search = MetaSearchCV(Ridge(), space, cv=CV, verbose=verbose, random_state=0).fit(X, y)
        records = len(set(np.maximum.accumulate(search.cv_results_["mean_test_score"])))
        assert len(capsys.readouterr().out.splitlines()) == [0, 1 + records, 9][verbose]


def test_a_distribution_that_can_only_be_sampled_is_searched():
    class Even:
        def rvs(self, random_state):
            return 2 * random_state.randint(1, 4)

    search = MetaSearchCV(Ridge(), {"alpha": Even()}, cv=CV, random_state=0).fit(X, y)
    assert sorted(search.cv_results_["param_alpha"]) == [2, 4, 6]


@pytest.mark.parametrize("classes", [3, 4])
@pytest.mark.parametrize("wrap", [make_pipeline, lambda model: GridSearchCV(model, {"tol": [1e-3]}, cv=2)])
def test_margins_by_pair_score_and_vote_as_margins_by_class(classes, wrap):
    labels = np.where(X[:, 1] > 1, classes - 1, y)
    searches = []
    for shape in ("ovo", "ovr"):
        model = wrap(SVC(decision_function_shape=shape))
        space = {next(name for name in model.get_params() if name.endswith("__C")): [1.0, 3.0]}
        searches.append(MetaSearchCV(model, space, cv=CV, ensemble=2, random_state=0).fit(X, labels))
    assert searches[0].best_score_ == searches[1].best_score_ > -0.5
    np.testing.assert_array_equal(searches[0].predict(X), searches[1].predict(X))
    assert searches[0].best_estimator_.decision_function(X).shape[1] == classes * (classes - 1) // 2


class CheckedGroupKFold(GroupKFold):
    """The last column holds the groups."""

    def split(self, X, y=None, groups=None):
        np.testing.assert_array_equal(groups, X[:, -1])
        return super().split(X, y, groups)


INNER = CheckedGroupKFold(2)
NETWORK = NetworkClassifier(epochs=2)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    ("model", "space"),
    [
        (GridSearchCV(SVC(), {"tol": [1e-3]}, cv=INNER), {"estimator__C": [1.0]}),
        (CalibratedClassifierCV(NETWORK, cv=INNER), {"estimator__width": [4]}),
        (make_pipeline("passthrough", RidgeCV([1.0], cv=INNER)), {"ridgecv__fit_intercept": [True]}),
        (make_pipeline(RFECV(Ridge(), step=4, cv=INNER), NETWORK), {"networkclassifier__width": [4]}),
        (MetaSearchCV(Ridge(), ALPHA, cv=INNER), {"estimator__tol": [1e-3]}),
    ],
)
@pytest.mark.oldest
def test_groups_reach_an_inner_splitter(model, space, routing):
    table = np.column_stack([X, GROUPS])
    with config_context(enable_metadata_routing=routing):
        search = MetaSearchCV(model, space, cv=2, error_score="raise", random_state=0).fit(table, y, GROUPS)
        assert np.isfinite(search.best_score_) and len(search.predict(table)) == len(y)


def test_groups_reach_an_inner_search_beside_fit_parameters():
    search = MetaSearchCV(GridSearchCV(Ridge(), ALPHA, cv=INNER), {"estimator__tol": [1e-3]}, scoring="r2")
    assert search.fit(np.column_stack([X, GROUPS]), y, GROUPS, sample_weight=WEIGHTS).best_score_ > 0.8


def test_an_ensemble_of_several_outputs_votes_on_each():
    labels = np.column_stack([y == 1, y > 0])
    search = MetaSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 9, 40]}, ensemble=3).fit(X, labels)
    each = np.array([member.predict(X) for member in search.estimators_])
    np.testing.assert_array_equal(search.predict(X), np.median(each, axis=0))
    assert [chances.shape for chances in search.predict_proba(X)] == [(150, 2)] * 2


@pytest.mark.ray
@pytest.mark.slow
def test_n_jobs_spreads_the_folds_to_the_same_result_and_a_hung_candidate_is_ended():
    from tests.engine.any_ray import running_ray

    class Sleeper(BaseEstimator):
        def __init__(self, seconds=0):
            self.seconds = seconds

        def fit(self, X):
            time.sleep(self.seconds)

        def score(self, X):
            return self.seconds

    with running_ray():
        with config_context(enable_metadata_routing=True), pytest.warns(FitFailedWarning):
            model = SVC().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
            search = MetaSearchCV(model, {"C": [-1.0, 0.1, 1.0]}, return_train_score=True, random_state=0)
            here, there = (
                clone(search).set_params(n_jobs=n).fit(X, y, sample_weight=WEIGHTS) for n in (1, 2)
            )
        for name in ("mean_test_score", "mean_train_score", "error"):
            np.testing.assert_array_equal(here.cv_results_[name], there.cv_results_[name])
        with pytest.raises(ValueError, match="The 'C' parameter"):
            search.set_params(n_jobs=2, error_score="raise").fit(X, y)
        with pytest.warns(FitFailedWarning, match="1 of 2 candidates"):
            search = MetaSearchCV(Sleeper(), {"seconds": [0, 600]}, trial_timeout=3, n_jobs=2).fit(X)
        assert search.best_params_ == {"seconds": 0}


@pytest.mark.parametrize("dtype", [int, "category", str])
@pytest.mark.parametrize("estimator", [LogisticRegression(), NetworkClassifier(epochs=3, random_state=0)])
def test_a_series_keeps_its_index_and_scores_as_its_values_do(estimator, dtype):
    labels = pd.Series(y, index=np.arange(len(y))[::-1] * 3).astype(dtype)
    weights = pd.Series(WEIGHTS, index=labels.index)
    space = C if isinstance(estimator, LogisticRegression) else {"width": [4, 8]}

    def scores(outcome, **options):
        search = MetaSearchCV(estimator, space, random_state=0, return_train_score=True, **options)
        results = search.fit(X, outcome).cv_results_
        return [results[name].tolist() for name in ("mean_test_score", "mean_train_score")]

    assert scores(labels) == scores(y)
    by_index = make_scorer(lambda true, predicted: weights.loc[true.index].mean())
    expected = np.mean([WEIGHTS[valid].mean() for _, valid in CV.split(X)])
    assert scores(labels, scoring=by_index, cv=CV)[0] == pytest.approx([expected] * 2)


def test_a_searched_setting_may_let_the_estimator_read_nan():
    with_gaps = np.where(X > 2, np.nan, X)
    space = {"metric": ["nan_euclidean"], "n_neighbors": [1, 5]}
    assert_same(KNeighborsClassifier(), space, ACCURACY, (with_gaps, y), {})
    with pytest.raises(ValueError, match=r"^Input contains NaN"):
        MetaSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 5]}).fit(with_gaps, y)


@pytest.mark.parametrize(
    ("estimator", "space", "scoring"),
    [
        (LogisticRegression(), C, None),
        (LogisticRegression(class_weight={0: 5}), C, None),
        (SVC(), C, "balanced_log_loss"),
        (Ridge(), ALPHA, "loss"),
        (Ridge(), ALPHA, None),
    ],
)
def test_scorer_is_what_chose(estimator, space, scoring):
    train, valid = next(CV.split(X))
    search = MetaSearchCV(estimator, space, scoring=scoring, cv=[(train, valid)]).fit(X, y)
    model = clone(search.best_estimator_).fit(X[train], y[train])
    # The unit of a squared error is the variance of the training rows, which are here not all the rows.
    tolerance = 0.1 if scoring == "loss" else 1e-9
    assert search.scorer_(model, X[valid], y[valid]) == pytest.approx(search.best_score_, rel=tolerance)


def test_a_distribution_over_listed_values_keeps_its_weights():
    space = {"max_depth": rv_discrete(values=([1, 2, 30], [0.5, 0.5, 0]))}
    search = MetaSearchCV(DecisionTreeClassifier(), space, cv=CV).fit(X, y)
    assert sorted(search.cv_results_["param_max_depth"]) == [1, 2]
