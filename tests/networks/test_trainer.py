import os
import subprocess
import sys
from dataclasses import replace
from itertools import islice, pairwise

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn import metrics
from torch.nn import functional

from raymeta.data.outcome_arrays import survival_array
from raymeta.errors import UserError
from raymeta.kernels.product import TILE_VECTORS
from raymeta.networks.dropout import mask_draws, mask_offsets
from raymeta.networks.folds import Rows
from raymeta.networks.heads import ClassHead, HazardHead, NumberHead
from raymeta.networks.network import ACTIVATIONS, Network
from raymeta.networks.schedule import Schedule
from raymeta.networks.stack import open_stack
from raymeta.networks.trainer import train
from raymeta.networks.weights import WeightFitness

HAS_AVX512 = TILE_VECTORS > 1
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def use_torch(monkeypatch):
    monkeypatch.setattr("raymeta.networks.stack.COMPILED_FOR", set())


@pytest.fixture(params=["compiled", "torch", pytest.param("cuda", marks=needs_cuda)])
def device(request, monkeypatch):
    if request.param == "torch":
        use_torch(monkeypatch)
    return "cuda" if request.param == "cuda" else "cpu"


def table(rows, columns, classes, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(rows) % classes
    return (rng.normal(size=(rows, columns)) + np.eye(classes, columns)[y]).astype(np.float32), y


def rows_of(tables, classes, class_weight=None):
    return Rows.of(*zip(*tables, strict=True), ClassHead(np.arange(classes)), class_weight)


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


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    hidden=st.lists(st.integers(1, 70), max_size=3),
    classes=st.sampled_from([2, 3, 19]),
    columns=st.integers(3, 70),
    count=st.integers(25, 200),
    activation=st.sampled_from(ACTIVATIONS),
    rates=st.lists(st.sampled_from([0, 0.4]), min_size=3, max_size=3),
)
def test_gradient_of_unequal_weighted_folds_matches_autograd(
    device, hidden, classes, columns, count, activation, rates
):
    tables = [table(count - less, columns - less // 2, classes, less) for less in (0, 5, 2)]
    weight = {label: 1.0 + label for label in range(classes)}
    network, rng = network_for(columns, hidden, classes, activation), np.random.default_rng(0)
    vectors = network.random_vectors(3, rng)
    schedule = Schedule(solver="sgd", batch_size=count, dropout=tuple(rates[: len(hidden)]))
    draws = mask_draws(network, schedule, 3 * count, rng)
    with open_stack(network, vectors, device) as stack:
        stack.start(schedule, draws)
        stack.train_epoch(stack.take(rows_of(tables, classes, weight)), np.arange(count), np.array([77]), 1.0)
        gradients = vectors - stack.vectors()

    for model, (X, y) in enumerate(tables):
        layers, weights = linear_layers(network, vectors[model]), torch.tensor(1.0 + y)
        masks = [
            None
            if drawn is None
            else torch.tensor(drawn[77 : 77 + 3 * units * count]).view(3, units, -1)[model]
            for drawn, units in zip(draws, hidden, strict=False)
        ]
        (row_losses(network, layers, X, y, masks) * weights / weights.sum()).sum().backward()
        np.testing.assert_allclose(
            gradients[model], flat(each.grad for each in layers.parameters()), atol=1e-6
        )


@pytest.mark.parametrize("outcome", ["number", "survival"])
def test_losses_of_numbers_and_hazards_match_autograd(device, outcome):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 5)).astype(np.float32)
    y = 40 + 7 * X[:, 0] if outcome == "number" else survival_array(X[:, 1] > -0.5, rng.integers(0, 12, 150))
    head = NumberHead.of(y) if outcome == "number" else HazardHead.of(y, 3)
    network = Network((5, 9, head.outputs), "tanh", head.loss)
    vectors, counts = 3 * network.random_vectors(2, rng), (150, 131)
    with open_stack(network, vectors, device) as stack:
        stack.start(Schedule(solver="sgd", batch_size=150), [None, None])
        rows = stack.take(Rows.of([X[:n] for n in counts], [y[:n] for n in counts], head))
        losses = stack.score(rows)
        stack.train_epoch(rows, np.arange(150), np.array([0]), 1.0)
        gradients = vectors - stack.vectors()

    for model, count in enumerate(counts):
        layers = linear_layers(network, vectors[model])
        outputs = layers[1](layers[0](torch.tensor(X[:count])).tanh())
        if outcome == "number":
            loss = functional.mse_loss(outputs[:, 0], torch.tensor((y - y.mean()) / y.std())[:count]) / 2
        else:  # the likelihood of each event time's risk set, with the hazard of that time's interval
            times, event, time = head.baseline.times, y["event"][:count, None], y["time"][:count, None]
            logs = outputs[:, np.searchsorted(head.ends, times)]
            exposed = torch.tensor(np.diff(head.baseline.hazards, prepend=0) * (time >= times))
            loss = (exposed * logs.exp() - torch.tensor(event & (time == times)) * logs).sum() / count
        loss.backward()
        assert losses[model] == pytest.approx(loss.item(), rel=1e-5)
        np.testing.assert_allclose(
            gradients[model], flat(each.grad for each in layers.parameters()), atol=1e-5
        )


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("solver", ["adam", "sgd"])
def test_epochs_match_torch_optim(solver, classes, device, monkeypatch):
    monkeypatch.setattr("raymeta.networks.torch_stack.GATHER_FLOATS", 64)  # as on a large table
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
    schedule = Schedule(dropout=(0.3, 0))
    first, *second = mask_draws(network, schedule, 2 * 16, rng)
    offsets = np.concatenate(list(islice(mask_offsets(schedule, 10, rng), 60)))
    masks = np.array([first[offset : offset + 2 * 32 * 16].reshape(2, 32, 16) for offset in offsets])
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


