import sys
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from torch.nn import functional

from raymeta.errors import UserError
from raymeta.networks import trainer
from raymeta.networks.folds import Rows
from raymeta.networks.network import ACTIVATIONS, Network, error_rate, log_loss, probabilities
from raymeta.networks.schedule import Schedule, hopeless
from raymeta.networks.stack import Dropout, Stack, rows_on
from raymeta.networks.trainer import train
from raymeta.networks.weights import WeightFitness

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]


def table(rows, columns, classes, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(rows) % classes
    return (rng.normal(size=(rows, columns)) + np.eye(classes, columns)[y]).astype(np.float32), y


def rows_of(tables, classes, class_weight=None):
    return Rows.of(*zip(*tables, strict=True), np.arange(classes), class_weight)


def network_for(columns, hidden, classes, activation="relu"):
    return Network((columns, *hidden, 1 if classes == 2 else classes), activation)


def linear_layers(network, vector):
    """One model as torch.nn modules, whose parameters in order are the vector."""
    layers = torch.nn.ModuleList(torch.nn.Linear(*sizes) for sizes in pairwise(network.sizes))
    torch.nn.utils.vector_to_parameters(torch.tensor(vector), layers.parameters())
    return layers


def row_losses(network, layers, X, y, masks=None):
    signal = functional.pad(torch.tensor(X), (0, network.sizes[0] - X.shape[1]))
    for index, layer in enumerate(layers[:-1]):
        signal = getattr(torch, network.activation)(layer(signal))
        if masks and masks[index] is not None:
            signal = signal * masks[index].T[: len(X)]
    logits, y = layers[-1](signal), torch.tensor(y)
    if logits.shape[1] == 1:
        return functional.binary_cross_entropy_with_logits(logits[:, 0], y.float(), reduction="none")
    return functional.cross_entropy(logits, y, reduction="none")


def flat(tensors):
    return torch.cat([tensor.detach().flatten() for tensor in tensors]).numpy()


@given(
    hidden=st.lists(st.integers(1, 9), max_size=3),
    classes=st.integers(2, 4),
    activation=st.sampled_from(ACTIVATIONS),
    rates=st.lists(st.sampled_from([0, 0.4]), min_size=3, max_size=3),
)
def test_gradient_of_unequal_weighted_folds_matches_autograd(hidden, classes, activation, rates):
    tables = [table(17, 5, classes), table(12, 3, classes, 1), table(15, 4, classes, 2)]
    weight = {label: 1.0 + label for label in range(classes)}
    network, rng = network_for(5, hidden, classes, activation), np.random.default_rng(0)
    vectors = network.random_vectors(3, rng)
    stack = Stack(network, torch.tensor(vectors))
    masks = Dropout(stack, rates[: len(hidden)], 17, rng).masks(17)
    stack.backpropagate(*rows_on(rows_of(tables, classes, weight), "cpu"), masks)

    for model, (X, y) in enumerate(tables):
        layers, weights = linear_layers(network, vectors[model]), torch.tensor(1.0 + y)
        own_masks = [None if mask is None else mask[model] for mask in masks]
        (row_losses(network, layers, X, y, own_masks) * weights / weights.sum()).sum().backward()
        expected = flat(each.grad for each in layers.parameters())
        np.testing.assert_allclose(stack.vectors(stack.gradient)[model], expected, atol=1e-6)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("solver", ["adam", "sgd"])
def test_epochs_match_torch_optim(solver, classes, device, monkeypatch):
    monkeypatch.setattr(trainer, "GATHER_FLOATS", 64)  # several copies an epoch, as on a large table
    tables = [table(37, 4, classes, seed) for seed in range(2)]
    network = network_for(4, (6, 5), classes, "tanh")
    vectors = network.random_vectors(2, np.random.default_rng(0))
    schedule = Schedule(
        solver=solver,
        learning_rate=0.02,
        momentum=0.8,
        weight_decay=0.01,
        rate_decay=0.1,
        batch_size=8,
        epochs=4,
    )
    trained = train(network, vectors, schedule, rows_of(tables, classes), seed=7, device=device)

    losses = np.zeros(4)
    for model, (X, y) in enumerate(tables):
        layers, rng = linear_layers(network, vectors[model]), np.random.default_rng(7)
        if solver == "adam":
            optimizer = torch.optim.Adam(layers.parameters(), 0.02, (0.8, 0.999), weight_decay=0.01)
        else:
            optimizer = torch.optim.SGD(layers.parameters(), 0.02, 0.8, weight_decay=0.01)
        decay = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)
        for epoch in range(4):
            for batch in np.split(rng.permutation(37), range(8, 37, 8)):
                optimizer.zero_grad()
                total = row_losses(network, layers, X[batch], y[batch]).sum()
                (total / 8).backward()
                optimizer.step()
                losses[epoch] += total.item() / (2 * 37)
            decay.step()
        np.testing.assert_allclose(trained.vectors[model], flat(layers.parameters()), atol=2e-5)
    np.testing.assert_allclose(trained.training_losses, losses, rtol=1e-4)


