"""A plain install has no torch."""

import sys

import numpy as np
import pytest

from raymeta import NetworkClassifier, UserError
from raymeta.networks import devices, stack

X = np.random.default_rng(0).normal(size=(40, 3))
y = X[:, 0] > 0


@pytest.fixture(autouse=True)
def no_torch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)


@pytest.mark.parametrize("asked", [{"device": "cuda"}, {"precision": "bfloat16"}])
def test_what_needs_torch_gives_the_install_command(asked):
    with pytest.raises(UserError, match=r"needs torch.*pip install.*\[torch\]"):
        NetworkClassifier(**asked).fit(X, y)


def test_auto_does_without_it_even_for_large_work(monkeypatch):
    monkeypatch.setattr(stack, "BFLOAT16_COST", 0)
    monkeypatch.setattr(devices, "GPU_STEP_COST", 0)
    monkeypatch.setattr(devices, "GPU_START_COST", 0)
    auto = NetworkClassifier(device="auto", precision="auto", random_state=0).fit(X, y)
    plain = NetworkClassifier(device="cpu", precision="float32", random_state=0).fit(X, y)
    np.testing.assert_array_equal(auto.weights_, plain.weights_)
