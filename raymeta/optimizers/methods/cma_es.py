"""Hansen and Ostermeier (2001), with the restarts of Auger and Hansen (2005)."""

import math
from collections.abc import Generator

import numpy as np

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.covariance import SearchDistribution
from raymeta.optimizers.folding import fold, unfold
from raymeta.optimizers.parameters import parameter

MOST_GROWTH = 64  # of the population, over all restarts


class CMAES(Optimizer):
    """Covariance matrix adaptation, restarted with twice the population whenever it converges."""

    min_population = 4
    sigma = parameter(0.3, 1e-12, 10)  # the first step size, as a share of each range

    def usual_population(self) -> int:
        return usual_size(self.dim)

    def search(self) -> Search:
        yield from self.start()
        self.agents = None
        normal = SearchDistribution(unfold(self.box.to_unit(self.best_point)), self.sigma, self.population)
        for _tau in self.schedule():
            yield from generation(self, normal)
            if normal.converged:
                size = min(2 * normal.size, MOST_GROWTH * self.population)
                normal = SearchDistribution(self.rng.random(self.dim), self.sigma, size)


def usual_size(dim: int) -> int:
    return 4 + int(3 * math.log(dim))


def generation(optimizer: Optimizer, normal: SearchDistribution) -> Generator[Array, Array, Array]:
    """Evaluate a sample of the distribution, folded into the box, and learn from it. Returns the values."""
    box = optimizer.box
    points = box.clip(box.from_unit(fold(normal.sample(optimizer.rng))))
    proposed = points.tobytes()
    values = yield points
    if points.tobytes() != proposed:  # the caller has overwritten some
        rows = (points != np.frombuffer(proposed).reshape(points.shape)).any(axis=1)
        normal.inject(rows, unfold(box.to_unit(points[rows]), near=normal.mean))
    normal.update(values)
    return values