def test_dropout_masks_are_fresh_unbiased_and_only_where_asked():
    network, rng = network_for(3, (32, 16), 2), np.random.default_rng(0)
    dropout = Dropout(Stack(network, torch.tensor(network.random_vectors(2, rng))), (0.3, 0), 16, rng)
    first, second = zip(*(dropout.masks(16) for _ in range(600)), strict=True)
    masks = torch.stack(first).numpy()
    assert set(second) == {None}
    np.testing.assert_allclose(np.unique(masks), [0, 1 / 0.7], rtol=1e-6)
    np.testing.assert_allclose(masks.mean(axis=(0, 3)), 1, atol=0.05)
    assert abs(np.corrcoef(masks[:-1].ravel(), masks[1:].ravel())[0, 1]) < 0.02


def overfitting_stack(**options):
    network = network_for(12, (24,), 3)
    rows, held_out = (
        rows_of([table(30, 12, 3, 10 * part + fold) for fold in range(4)], 3) for part in range(2)
    )
    vectors = network.random_vectors(4, np.random.default_rng(0))
    schedule = Schedule(learning_rate=0.01, batch_size=8, epochs=200, patience=5)
    return network, held_out, train(network, vectors, schedule, rows, held_out, seed=0, **options)


def test_all_folds_stop_at_the_epoch_of_lowest_mean_loss():
    network, held_out, trained = overfitting_stack()
    assert trained.epoch == np.argmin(trained.validation_losses) + 1
    assert len(trained.validation_losses) == trained.epoch + 5 < 200
    logits = network.logits(network.layers(trained.vectors), held_out.inputs)  # in NumPy, this time
    np.testing.assert_allclose(logits, trained.logits, atol=1e-5)
    assert log_loss(logits, held_out).mean() == pytest.approx(min(trained.validation_losses), rel=1e-5)


def test_the_hook_sees_each_epoch_and_can_stop():
    seen = []
    *_, trained = overfitting_stack(on_epoch=lambda *report: seen.append(report) or len(seen) == 3)
    assert seen == list(zip([1, 2, 3], trained.training_losses, trained.validation_losses, strict=True))


def test_a_bar_out_of_reach_drops_the_stack_and_one_in_reach_changes_nothing():
    free, dropped, kept = (overfitting_stack(**options)[2] for options in ({}, {"bar": 0.0}, {"bar": 1.0}))
    assert dropped.dropped and len(dropped.validation_losses) < len(free.validation_losses)
    assert not kept.dropped and kept.validation_losses == free.validation_losses
    assert not hopeless([2.0, 1.6, 1.3, 1.1], bar=0.9)


def test_divergence_is_an_error_and_leaves_no_state_behind():
    network, rows = network_for(4, (8, 8), 2), rows_of([table(40, 4, 2)], 2)
    vectors = network.random_vectors(1, np.random.default_rng(0))
    threads, torch_state = torch.get_num_threads(), torch.get_rng_state()
    torch.set_num_threads(2)
    try:
        with pytest.raises(UserError, match=r"diverged.*learning_rate"):
            train(
                network, vectors, Schedule(solver="sgd", learning_rate=1e9, dropout=(0.1, 0.1)), rows, seed=0
            )
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(threads)
    assert np.float64(sys.float_info.min) / 2 > 0
    assert torch.is_grad_enabled() and torch.equal(torch.get_rng_state(), torch_state)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("classes", [2, 4])
