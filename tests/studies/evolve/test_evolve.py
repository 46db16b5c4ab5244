"""`evolve` on awkward modules and losses: what it finds, and what it leaves alone."""

import copy
import itertools
import math
import random
import warnings

import numpy as np
import pytest
import torch
from torch import nn

from raymeta import UserError, evolve

pytestmark = pytest.mark.filterwarnings("error")
INPUTS = torch.randn(24, 3, generator=torch.Generator().manual_seed(0))
SLOPES = torch.tensor([1.5, -2.0, 0.5])
OUTCOME = INPUTS @ SLOPES


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def error(module):
    dtype = next(module.parameters()).dtype
    return (module(INPUTS.to(dtype))[:, 0] - OUTCOME).square().mean()


def network(*middle):
    return nn.Sequential(nn.Linear(3, 4), *middle, nn.Tanh(), nn.Linear(4, 1))


def same_state(first, second):
    return all(each.equal(second.state_dict()[name]) for name, each in first.state_dict().items())


def branching(module):
    value = error(module)
    return value if value > 0 else -value


@pytest.mark.parametrize(
    ("loss", "batched"),
    [
        (error, True),
        (lambda module: error(module)[None], True),
        (lambda module: error(module).item(), False),
        (lambda module: np.mean(np.square(module(INPUTS).numpy()[:, 0] - OUTCOME.numpy())), False),
        (branching, False),
    ],
)
def test_it_finds_planted_weights(loss, batched):
    module = nn.Linear(3, 1)
    weight, before = module.weight, error(module).item()
    result = evolve(module, loss, 600)
    assert module.weight is weight and weight.requires_grad and weight.grad is None
    assert torch.allclose(weight[0], SLOPES, atol=0.03)
    assert (result.batched, result.noisy, result.evaluations) == (batched, False, 600)
    assert (result.start_value, result.value) == pytest.approx((before, error(module).item()), rel=1e-6)
    assert result.value <= 1.01 * result.history[-1].best


@pytest.mark.parametrize("optimizer", ["es", "es:population=4", "de", "hill-climbing"])
@pytest.mark.parametrize("evaluations", [1, 2, 9, 49, 50, 133])
def test_the_budget_is_exact(optimizer, evaluations):
    module, seen = network(), []
    result = evolve(
        module, lambda m: seen.append(error(m).item()) or seen[-1], evaluations, optimizer=optimizer
    )
    assert len(seen) == result.evaluations == evaluations
    assert result.value == error(module).item() <= seen[0]


def test_a_batched_budget_is_exact_too():
    rows = []

    class Counting(torch.autograd.Function):
        forward = staticmethod(lambda value: rows.append(1) or value.clone())
        setup_context = staticmethod(lambda *_: None)
        vmap = staticmethod(lambda info, axes, value: (rows.append(info.batch_size) or value, 0))

    evolve(network(), lambda module: Counting.apply(error(module)), 200, batch=4)
    assert (sum(rows), max(rows)) == (200, 4)


@pytest.mark.parametrize("optimizer", ["auto", "cma-es", "de:population=10"])
def test_an_accuracy_is_raised_by_any_optimizer(optimizer):
    def accuracy(module):
        return ((module(INPUTS)[:, 0] > 0) == (OUTCOME > 0)).float().mean()

    module = nn.Linear(3, 1)
    result = evolve(module, accuracy, 400, mode="max", optimizer=optimizer)
    assert result.start_value < 0.9 < result.value == accuracy(module)


@pytest.mark.parametrize("batch", [None, 1])
@pytest.mark.parametrize("training", [True, False])
def test_frozen_parameters_buffers_and_modes_stay(training, batch):
    module = network(nn.BatchNorm1d(4)).train(training)
    module[0].bias.requires_grad_(False)
    module.register_buffer("graph", torch.eye(3).to_sparse())
    module.register_buffer("repeated", torch.ones(1).expand(3))
    before = copy.deepcopy(module)
    result = evolve(module, error, 150, batch=batch)
    assert result.batched == (batch is None) and module.training == training
    assert module[0].bias.equal(before[0].bias) and not module[0].weight.equal(before[0].weight)
    assert module[1].num_batches_tracked == 0
    assert module[1].running_var.equal(before[1].running_var)
    assert result.value == pytest.approx(error(module).item(), rel=1e-5)  # threads change BatchNorm's sums
    assert result.value < result.start_value


def test_tied_weights_and_repeated_layers_stay_one():
    repeated = nn.Linear(3, 3)
    module = nn.Sequential(repeated, nn.Linear(3, 3), repeated)
    weight = module[1].weight = repeated.weight
    result = evolve(module, error, 100)
    assert all(layer.weight is weight for layer in module) and result.batched
    assert result.history[-1].best == pytest.approx(error(module).item(), rel=0.05)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16, torch.bfloat16])
def test_weights_keep_their_precision(dtype):
    module = nn.Linear(3, 1).to(dtype)
    result = evolve(module, error, 500)
    assert module.weight.dtype == dtype
    assert result.value == error(module).item() < 0.01


def test_a_scripted_module():
    with warnings.catch_warnings(action="ignore"):  # deprecated, but still met
        module = torch.jit.script(network(nn.BatchNorm1d(4)))
    result = evolve(module, error, 100)
    assert not any(buffer.any() for name, buffer in module.named_buffers() if "var" not in name)
    assert result.value == pytest.approx(error(module).item()) and result.value < 0.8 * result.start_value


