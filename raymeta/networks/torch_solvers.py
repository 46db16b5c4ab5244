"""Update rules on one buffer of torch weights."""

import torch
from torch import Tensor

from raymeta.networks.schedule import BETA2, EPSILON, Schedule


class Adam:
    """torch.optim.Adam's fused kernel without its wrapper, which costs more than a small network's step."""

    def __init__(self, weights: Tensor, gradient: Tensor, schedule: Schedule) -> None:
        self._steps = weights.new_zeros((), dtype=torch.float32)
        self._one = torch.ones_like(self._steps)
        moments = [torch.zeros_like(weights)], [torch.zeros_like(weights)]
        self._tensors: tuple[list[Tensor], ...] = (
            [weights],
            [gradient],
            *moments,
            [],
            [self._steps],
        )
        self._schedule = schedule

    def step(self, rate: float) -> None:
        self._steps.add_(self._one)
        torch._fused_adam_(
            *self._tensors,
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
