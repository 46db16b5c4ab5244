"""Different candidates in one torch stack, against each trained alone on the CPU."""

import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import KFold

from raymeta import HazardNetwork, MetaSearchCV, NetworkClassifier, NetworkRegressor, Real
from raymeta.estimators import objective, settings_search
from raymeta.estimators.network_training import StackedFolds, train_folds, training_of
from raymeta.estimators.search_inputs import Metadata
from raymeta.networks import devices, trainer
from raymeta.networks.folds import Fold
from raymeta.networks.torch_candidates import CandidateStack

pytestmark = pytest.mark.filterwarnings("error:The candidates train")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

X, LABELS = make_classification(131, 7, n_informative=5, n_redundant=0, n_classes=3, random_state=0)
SURVIVAL = np.array(list(zip(LABELS > 0, np.exp(X[:, 0]), strict=True)), [("event", bool), ("time", float)])
CV = KFold(3, shuffle=True, random_state=0)
CANDIDATES = [
    {"width": 16, "learning_rate": 0.02},
    {"width": 5, "dropout": 0.3, "batch_size": 16, "weight_decay": 0.05, "momentum": 0.5},
    {"width": 11, "dropout": (0, 0.5), "batch_size": 50, "rate_decay": 0.2, "epochs": 3},
    {"width": 9, "taper": 0.5, "learning_rate": 0.3, "patience": 1, "epochs": 4},
    {"width": 3, "dropout": 0.1, "batch_size": 500},
    {"depth": 0},
]


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_cuda)])
def device(request, monkeypatch):
    monkeypatch.setattr(settings_search, "STACKING_DEVICE", request.param)
    return request.param


def assert_as_if_alone(device, network, y=LABELS, candidates=CANDIDATES, thresholds=None):
    base = clone(network).set_params(depth=2, batch_size=32, epochs=6)
    networks = [clone(base).set_params(**each) for each in candidates]
    folds = StackedFolds.of([Fold(X[a], y[a], X[b], y[b]) for a, b in CV.split(X)], base, None)
    trainings = [training_of(each, folds, seed, thresholds) for seed, each in enumerate(networks)]
    trainer.train_together(trainings, folds.rows, folds.held_out, device)
    for seed, (each, training) in enumerate(zip(networks, trainings, strict=True)):
        alone, result = train_folds(each, folds, seed=seed, thresholds=thresholds), training.result
        assert (result.epoch, result.dropped) == (alone.epoch, alone.dropped)
        np.testing.assert_allclose(
            [result.training_losses, result.validation_losses], alone.curves, rtol=2e-3
        )
        np.testing.assert_allclose(result.losses, alone.fold_losses, rtol=2e-3)
        np.testing.assert_allclose(result.vectors, alone.vectors, atol=2e-3)
        np.testing.assert_allclose(result.logits, alone.logits, atol=5e-3)
    return trainings


@pytest.mark.parametrize(
    ("network", "y"),
    [
        (NetworkClassifier(class_weight="balanced"), LABELS),
        (NetworkClassifier(activation="sigmoid"), LABELS > 0),
        (NetworkRegressor(activation="tanh", solver="sgd"), X[:, 0] * X[:, 1]),
        (HazardNetwork(), SURVIVAL),
    ],
)
def test_each_candidate_of_a_stack_trains_as_it_does_alone(device, network, y):
    assert_as_if_alone(device, network, y)


def test_stacks_are_as_few_as_shapes_and_memory_allow_and_shrink_as_candidates_end(device, monkeypatch):
    sizes, lay_out = [], CandidateStack._lay_out
    monkeypatch.setattr(CandidateStack, "_lay_out", lambda self, t: sizes.append(len(t)) or lay_out(self, t))
    trainings = assert_as_if_alone(device, NetworkClassifier(), thresholds={5: 1.0})
    assert {each.result.dropped for each in trainings} == {True, False}
    assert [len(group) for group in trainer._stackable(trainings)] == [1, 4, 1]
    assert sizes[:3] == [1, 4, 2]
    monkeypatch.setattr(trainer, "STACK_FLOATS", 1)
    assert len(list(trainer._stackable(trainings))) == len(trainings)