def test_all_folds_stop_at_the_epoch_of_lowest_mean_loss(device):
    network, held_out, trained = overfitting_stack(device=device)
    assert trained.epoch == np.argmin(trained.validation_losses) + 1
    assert len(trained.validation_losses) == trained.epoch + 5 < 200
    assert trained.losses.mean() == pytest.approx(min(trained.validation_losses))
    for fold, vector in enumerate(trained.vectors):
        logits = network.logits(vector[None], held_out.inputs[fold])  # in NumPy, this time
        np.testing.assert_allclose(logits[0], trained.logits[fold], atol=1e-5)
        loss = metrics.log_loss(
            held_out.targets[fold].argmax(axis=0), ClassHead(np.arange(2)).predictions(logits)[0]
        )
        assert trained.losses[fold] == pytest.approx(loss, rel=1e-5)


def test_the_hook_sees_each_epoch_and_can_stop():
    seen = []
    *_, trained = overfitting_stack(on_epoch=lambda *report: seen.append(report) or len(seen) == 3)
    assert seen == list(zip([1, 2, 3], trained.training_losses, trained.validation_losses, strict=True))


def test_a_missed_bar_drops_the_stack_and_a_met_one_changes_nothing():
    free, dropped, kept = (overfitting_stack(thresholds=each)[2] for each in (None, {3: 0.0}, {3: 2.0}))
    assert dropped.dropped and dropped.validation_losses == free.validation_losses[:3]
    assert not kept.dropped and kept.validation_losses == free.validation_losses


def test_divergence_is_an_error_and_leaves_no_state_behind(device):
    network, rows = network_for(4, (8, 8), 2), rows_of([table(40, 4, 2)], 2)
    vectors = network.random_vectors(1, np.random.default_rng(0))
    threads, torch_state = torch.get_num_threads(), torch.get_rng_state()
    torch.set_num_threads(2)
    try:
        with pytest.raises(UserError, match=r"diverged.*learning_rate"):
            schedule = Schedule(solver="sgd", learning_rate=1e9, dropout=(0.1, 0.1))
            train(network, vectors, schedule, rows, seed=0, device=device)
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(threads)
    assert np.float64(sys.float_info.min) / 2 > 0
    assert torch.is_grad_enabled() and torch.equal(torch.get_rng_state(), torch_state)


