"""Ray changes no result, and is not used unasked where it could."""

import random
import threading

import pytest
import torch
from torch import nn

from raymeta import evolve
from raymeta.studies.evolve import evaluator


def evolved(wrap=lambda value: value, **options):
    torch.manual_seed(0)
    module = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(0.2), nn.Linear(8, 1))
    inputs = torch.randn(20, 3)
    result = evolve(module, lambda _: wrap((module(inputs) - random.random()).square().mean()), 70, **options)
    return result, nn.utils.parameters_to_vector(module.parameters()).tolist()


@pytest.fixture
def populations_sent(monkeypatch):
    """With it, every search seems long enough for Ray."""
    for name in ("SECONDS_TO_JUDGE", "LEAST_SECONDS_LEFT", "LEAST_GENERATION_SECONDS"):
        monkeypatch.setattr(evaluator, name, 1e-9)
    monkeypatch.setattr(evaluator, "available_cores", lambda: 2)
    sent, on_ray = [], evaluator.Evaluator._on_ray
    monkeypatch.setattr(evaluator.Evaluator, "_on_ray", lambda *args: sent.append(args[1]) or on_ray(*args))
    return sent


@pytest.mark.ray
@pytest.mark.slow
@pytest.mark.usefixtures("any_ray")
@pytest.mark.parametrize(
    "options", [{"batch": 3}, {"wrap": float}, {"optimizer": "de:population=9", "batch": 2}]
)
def test_the_workers_change_no_bit(options, populations_sent):
    alone = evolved(workers=1, **options)
    assert not populations_sent
    assert evolved(workers=None, **options) == alone
    assert len(populations_sent) > 2
    assert evolved(workers=2, **options) == alone


def test_a_loss_with_a_state_stays_in_this_process(populations_sent):
    seen, lock = [], threading.Lock()
    evolved(lambda value: seen.append(1) or float(value))
    evolved(lambda value: float(value) + lock.locked())
    assert len(seen) == 70 and not populations_sent
