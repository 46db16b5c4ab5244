"""Small modules with their losses, on which `evolve` and its peer are compared. This imports no raymeta."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from sklearn.datasets import load_diabetes, load_digits
from torch import Tensor, nn
from torch.nn.functional import cross_entropy


class Task(NamedTuple):
    module: nn.Module
    loss: Callable[[nn.Module], Any]
    evaluations: int = 4000


def digits(rows: int, shape: tuple[int, ...]) -> Callable[[nn.Module], Tensor]:
    data = load_digits()
    images = torch.tensor(data.data[:rows] / 16, dtype=torch.float32).reshape(rows, *shape)
    labels = torch.tensor(data.target[:rows])
    return lambda module: cross_entropy(module(images), labels)


def dense() -> Task:
    return Task(nn.Sequential(nn.Linear(64, 16), nn.ReLU(), nn.Linear(16, 10)), digits(500, (64,)))


def convolutional() -> Task:
    first, second = nn.Conv2d(1, 4, 3, padding=1), nn.Conv2d(4, 8, 3, stride=2)
    module = nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), nn.Flatten(), nn.Linear(72, 10))
    return Task(module, digits(100, (1, 8, 8)), 3000)


def pooled() -> Task:
    layers = (
        nn.Conv2d(1, 8, 3),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(72, 10),
    )
    return Task(nn.Sequential(*layers).eval(), digits(100, (1, 8, 8)), 2000)


class Reader(nn.Module):
    """Reads an image row by row."""

    def __init__(self) -> None:
        super().__init__()
        self.cell = nn.GRU(8, 12, batch_first=True)
        self.head = nn.Linear(12, 10)

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.cell(images)[0][:, -1])


def recurrent() -> Task:
    return Task(Reader(), digits(60, (8, 8)), 1500)


def regression(weight_scale: float, evaluations: int) -> Task:
    """The diabetes table, with its outcome in its own unit."""
    data = load_diabetes()
    inputs = torch.tensor(data.data[:200] / data.data.std(axis=0), dtype=torch.float32)
    outcome = torch.tensor(data.target[:200], dtype=torch.float32)
    module = nn.Sequential(nn.Linear(10, 24), nn.ReLU(), nn.Linear(24, 1))
    with torch.no_grad():
        for parameter in module.parameters():
            parameter *= weight_scale
    return Task(module, lambda module: (module(inputs)[:, 0] - outcome).abs().mean(), evaluations)


def swing_up_cost(policy: nn.Module) -> Tensor:
    """A pendulum whose motor is too weak to lift it at once, from eight angles."""
    angle, speed, cost = torch.linspace(-3, 3, 8), torch.zeros(8), torch.zeros(8)
    for _ in range(30):
        height, lean = angle.cos(), angle.sin()
        torque = policy(torch.stack([height, lean, speed / 4], dim=1))[:, 0].tanh()
        speed = (speed + 1.5 * lean + 0.6 * torque).clamp(-8, 8)
        angle = angle + 0.1 * speed
        cost = cost + (1 - height)
    return cost.mean() / 30


def pendulum() -> Task:
    return Task(nn.Sequential(nn.Linear(3, 16), nn.Tanh(), nn.Linear(16, 1)), swing_up_cost, 1500)


def docking_cost(policy: nn.Module) -> float:
    """Boats that can only thrust and steer must reach the origin. The simulator is NumPy: no batches."""
    bearings = np.linspace(0, 2 * math.pi, 6, endpoint=False)
    place, heading, cost = 2 * np.exp(1j * bearings), 2 * bearings, 0.0
    for _ in range(12):
        ahead = -place * np.exp(-1j * heading)
        seen = torch.tensor(np.stack([ahead.real, ahead.imag], axis=1), dtype=torch.float32)
        thrust, rudder = policy(seen).tanh().numpy().T
        heading = heading + 0.8 * rudder
        place = place + 0.2 * (1 + thrust) * np.exp(1j * heading)
        cost += np.abs(place).mean()
    return cost / 12


def docking() -> Task:
    return Task(nn.Sequential(nn.Linear(2, 16), nn.Tanh(), nn.Linear(16, 2)), docking_cost, 1000)


TASKS: dict[str, Callable[[], Task]] = {
    "dense": dense,
    "pendulum": pendulum,
    "convolutional": convolutional,
    "pooled": pooled,
    "recurrent": recurrent,
    "docking": docking,
    "small weights": partial(regression, 0.01, 1000),
    "large weights": partial(regression, 30, 6000),
}


def make(name: str, seed: int) -> Task:
    torch.manual_seed(seed)
    return TASKS[name]()
