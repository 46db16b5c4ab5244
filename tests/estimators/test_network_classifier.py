import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from safetensors.numpy import load, save
from sklearn.datasets import load_breast_cancer, make_circles, make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, recall_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

from raymeta import NetworkClassifier, UserError
from raymeta.estimators import network_training, weight_search
from raymeta.networks.folds import Fold, Rows, Scaling
from raymeta.networks.heads import ClassHead


@pytest.fixture(scope="module")
def wdbc():
    return train_test_split(*load_breast_cancer(return_X_y=True), test_size=0.3, random_state=1)


@parametrize_with_checks(
    [NetworkClassifier(), NetworkClassifier((), optimizer="de", evaluations=600, epochs=0)]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_column_names_are_kept_and_checked():
    check_dataframe_column_names_consistency("NetworkClassifier", NetworkClassifier(epochs=2))


def test_without_a_hidden_layer_it_is_logistic_regression():
    X, y = make_classification(300, 6, n_redundant=0, flip_y=0.2, random_state=0)
    settings = {"solver": "sgd", "learning_rate": 0.3, "batch_size": 300, "epochs": 300, "patience": None}
    model = NetworkClassifier(depth=0, weight_decay=0, **settings).fit(X, y)
    expected = LogisticRegression(C=np.inf, tol=1e-8).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-4)


@pytest.mark.parametrize("activation", ["relu", "tanh", "sigmoid"])
def test_hidden_layers_learn_a_ring(activation):
    X, y = make_circles(400, noise=0.08, factor=0.4, random_state=0)
    model = NetworkClassifier(activation=activation, learning_rate=0.05, patience=25, random_state=0)
    assert model.fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.95


def test_defaults_score_well_on_raw_features(wdbc):
    X, X_test, y, y_test = wdbc
    model = NetworkClassifier(random_state=0).fit(X, y)
    assert model.score(X_test, y_test) > 0.95
    assert model.epochs_ == len(model.loss_curve_) == np.argmin(model.validation_curve_) + 1


def test_the_ahala_network_halves_its_layers(wdbc):
    model = NetworkClassifier(depth=4, width=100, taper=0.5, dropout=(0.3, 0.3, 0, 0.3), epochs=1)
    assert model.fit(wdbc[0], wdbc[2]).network_.sizes == (30, 100, 50, 25, 12, 1)


def test_members_differ_and_are_averaged(wdbc):
    X, X_test, y, _ = wdbc
    model = NetworkClassifier(members=3, epochs=3, random_state=0).fit(X, y)
    alone = [
        NetworkClassifier().with_weights(weights[None], model.head_, 30, model.scaling_).predict_proba(X_test)
        for weights in model.weights_
    ]
    assert abs(alone[0] - alone[1]).max() > 0.01
    np.testing.assert_allclose(model.predict_proba(X_test), np.mean(alone, axis=0))


def test_class_weights_and_resampling_recall_a_rare_class():
    X, y = make_classification(2000, 5, weights=[0.95], class_sep=0.4, flip_y=0, random_state=1)
    plain = NetworkClassifier(depth=0, random_state=0)
    weighted = NetworkClassifier(depth=0, class_weight="balanced", random_state=0)
    models = plain, weighted, make_pipeline(SMOTE(random_state=0), plain)
    recalls = [recall_score(y, model.fit(X, y).predict(X)) for model in models]
    assert min(recalls[1:]) > recalls[0] + 0.3


def test_groups_stay_out_of_their_own_validation_rows():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 4)
    X, y = (
        rng.normal(size=(40, 30))[groups],
        rng.permutation(40)[groups] % 2,
    )  # only memory can tell the class
    model = NetworkClassifier(random_state=0)
    assert min(model.fit(X, y).validation_curve_) < 0.3
    assert min(model.fit(X, y, groups=groups.astype(str)).validation_curve_) > 0.55


@pytest.mark.parametrize(("rows", "columns", "folds"), [(100, 1, 5), (12_000, 1, 1), (100, 250, 2)])
def test_long_and_wide_tables_are_validated_on_fewer_folds(rows, columns, folds, monkeypatch):
    monkeypatch.setattr(network_training, "STOPPING_VALUES", 50_000)
    X, y = np.zeros((rows, columns)), np.arange(rows) % 2
    assert len(network_training._stopping_folds(X, y, None, ClassHead(np.arange(2)), 0)) == folds


def test_a_large_table_is_scaled_as_scikit_learn_does_without_further_copies():
    X = np.random.default_rng(0).normal(50, 3, (4000, 2000)).astype(np.float32)
    X[:, 0] = 0.1
    tracemalloc.start()
    rows = Rows.of([X], [np.arange(len(X)) % 2], ClassHead(np.arange(2)), scalings=[Scaling.of(X)])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * X.nbytes
    assert abs(rows.inputs[0] - scale(X.astype(float))).max() < 1e-6