class Reader(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.cell = kind(1, 2, batch_first=True)

    def forward(self, rows):
        self.last = self.cell(rows[..., None])[0][:, -1]
        return self.last


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU, nn.RNN])
def test_recurrent_layers_can_be_trained_afterwards(kind):
    module = Reader(kind)
    result = evolve(module, error, 60)
    copy.deepcopy(module)  # which a tensor left over from vmap would break
    value = error(module)
    value.backward()
    assert value.item() == pytest.approx(result.value) and result.value < result.start_value
    assert all(parameter.grad.any() for parameter in module.parameters())


def test_a_loss_may_close_over_the_module_or_its_parameters():
    module = nn.Linear(3, 1)
    assert evolve(module, lambda _: error(module), 400).value < 0.01

    bias = module.bias
    result = evolve(module, lambda _: error(module) + 1e-9 * bias.sum(), 60)
    assert not result.batched


def test_a_loss_may_read_its_value_now_and_then():
    calls, printed = itertools.count(1), []

    def chatty(module):
        value = error(module)
        if next(calls) % 10 == 0:
            printed.append(f"{value:.3f} {value.item()}")
        return value

    assert evolve(nn.Linear(3, 1), chatty, 400).value < 0.01 and printed


@pytest.mark.parametrize("scale", [0, 1e-3, 1e3])
def test_the_scale_of_the_answer_is_found(scale):
    module = nn.Linear(3, 1, bias=False)
    nn.init.zeros_(module.weight)
    evolve(module, lambda module: (module.weight[0] - scale * SLOPES).square().sum(), 1500)
    assert torch.allclose(module.weight[0], scale * SLOPES, atol=0.02 * scale)


@pytest.mark.parametrize("noise", [np.random.default_rng(0).normal, random.gauss])
def test_the_luckiest_sample_is_not_the_result(noise):
    module, seen = nn.Linear(3, 1), []

    def noisy(module):
        true = error(module).item()
        seen.append((true + noise(0, 1), true))
        return seen[-1][0]

    result = evolve(module, noisy, 2000)
    assert result.noisy and result.history[-1].best < -2
    assert error(module) < 0.2 and abs(result.value) < 0.7
    assert error(module) < np.mean([true for _, true in sorted(seen)[:10]])


def test_dropout_is_batched_and_global_state_is_left_as_found():
    def state():
        numbers = torch.get_rng_state().tolist(), random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
        return numbers, torch.get_num_threads(), torch.is_grad_enabled()

    first = network(nn.Dropout(0.2))
    second, third, before = copy.deepcopy(first), copy.deepcopy(first), state()
    result = evolve(first, error, 100, seed=1)
    assert state() == before and result.noisy and result.batched
    torch.rand(3)
    evolve(second, error, 100, seed=1)
    evolve(third, error, 100, seed=2)
    assert same_state(first, second) and not same_state(first, third)


def test_nan_counts_as_worst():
    module = nn.Linear(3, 1)
    result = evolve(module, lambda m: torch.where(m.weight[0, 0] > 1, math.nan, error(m)), 800)
    assert 0.8 < module.weight[0, 0] <= 1 and result.value < 0.5

    before = copy.deepcopy(module)
    with pytest.raises(UserError, match="NaN or infinite"):
        evolve(module, lambda _: math.nan, 80)
    assert same_state(module, before)


@pytest.mark.parametrize("failure", [KeyboardInterrupt, RuntimeError])
@pytest.mark.parametrize("calls", [0, 3, 100])
def test_a_failure_leaves_the_best_so_far(failure, calls):
    module, seen = network(nn.BatchNorm1d(4)), []
    before = copy.deepcopy(module)

    def failing(module):
        seen.append(error(module.eval()).item())
        if len(seen) > calls:
            raise failure
        return seen[-1]

    with pytest.raises(failure):
        evolve(module, failing, 300)
    assert module.training and torch.is_grad_enabled()
    if calls < 100:
        assert same_state(module, before)
    else:
        assert error(module.eval()).item() in sorted(seen)[:8]


def test_a_callback_sees_the_best_so_far_and_can_stop():
    module = network()

    def check(generation):
        assert error(module).item() == pytest.approx(generation.best, rel=1e-5)
        return generation.evaluations > 100

    assert 100 < evolve(module, error, 1000, callback=check).evaluations < 130


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"module": "net"}, "must be a torch.nn.Module"),
        ({"module": nn.Tanh()}, "no trainable parameter"),
        ({"module": nn.LazyLinear(1)}, "no shape yet"),
        ({"module": nn.Linear(3, 1, dtype=torch.cfloat)}, "finite, real numbers"),
        ({"loss": 0.5}, "must be a function"),
        ({"loss": lambda module: None}, "returned None"),
        ({"loss": lambda module: module(INPUTS)}, "returned 24 numbers"),
        ({"mode": "maximum"}, "no mode"),
        ({"evaluations": 0}, "evaluations must be"),
        ({"optimizer": "pgpe"}, "no optimizer"),
        ({"sigma": 0.5}, "takes only `population`"),
        ({"seed": None, "out": "folder"}, "only with a `seed`"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(UserError, match=message):
        evolve(**{"module": network(), "loss": error} | arguments)