def test_an_epoch_reads_nothing_back_from_the_device(device, monkeypatch):
    start_epoch = CandidateStack.start_epoch

    def watched(self, epochs):
        with monkeypatch.context() as patch:
            for name in ("item", "tolist", "cpu", "numpy", "__bool__", "__index__", "__int__", "__float__"):
                patch.setattr(torch.Tensor, name, None)
            start_epoch(self, epochs)

    monkeypatch.setattr(CandidateStack, "start_epoch", watched)
    assert_as_if_alone(device, NetworkClassifier(), candidates=CANDIDATES[:2])


def small_search(device, space, **options):
    network = NetworkClassifier(epochs=4, solver="sgd", depth=2, device=device)
    return MetaSearchCV(network, space, **{"evaluations": 12, "cv": CV, "random_state": 0} | options)


def assert_trials_as_if_alone(search):
    folds = [Fold(X[a], LABELS[a], X[b], LABELS[b]) for a, b in CV.split(X)]
    for trial in (each for each in search.trials_ if each.values):
        settings = trial.refit_settings | {"epochs": trial.fidelity, "device": "cpu"}
        alone = clone(search.estimator).set_params(**settings).train_folds(folds)
        np.testing.assert_allclose(trial.fold_losses, alone.fold_losses, rtol=2e-3)


@pytest.mark.parametrize(("optimizer", "stacks"), [("auto", [4, 4, 4]), ("de:population=6", [6, 6])])
def test_a_search_trains_in_rounds_of_stacks(device, monkeypatch, optimizer, stacks):
    sizes, together = [], objective.train_together
    monkeypatch.setattr(objective, "train_together", lambda t, *a: sizes.append(len(t)) or together(t, *a))
    space = {"learning_rate": Real(0.01, 0.1), "width": [4, 12], "dropout": Real(0, 0.4)}
    search = small_search(device, space, optimizer=optimizer, finalists=0).fit(X, LABELS)
    assert sizes == stacks
    assert_trials_as_if_alone(search)


def test_a_candidate_that_is_invalid_or_diverges_fails_alone(device):
    with pytest.warns(FitFailedWarning):
        search = small_search(device, {"learning_rate": [-1, 0.05, 1e9], "width": [4, 12]}).fit(X, LABELS)
    errors = {t.settings["learning_rate"]: str(t.error) for t in search.trials_}
    assert "above 0" in errors[-1] and "diverged" in errors[1e9] and errors[0.05] == "None"
    assert_trials_as_if_alone(search)


def test_a_stack_without_memory_leaves_its_candidates_to_train_alone(device, monkeypatch):
    def out_of_memory(self):
        raise torch.OutOfMemoryError("out of memory")

    monkeypatch.setattr(CandidateStack, "losses", out_of_memory)
    with pytest.warns(UserWarning, match="one by one"):
        search = small_search(device, {"width": [4, 12]}).fit(X, LABELS)
    assert not any(search.cv_results_["error"])
    assert_trials_as_if_alone(search)


@pytest.mark.parametrize("has_gpu", [False, True])
def test_auto_takes_a_gpu_only_for_large_work(monkeypatch, has_gpu):
    monkeypatch.setattr(devices, "_has_gpu", lambda: has_gpu)
    rng = np.random.default_rng(0)

    def gpus(rows, columns, evaluations):
        table, y = rng.random((rows, columns), np.float32), np.arange(rows) % 2
        network = NetworkClassifier((64, 64), batch_size=256, device="auto")
        search = MetaSearchCV(network, {"dropout": Real(0, 0.5)}, evaluations=evaluations)
        fold = Fold(table, y, table[:9], y[:9])
        return settings_search.SettingsRun(
            search._request(search.space, 0), [fold], Metadata()
        )._evaluator.gpus

    assert [gpus(300, 20, 60), gpus(16_000, 100, 6), gpus(16_000, 100, 60)] == [0, 0, 0.25 * has_gpu]
    for options in ({}, {"optimizer": "pso", "evaluations": 60}):
        auto, cpu = (
            NetworkClassifier(epochs=2, device=d, random_state=0, **options) for d in ("auto", "cpu")
        )
        np.testing.assert_array_equal(auto.fit(X, LABELS).weights_, cpu.fit(X, LABELS).weights_)
