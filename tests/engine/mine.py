"""A user's own module, for the tests to copy into a working folder. Files in the home folder steer it."""

import os
import time
from pathlib import Path

import raymeta


class Walk(raymeta.Optimizer):
    default_population = 4

    def search(self):
        yield from self.start()
        while True:
            yield self.best_point + self.rng.normal(0, 0.3, (self.population, self.dim))


def logged_bowl(x):
    """Notes its process in ~/evaluated, then waits while that log is as long as ~/hold says."""
    log, hold = Path.home() / "evaluated", Path.home() / "hold"
    with log.open("a") as stream:
        print(os.getpid(), file=stream)
    while len(log.read_text().split()) >= limit(hold):
        time.sleep(0.05)
    return float(((x - 0.3) ** 2).sum())


def limit(hold):
    try:
        return int(hold.read_text())
    except FileNotFoundError:
        return float("inf")


def picky_bowl(x):
    if x[0] > 0:
        raise ArithmeticError("too far right")
    return float((x**2).sum())


def broken_bowl(x):
    raise ArithmeticError("always wrong")


bowl = raymeta.Problem(logged_bowl, [(-1, 1)] * 3, vectorized=False, costly=True)
picky = raymeta.Problem(picky_bowl, [(-1, 1)] * 3, vectorized=False, costly=True)
broken = raymeta.Problem(broken_bowl, [(-1, 1)] * 3, vectorized=False, costly=True)
