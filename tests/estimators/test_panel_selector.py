import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_resampling_pipeline
from sklearn import config_context
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from raymeta import PanelSelector, UserError
from raymeta.selection import fitness
from raymeta.selection.filters import FILTERS, rank_features
from raymeta.selection.training_set import TrainingSet

PLANTED = [3, 17, 29]


def planted(rows=120, columns=300, shift=1.5, seed=0):
    y = np.arange(rows) % 2
    X = np.random.default_rng(seed).normal(size=(rows, columns))
    X[:, PLANTED] += shift * y[:, None]
    return X, y


def select(X, y, max_features=3, groups=None, sources=None, **settings):
    settings = {"random_state": 0, "evaluations": 300} | settings
    return PanelSelector(max_features, **settings).fit(X, y, groups, sources)


def test_is_a_scikit_learn_estimator():
    check_estimator(PanelSelector(2, evaluations=40), on_skip=None)


@pytest.mark.parametrize("name", ["ridge", "naive-bayes", "knn"])
def test_planted_features_are_found(name):
    assert select(*planted(rows=400), fitness=name).panel_.tolist() == PLANTED


@pytest.mark.parametrize("method", FILTERS)
def test_every_filter_feeds_the_search(method):
    X, y = planted(shift=2)
    assert select(X, y, filter=method, evaluations=900).panel_.tolist() == PLANTED


@pytest.mark.parametrize("optimizer", ["ahala", "bpso", "lgwo", "gmvo", "hgdbo", "random"])
def test_optimizers_find_planted_features_with_no_filter(optimizer):
    X, y = planted(columns=30)
    selector = select(
        X, y, None if optimizer == "bpso" else 8, optimizer=optimizer, filter=None, evaluations=1000
    )
    assert set(PLANTED) <= set(selector.panel_)
    assert selector.history_["evaluations"][-1] == 1000


def test_a_small_panel_is_found_among_many_features_with_no_filter():
    found = [select(*planted(), filter=None, evaluations=6000, random_state=seed) for seed in range(5)]
    assert sum(each.panel_.tolist() == PLANTED for each in found) >= 3  # nine in ten searches succeed


def test_binary_particles_search_small_panels_too():
    X, y = planted()
    X[:, [17, 29]] = X[:, [3]] + 0.01 * X[:, [0, 1]]  # the F-test's panel repeats itself
    X[:, 50] += 1.2 * y
    assert 50 in select(X, y, filter="f-test", optimizer="bpso").panel_