def test_a_population_scores_as_scikit_learn_scores_each_member(classes, device, monkeypatch):
    monkeypatch.setattr("raymeta.networks.network.CPU_BLOCK", 1)  # several blocks of rows
    X, y = table(300, 5, classes)
    y[:60] = 0
    network, rows = network_for(5, (4, 3), classes, "sigmoid"), rows_of([(X, y)], classes, "balanced")
    points = np.random.default_rng(1).uniform(-3, 3, (6, network.size)).astype(np.float32)
    losses, errors = (WeightFitness(network, rows, each, device=device)(points) for each in ("loss", "error"))
    chances = probabilities(network.logits(network.layers(points), X[None]))
    weights = 1 / np.bincount(y)[y]
    for point, loss, error, chance in zip(points, losses, errors, chances, strict=True):
        by_torch = row_losses(network, linear_layers(network, point), X, y).detach().numpy()
        assert loss == pytest.approx(np.average(by_torch, weights=weights), rel=1e-5)
        assert loss == pytest.approx(metrics.log_loss(y, chance, sample_weight=weights), rel=1e-5)
        assert error == pytest.approx(1 - metrics.balanced_accuracy_score(y, chance.argmax(axis=1)), abs=1e-6)


@pytest.mark.parametrize("device", DEVICES)
def test_the_gradient_for_hybrids_matches_autograd(device):
    X, y = table(50, 4, 3)
    network = network_for(4, (5,), 3)
    point = np.random.default_rng(0).uniform(-1, 1, network.size)
    layers = linear_layers(network, point.astype(np.float32))
    row_losses(network, layers, X, y).mean().backward()
    gradient = WeightFitness(network, rows_of([(X, y)], 3), device=device).gradient(point)
    np.testing.assert_allclose(gradient, flat(each.grad for each in layers.parameters()), atol=1e-6)


def test_training_inside_an_evaluation_scores_the_trained_weights_and_isolates_a_divergence():
    network, rows = network_for(4, (5,), 3), rows_of([table(60, 4, 3)], 3)
    points = np.random.default_rng(0).uniform(-1, 1, (4, network.size))
    points[3] = 1e30
    schedule = Schedule(learning_rate=0.05, epochs=5)
    values = WeightFitness(network, rows, schedule=schedule, seed=3)(points)
    alone = train(network, points[:1].astype(np.float32), schedule, rows, seed=3).vectors
    assert values[0] == pytest.approx(WeightFitness(network, rows)(alone)[0], rel=1e-4)
    assert (values[:3] < WeightFitness(network, rows)(points[:3])).all() and values[3] == np.inf


def test_confident_logits_do_not_overflow():
    rows = rows_of([(np.zeros((2, 1)), np.array([0, 1]))], 2)
    logits = np.array([[[1e4, 1e4]]], np.float32)
    assert (log_loss(logits, rows)[0], error_rate(logits, rows)[0]) == (5e3, 0.5)


@needs_cuda
def test_cuda_follows_the_cpu_through_dropout_and_early_stopping():
    network, rows = network_for(8, (16, 8), 3), rows_of([table(90, 8, 3, fold) for fold in range(3)], 3)
    held_out = rows_of([table(40, 8, 3, 9 + fold) for fold in range(3)], 3)
    vectors = network.random_vectors(3, np.random.default_rng(0))
    schedule = Schedule(learning_rate=0.01, dropout=(0.3, 0.2), patience=3)
    cpu, cuda = (train(network, vectors, schedule, rows, held_out, seed=0, device=d) for d in ("cpu", "cuda"))
    assert cuda.epoch == cpu.epoch
    np.testing.assert_allclose(cuda.validation_losses, cpu.validation_losses, rtol=1e-3)


@pytest.mark.parametrize("device", DEVICES)
def test_bfloat16_products_follow_float32_closely(device):
    network, rows = network_for(8, (16, 8), 3), rows_of([table(90, 8, 3, fold) for fold in range(2)], 3)
    vectors = network.random_vectors(2, np.random.default_rng(0))
    schedule = Schedule(learning_rate=0.01, dropout=(0.3, 0.2), epochs=10)
    exact, rounded, auto = (
        train(network, vectors, replace(schedule, precision=each), rows, rows, seed=0, device=device)
        for each in ("float32", "bfloat16", "auto")
    )
    assert exact.validation_losses == auto.validation_losses != rounded.validation_losses
    assert rounded.vectors.dtype == np.float32 and rounded.validation_losses[-1] < 0.9
    np.testing.assert_allclose(rounded.validation_losses, exact.validation_losses, rtol=0.02)