@pytest.mark.parametrize("classes", [2, 4])
def test_a_population_scores_as_scikit_learn_scores_each_member(classes, device, monkeypatch):
    for module in ("network", "torch_stack"):
        monkeypatch.setattr(f"raymeta.networks.{module}.BLOCK_FLOATS", 1)  # several blocks of rows
    X, y = table(300, 5, classes)
    y[:60] = 0
    network, rows = network_for(5, (4, 3), classes, "sigmoid"), rows_of([(X, y)], classes, "balanced")
    points = np.random.default_rng(1).uniform(-3, 3, (6, network.size)).astype(np.float32)
    losses, errors = (WeightFitness(network, rows, each, device=device)(points) for each in ("loss", "error"))
    chances = ClassHead(np.arange(2)).predictions(network.logits(points, X))
    weights = 1 / np.bincount(y)[y]
    for point, loss, error, chance in zip(points, losses, errors, chances, strict=True):
        by_torch = row_losses(network, linear_layers(network, point), X, y).detach().numpy()
        assert loss == pytest.approx(np.average(by_torch, weights=weights), rel=1e-5)
        assert loss == pytest.approx(metrics.log_loss(y, chance, sample_weight=weights), rel=1e-5)
        assert error == pytest.approx(1 - metrics.balanced_accuracy_score(y, chance.argmax(axis=1)), abs=1e-6)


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


def test_confident_logits_do_not_overflow(device):
    network, rows = network_for(1, (), 2), rows_of([(np.zeros((2, 1)), np.array([0, 1]))], 2)
    values = [WeightFitness(network, rows, each, device=device)([[0, 1e4]])[0] for each in ("loss", "error")]
    assert values == [5e3, 0.5]


def test_rows_of_another_shape_never_reach_the_kernels():
    with pytest.raises(ValueError, match="do not fit"):
        WeightFitness(network_for(5, (), 2), rows_of([table(9, 4, 2)], 2))(np.zeros((1, 6)))


@pytest.mark.slow
def test_small_networks_train_without_torch():
    fit = "raymeta.NetworkClassifier().fit([[0], [1]], [0, 1])"
    code = f"import sys, raymeta; {fit}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("other", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_torch_follows_the_kernels_through_dropout_and_early_stopping(other, monkeypatch):
    network, rows = network_for(8, (16, 8), 3), rows_of([table(90, 8, 3, fold) for fold in range(3)], 3)
    held_out = rows_of([table(40, 8, 3, 9 + fold) for fold in range(3)], 3)
    vectors = network.random_vectors(3, np.random.default_rng(0))
    schedule = Schedule(learning_rate=0.01, dropout=(0.3, 0.2), patience=3)
    compiled = train(network, vectors, schedule, rows, held_out, seed=0)
    use_torch(monkeypatch)
    in_torch = train(network, vectors, schedule, rows, held_out, seed=0, device=other)
    assert in_torch.epoch == compiled.epoch
    np.testing.assert_allclose(in_torch.validation_losses, compiled.validation_losses, rtol=1e-3)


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


@pytest.mark.skipif(not HAS_AVX512, reason="compares AVX-512 with AVX2")
def test_narrower_registers_give_the_same_bits(tmp_path):
    code = (
        "import raymeta, sklearn.datasets as d; X, y = d.load_wine(return_X_y=True);"
        "model = raymeta.NetworkClassifier((70, 9), dropout=0.2, batch_size=100, random_state=0);"
        "print(model.fit(X, y).weights_.tobytes().hex())"
    )
    avx2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma", "NUMBA_CACHE_DIR": str(tmp_path)}
    wide, narrow = (
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | each) for each in ({}, avx2)
    )
    assert wide == narrow and len(wide) > 1000
