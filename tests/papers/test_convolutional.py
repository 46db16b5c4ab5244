import numpy as np
import pytest
import torch
from scipy.signal import correlate2d
from scipy.special import softmax
from sklearn.datasets import load_digits
from sklearn.utils.estimator_checks import check_estimator

import raymeta
from raymeta import ConvolutionalClassifier


@pytest.fixture(scope="module")
def digits():
    X, y = load_digits(n_class=3, return_X_y=True)
    return (X - X.mean()) / X.std(), np.array(["zero", "one", "two"])[y]


def test_it_reads_digits(digits):
    X, y = digits
    model = ConvolutionalClassifier(epochs=10, random_state=0).fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > 0.9
    assert model.loss_curve_[-1] < model.loss_curve_[0] / 2


def test_the_forward_pass_matches_scipy(digits):
    X, y = digits
    model = ConvolutionalClassifier(2, epochs=1, dropout=0.5, random_state=0).fit(X[:, :61], y)
    *convolutions, dense, bias = model.weights_.values()
    image = np.pad(X[0, :61], (0, 3)).reshape(1, 8, 8)
    for kernels, biases in (convolutions[:2], convolutions[2:]):
        maps = np.array([sum(map(correlate2d, image, kernel, ["same"] * len(image))) for kernel in kernels])
        half = maps.shape[1] // 2
        image = np.maximum(maps + biases[:, None, None], 0).reshape(2, half, 2, half, 2).max(axis=(2, 4))
    assert model.predict_proba(X[:1, :61])[0] == pytest.approx(
        softmax(dense @ image.ravel() + bias), abs=1e-6
    )


def test_a_seed_fixes_it_and_torch_is_left_alone(digits):
    X, y = digits
    state = torch.get_rng_state()
    first, again, other = (
        ConvolutionalClassifier(epochs=1, dropout=0.2, random_state=seed).fit(X, y).predict_proba(X)
        for seed in (0, 0, 1)
    )
    assert (first == again).all() and (first != other).any()
    assert torch.equal(state, torch.get_rng_state())


def test_class_costs_and_rate_decay_take_effect():
    X, y = np.zeros((100, 4)), np.arange(100) < 10

    def rare_share(**settings):
        model = ConvolutionalClassifier(batch_size=100, learning_rate=0.2, momentum=0.5, random_state=0)
        return model.set_params(**settings).fit(X, y).predict_proba(X[:1])[0, 1]

    assert rare_share() == pytest.approx(0.1, abs=0.02)
    assert rare_share(class_weight="balanced") == pytest.approx(0.5, abs=0.02)
    assert rare_share(rate_decay=0.9) > 0.2


@pytest.mark.parametrize("setting", [{"channels": 0}, {"epochs": 0}, {"dropout": 1}, {"learning_rate": -1}])
def test_wrong_settings_are_named(digits, setting):
    with pytest.raises(raymeta.UserError, match=next(iter(setting))):
        ConvolutionalClassifier(**setting).fit(*digits)


@pytest.mark.slow
def test_it_is_a_scikit_learn_classifier():
    model = ConvolutionalClassifier(epochs=12, batch_size=100, learning_rate=0.05)
    check_estimator(model, on_skip=None)


@pytest.mark.slow
def test_a_fit_saves_it_and_predicts(planted, tmp_path):
    data, model = planted(), ConvolutionalClassifier(epochs=15, learning_rate=0.05)
    result = raymeta.fit(data, "status", model=model, max_features="all", folds=2, workers=1, out=tmp_path)
    table = raymeta.predict(result, data, target="status")
    assert (table["predicted"] == table["label"]).mean() > 0.9