@pytest.mark.parametrize(("rows", "columns"), [(150, 3000), (1200, 200)])
def test_features_that_help_only_together_are_found(rows, columns):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(rows, columns)), np.arange(rows) % 2
    reference = StandardScaler().fit_transform(rng.normal(size=(rows // 2, 2))).ravel()  # alike in each class
    X[:, 70], X[:, 140] = reference, reference + 0.5 * y + 0.15 * rng.normal(size=rows)
    assert 70 not in select(X, y, 5, evaluations=0, filter="f-test").panel_
    assert {70, 140} <= set(select(X, y, 5).panel_)


def test_noise_does_not_pad_a_panel_of_partners():
    X, y = planted(shift=0, columns=1000)
    X[:, 0] = X[:, 1] + 0.15 * X[:, 0] + 0.7 * y
    assert select(X, y, 20, evaluations=3000).panel_.tolist() == [0, 1]


def test_the_search_finds_three_that_help_only_together():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 40))
    y = np.arange(400) % 2
    X[:, 5] = X[:, 15] + X[:, 25] + 1.2 * y + 0.2 * rng.normal(size=400)
    assert select(X, y, evaluations=0).panel_.tolist() != [5, 15, 25]
    assert select(X, y, evaluations=1500).panel_.tolist() == [5, 15, 25]


def test_neighbours_find_an_exclusive_or():
    X = np.random.default_rng(0).normal(size=(150, 12))
    y = X[:, 4] * X[:, 9] > 0
    assert select(X, y, 2, fitness="knn", evaluations=1500).panel_.tolist() == [4, 9]


@given(
    columns=st.integers(1, 12),
    cap=st.none() | st.integers(1, 14),
    kept=st.integers(0, 3),
    name=st.sampled_from(list(fitness.FITNESSES)),
    method=st.sampled_from([None, "preconditioned", "mrmr", "cfs"]),
    seed=st.integers(0, 99),
)
def test_a_panel_is_never_empty_or_over_the_cap(columns, cap, kept, name, method, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 3, (14, columns)) * (rng.random(columns) < 0.7)  # ties and constant columns
    keep = rng.permutation(columns)[: min(kept, cap or kept)]
    settings = {"keep": keep, "fitness": name, "filter": method, "evaluations": 40}
    panel = select(X, np.arange(14) % 3, cap, rng.integers(0, 9, 14), **settings).panel_
    assert 1 <= len(set(panel)) == len(panel) <= (cap or columns)
    assert set(keep) <= set(panel)


def test_constant_data_gives_one_feature():
    assert select(np.ones((10, 4)), np.arange(10) % 2).panel_.tolist() == [0]


def test_the_panel_is_the_best_that_was_scored_and_none_is_scored_twice(monkeypatch):
    scored = []

    def recording(data, seed):
        score = fitness.ridge(data, seed)
        return lambda masks: scored.extend(zip(score(masks), map(tuple, masks), strict=True)) or score(masks)

    monkeypatch.setitem(fitness.FITNESSES, "recording", recording)
    selector = select(*planted(columns=30), 6, fitness="recording", size_penalty=0, prior=0)
    assert min(scored) == (pytest.approx(selector.history_["best"][-1]), tuple(selector.get_support()))
    assert len({mask for _, mask in scored}) == len(scored) < 300
    assert (np.diff(selector.history_["best"]) <= 0).all()


def test_the_smaller_of_two_alike_wins():
    X, y = planted(columns=30, shift=30)  # any one planted feature classifies without error
    selector = select(X[:, [0, 1, *PLANTED]], y, 5, fitness="naive-bayes", size_penalty=0)
    assert len(selector.panel_) == 1
    assert selector.history_["best"][-1] == 0


def test_no_evaluations_give_the_filters_panel_and_a_strong_prior_stays_within_it():
    X, y = planted()
    own = sorted(rank_features(X, y, method="mrmr", count=10))
    assert select(X, y, 10, filter="mrmr", evaluations=0).panel_.tolist() == own
    assert set(select(X, y, 10, filter="mrmr", prior=1e6).panel_) <= set(own)
    assert set(select(X, y, 10, filter="mrmr", pool=4).panel_) <= set(own)


def test_a_mask_over_every_feature_has_the_papers_fitness():
    X, y = planted()
    settings = {"optimizer": "bpso", "fitness": "scatter-ratio", "size_penalty": 0.2, "evaluations": 2000}
    selector = select(X, y, None, filter=None, **settings)
    mask, history = selector.get_support(), selector.history_
    ratio = -fitness.scatter_ratio(TrainingSet.of(X, y), 0)(mask[None])[0]
    assert -history["best"][-1] == pytest.approx(0.8 * ratio - 0.2 * mask.mean())
    assert history["mean_size"][0] == pytest.approx(150, abs=5)
    assert 20 < history["size"][-1] == mask.sum() < history["size"][0]


def test_columns_of_one_source_go_together_and_count_once():
    rng = np.random.default_rng(0)
    level = rng.integers(0, 4, 700)
    X = np.column_stack([rng.normal(size=(700, 6)), np.eye(4)[level]])
    y = (level % 2 + X[:, 2]) > 0.5
    selector = select(X, y, 3, sources=[0, 1, 2, 3, 4, 5, 9, 9, 9, 9], keep=[0])
    assert selector.panel_.tolist() == [0, 2, 9]
    assert selector.get_support(indices=True).tolist() == [0, 2, 6, 7, 8, 9]


def test_the_seed_fixes_the_panel_and_units_do_not_matter():
    X, y = planted(shift=0)
    state = np.random.get_bit_generator().state["state"]["key"].copy()
    units = 10 ** np.random.default_rng(0).uniform(-50, 50, 300)
    first, scaled, other = select(X, y, 20), select((X + 50) * units, y, 20), select(X, y, 20, random_state=1)
    select(X, y, random_state=None)
    assert np.array_equal(first.panel_, scaled.panel_)
    assert not np.array_equal(first.history_["mean_size"], other.history_["mean_size"])
    assert np.array_equal(state, np.random.get_bit_generator().state["state"]["key"])


def test_names_and_groups_pass_through_pipelines():
    X, y = planted(columns=30)
    frame, labels = pd.DataFrame(X).add_prefix("gene"), np.array(["no", "yes"])[y]
    selector = PanelSelector(4, keep=["gene0"], random_state=0)
    pipeline = make_resampling_pipeline(SMOTE(random_state=0), selector, LogisticRegression())
    assert pipeline.fit(frame, labels).score(frame, labels) > 0.85
    assert list(selector.set_output(transform="pandas").transform(frame)) == [
        f"gene{j}" for j in (0, *PLANTED)
    ]
    with config_context(enable_metadata_routing=True), pytest.raises(UserError, match="one group"):
        pipeline = make_pipeline(selector.set_fit_request(groups=True), LogisticRegression())
        pipeline.fit(frame, labels, groups=np.zeros(len(y)))


def test_shuffled_labels_score_at_chance_and_wdbc_keeps_its_accuracy():
    model = make_pipeline(
        PanelSelector(random_state=0), StandardScaler(), LogisticRegression(class_weight="balanced")
    )
    settings = {"cv": StratifiedKFold(5, shuffle=True, random_state=0), "scoring": "balanced_accuracy"}
    assert cross_val_score(model, *planted(shift=0, columns=2000), **settings).mean() < 0.62
    assert cross_val_score(model, *load_breast_cancer(return_X_y=True), **settings).mean() > 0.96


class FailsOnOneColumn(DecisionTreeClassifier):
    def fit(self, X, y):
        if X.shape[1] == 1:
            raise ArithmeticError("too narrow")
        return super().fit(X, y)


def test_panels_that_an_estimator_fails_on_lose_and_are_reported():
    X, y = planted(columns=30)
    settings = {"fitness": FailsOnOneColumn(), "evaluations": 20, "fitness_params": {"folds": 2}}
    with pytest.warns(UserWarning, match="too narrow"):
        assert len(select(X, y, 2, **settings).panel_) == 2
    with pytest.raises(UserError, match="too narrow"):
        select(X, y, 1, **settings)


@pytest.mark.ray
def test_workers_do_not_change_the_panel():
    X, y = planted(columns=30, shift=0.5)
    settings = {"fitness": DecisionTreeClassifier(max_features=1), "evaluations": 40}
    here, on_ray = (select(X, y, 5, workers=workers, **settings) for workers in (1, 2))
    assert np.array_equal(here.panel_, on_ray.panel_)
    assert np.array_equal(here.history_["best"], on_ray.history_["best"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_features": 0}, "max_features must be"),
        ({"evaluations": 1.5}, "whole number"),
        ({"size_penalty": 2}, "from 0 to 1"),
        ({"optimizer": "gaa"}, "no optimizer"),
        ({"fitness": "rigde"}, "Did you mean 'ridge'"),
        ({"fitness": LogisticRegression}, "an instance"),
        ({"fitness_params": {"neighbors": 3}}, "no ridge parameter"),
        ({"fitness_params": {"penalty": -1}}, "penalty must be"),
        ({"filter": None, "evaluations": 0}, "need a filter"),
        ({"keep": [300]}, "Cannot keep 300"),
        ({"keep": ["age"]}, "Cannot keep 'age'"),
        ({"keep": range(4)}, "4 features are kept"),
        ({"groups": [1, 2]}, "for each of the 120 rows"),
        ({"sources": [1, 2]}, "for each of the 300 columns"),
        ({"workers": 0}, "workers must be"),
    ],
)
def test_wrong_settings_name_their_cause(settings, message):
    with pytest.raises(UserError, match=message):
        select(*planted(), **settings)


def test_labels_must_be_classes():
    X, y = planted()
    with pytest.raises(UserError, match="one class"):
        select(X, 0 * y)
    with pytest.raises(UserError, match="continuous"):
        select(X, X[:, 0], task="classification")
