"""Gao (2023)."""

import math

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.draws import levy
from raymeta.optimizers.parameters import parameter


class PSA(Optimizer):
    """PID-based search: a controller steers each agent's gap to the best point towards zero."""

    proportional = parameter(1.0, 0, 10)
    integral = parameter(0.5, 0, 10)
    derivative = parameter(1.2, 0, 10)

    def search(self) -> Search:
        x, _ = yield from self.start()
        total = max(2.0, self.evaluations / len(x))  # T
        previous = x
        e1 = self.best_point - x
        for tau in self.schedule():
            e2 = e1  # the gaps of two iterations ago, of the last one, and of now
            e1 = self.best_point - previous
            e = self.best_point - x
            u = self.rng.random((4, len(x), 1))
            control = (
                (self.proportional * u[0]) * (e - e1)
                + (self.integral * u[1]) * e
                + (self.derivative * u[2]) * (e - 2 * e1 + e2)
            )
            reach = (math.log(total * (1 - tau) + 2) / math.log(total)) ** 2
            zero_output = (math.cos(1 - tau) + reach * self.rng.random(x.shape) * levy(self.rng, x.shape)) * e
            share = math.cos(tau) * u[3]
            previous = x
            x = x + zero_output + share * (control - zero_output)
            yield x
            self.agents = x
