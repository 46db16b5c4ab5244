"""A stand-in for the BAS-ADAM of Khan et al. (2020), built from its abstract."""

from raymeta.optimizers.adam import Adam, probe_slope
from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.parameters import parameter


class BASAdam(Optimizer):
    """Stand-in: one point takes Adam steps along slopes felt by two antennae. It uses no gradient."""

    default_population = 1
    # The antennae's length and Adam's rate, as shares of the mean range.
    first_step = parameter(0.1, 1e-12, 10)
    last_step = parameter(1e-5, 1e-12, 10)

    def search(self) -> Search:
        yield from self.start()
        x = self.best_point
        adam = Adam(self.dim)
        scale = float(self.box.span.mean())
        for tau in self.schedule():
            step = scale * self.first_step * (self.last_step / self.first_step) ** tau
            slope = yield from probe_slope(self.rng, x, step)
            x = x + adam.step(slope, step)
            yield x
            self.agents = x[None]
