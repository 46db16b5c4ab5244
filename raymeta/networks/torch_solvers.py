"""Update rules on one buffer of torch weights."""

import torch
from torch import Tensor
from torch.optim.adam import adam

from raymeta.networks.schedule import BETA2, EPSILON, Schedule


class Adam:
    """torch's fused Adam in its functional form. The class costs more than a small network's step."""

    def __init__(self, weights: Tensor, gradient: Tensor, schedule: Schedule) -> None:
        self._weights = weights
        self._gradient = gradient
        self._mean = torch.zeros_like(weights)
        self._square = torch.zeros_like(weights)
        self._steps = weights.new_zeros((), dtype=torch.float32)
        self._schedule = schedule

    def step(self, rate: float) -> None:
        adam(
            [self._weights],
            [self._gradient],
            [self._mean],
            [self._square],
            [],  # only AMSGrad has these
            [self._steps],
            fused=True,
            lr=rate,
            beta1=self._schedule.momentum,
            beta2=BETA2,
            weight_decay=self._schedule.weight_decay,
            eps=EPSILON,
            amsgrad=False,
            maximize=False,
        )


class Momentum:
    """SGD with momentum, as torch.optim.SGD defines it."""

    def __init__(self, weights: Tensor, gradient: Tensor, schedule: Schedule) -> None:
        self._weights, self._gradient = weights, gradient
        self._velocity = torch.zeros_like(weights)
        self._schedule = schedule

    def step(self, rate: float) -> None:
        if self._schedule.weight_decay:
            self._gradient.add_(self._weights, alpha=self._schedule.weight_decay)
        torch.add(self._gradient, self._velocity, alpha=self._schedule.momentum, out=self._velocity)
        self._weights.add_(self._velocity, alpha=-rate)