def test_folds_may_differ_in_rows_and_columns(wdbc):
    X, X_test, y, y_test = wdbc
    folds = [Fold(X[:n, :p], y[:n], X_test[: n // 3, :p], y_test[: n // 3]) for n, p in ((300, 30), (200, 8))]
    trained = NetworkClassifier(random_state=0).train_folds(folds)
    parts = np.split(trained.predictions, [100])
    expected = [log_loss(fold.y_valid, part) for fold, part in zip(folds, parts, strict=True)]
    np.testing.assert_allclose(trained.fold_losses, expected, rtol=1e-4)
    assert trained.loss == pytest.approx(trained.curves[1].min(), rel=1e-5) and trained.loss < 0.25


def test_a_seed_fixes_the_fit_and_no_global_generator_moves(wdbc):
    torch = pytest.importorskip("torch")
    X, _, y, _ = wdbc
    states = np.random.get_bit_generator().state["state"]["pos"], torch.get_rng_state()
    fits = [
        NetworkClassifier(dropout=0.2, epochs=3, random_state=s).fit(X, y).weights_ for s in (0, 0, 1, None)
    ]
    assert [np.array_equal(fits[0], other) for other in fits[1:]] == [True, False, False]
    assert np.random.get_bit_generator().state["state"]["pos"] == states[0]
    assert torch.equal(torch.get_rng_state(), states[1])


@pytest.mark.parametrize("standardize", [True, False])
def test_saving_as_safetensors_and_json_keeps_predictions_and_names(wdbc, standardize):
    X, y = pd.DataFrame(scale(wdbc[0])).add_prefix("é "), np.array(["ill", "well"])[wdbc[2]]
    model = NetworkClassifier((5, 3), dropout=(0.1, 0), members=2, epochs=2, standardize=standardize).fit(
        X, y
    )
    loaded = NetworkClassifier.from_arrays(
        json.loads(json.dumps(model.get_params())), load(save(model.to_arrays()))
    )
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert loaded.predict(X).tolist() == model.predict(X).tolist()
    assert loaded.feature_names_in_.tolist() == X.columns.tolist()
    with pytest.raises(UserError, match="do not fit"):
        NetworkClassifier.from_arrays({"hidden": [4]}, model.to_arrays())


@pytest.mark.slow
def test_weight_search_and_prediction_import_neither_torch_nor_ray():
    script = """
import sys, numpy, raymeta
X, y = numpy.eye(6), numpy.arange(6) % 2
raymeta.NetworkClassifier((2,), optimizer="gmvo", evaluations=99, epochs=0, workers=2).fit(X, y).predict(X)
print({"torch", "ray"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_gmvo_alone_finds_weights_within_its_budget_and_bounds(wdbc):
    X, X_test, y, y_test = wdbc
    model = NetworkClassifier((8, 4, 2), optimizer="gmvo", evaluations=10_000, epochs=0, random_state=0).fit(
        X, y
    )
    assert model.score(X_test, y_test) > 0.92 and abs(model.weights_).max() <= 1
    assert model.search_curve_[-1].tolist() == pytest.approx(
        [10_000, log_loss(y, model.predict_proba(X))], 1e-4
    )


@pytest.mark.parametrize("inner_epochs", [0, 2])
def test_back_propagation_starts_from_the_best_vector(wdbc, inner_epochs):
    X, _, y, _ = wdbc
    model = NetworkClassifier(
        (6,),
        optimizer="lgwo:population=5",
        evaluations=60,
        inner_epochs=inner_epochs,
        fitness="error",
        random_state=0,
    )
    start = model.set_params(epochs=0).fit(X, y).weights_
    after_one_step = model.set_params(epochs=1, batch_size=len(y), patience=None).fit(X, y).weights_
    if not inner_epochs:  # else the larger batch changes the search too
        assert 0 < abs(after_one_step - start).max() <= 0.0101
    assert model.set_params(epochs=30, batch_size=32, patience=5).fit(X, y).score(X, y) > 0.97


def test_a_gradient_hybrid_is_given_the_gradient(wdbc, monkeypatch):
    calls, gradient = [], weight_search.WeightFitness.gradient
    monkeypatch.setattr(
        weight_search.WeightFitness, "gradient", lambda *args: calls.append(1) or gradient(*args)
    )
    NetworkClassifier((3,), optimizer="csa-adam", evaluations=200, epochs=0).fit(wdbc[0], wdbc[2])
    assert calls


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"activation": "rleu"}, "Did you mean 'relu'"),
        ({"hidden": 8}, r"such as \(64, 32\)"),
        ({"dropout": 1}, "dropout must be"),
        ({"dropout": (0.1, 0.2)}, "2 rates for 1 hidden"),
        ({"learning_rate": float("nan")}, "learning_rate must be"),
        ({"batch_size": 0.5}, "batch_size must be"),
        ({"epochs": 0}, "nothing would be learned"),
        ({"class_weight": "even"}, "'balanced'"),
        ({"class_weight": {"ill": 2}}, "the classes are '0', '1'"),
        ({"class_weight": {0: -1}}, "not negative"),
        ({"hidden": (10**5, 10**5)}, "narrower"),
        ({"hidden": (2000, 2000), "optimizer": "gwo"}, "can search"),
        ({"optimizer": "gmov"}, "Did you mean 'gmvo'"),
        ({"device": "gpu"}, "'cpu' or 'cuda'"),
        ({"workers": 0}, "workers must be"),
        ({"solver": "sgd", "learning_rate": 1e9, "depth": 2}, "diverged"),
    ],
)
def test_bad_settings_are_named(wdbc, settings, message):
    with pytest.raises(UserError, match=message):
        NetworkClassifier(**settings).fit(wdbc[0], wdbc[2])


def test_a_missing_gpu_is_named(wdbc):
    if pytest.importorskip("torch").cuda.is_available():
        pytest.skip("needs a machine without a GPU")
    with pytest.raises(UserError, match="no GPU"):
        NetworkClassifier(device="cuda").fit(wdbc[0], wdbc[2])
