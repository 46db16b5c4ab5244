"""Hansen and Ostermeier (2001), with the restarts of Auger and Hansen (2005)."""

import math

import numpy as np

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.covariance import SearchDistribution
from raymeta.optimizers.parameters import parameter


class CMAES(Optimizer):
    """Covariance matrix adaptation, restarted with twice the population whenever it converges."""

    min_population = 4
    sigma = parameter(0.3, 1e-12, 10)  # the first step size, as a share of each range

    def usual_population(self) -> int:
        return 4 + int(3 * math.log(self.dim))

    def search(self) -> Search:
        yield from self.start()
        self.agents = None
        low = self.box.low.copy()
        width = 2 * self.box.span
        normal = SearchDistribution((self.best_point - low) / self.box.unit, self.sigma, self.population)
        for _tau in self.schedule():
            # The distribution is unbounded, in a space of mirror images of the unit box.
            half = normal.sample(self.rng) / 2
            points = low + width * np.abs(half - np.rint(half))
            proposed = self.box.clip(points).tobytes()
            values = yield points
            if points.tobytes() != proposed:  # some were overwritten: take their images nearest the mean
                rows = (points != np.frombuffer(proposed).reshape(points.shape)).any(axis=1)
                units = (points[rows] - low) / self.box.unit
                centre = 2 * np.rint(normal.mean / 2)
                normal.inject(rows, centre + np.copysign(units, normal.mean - centre))
            normal.update(values)
            if normal.converged:
                size = min(2 * normal.size, 64 * self.population)
                normal = SearchDistribution(self.rng.random(self.dim), self.sigma, size)
