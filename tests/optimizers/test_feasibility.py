import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from raymeta import Optimizer, UserError, optimizers
from raymeta.optimizers.feasibility import FeasibilityRule

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


class Cloud(Optimizer):
    def search(self):
        x, f = yield from self.start()
        for tau in self.schedule():
            y = x[f.argmin()] + (1 - tau) * self.rng.standard_normal(x.shape)
            values = yield y
            x[values < f], f[values < f] = y[values < f], values[values < f]


def run(name, cost=1.0, units=(1.0, 1.0), evaluations=400):
    """The least |x|^2 with both coordinates at least 1."""
    optimizer = optimizers.create(name, [(-5, 5)] * 2, evaluations=evaluations, seed=1, default_population=10)
    seen = []
    while not optimizer.done:
        seen.append(x := optimizer.ask())
        optimizer.tell(cost * (x * x).sum(axis=1), (1 - x) * units)
    return optimizer, np.concatenate(seen)


@pytest.mark.parametrize("name", [*optimizers.NAMES, Cloud])
def test_the_best_point_is_the_best_feasible_one(name):
    optimizer, seen = run(name, cost=1e12, evaluations=40 if name in ("tpe", "gp", "auto") else 400)
    feasible = seen[(seen >= 1).all(axis=1)]
    assert optimizer.best_violation == 0
    assert optimizer.best_value == 1e12 * (feasible * feasible).sum(axis=1).min()


@pytest.mark.parametrize("name", ["de", "pso", "ahala", "gwo", "cma-es", "hill-climbing", Cloud])
def test_units_do_not_change_the_search(name):
    plain, points = run(name, evaluations=1000)
    assert plain.best_point == pytest.approx([1, 1], abs=0.1)
    assert np.array_equal(points, run(name, 2.0**40, (2.0**-60, 2.0**30), 1000)[1])


@given(st.lists(st.tuples(st.floats(-1e90, 1e90), st.integers(-5, 5)), min_size=2, max_size=8))
def test_fitness_orders_points_as_debs_rule_does(rows):
    values, limits = np.transpose(rows).astype(float)
    fitness = FeasibilityRule().fitness(values, limits)
    keys = [(limit, 0) if limit > 0 else (0, value) for value, limit in rows]
    assert (fitness[:, None] < fitness).tolist() == [[a < b for b in keys] for a in keys]


def test_without_a_feasible_point_the_least_violating_is_kept():
    optimizer = optimizers.create("random", [(0, 1)], evaluations=6, population=3)
    optimizer.ask()
    optimizer.tell([np.nan] * 3, [np.nan] * 3)
    assert optimizer.best_violation == optimizer.best_value == np.inf
    points = optimizer.ask()
    optimizer.tell([1, 2, 0], [[3, -1], [0.5, 0.25], [np.nan, -1]])
    assert (optimizer.best_value, optimizer.best_violation, optimizer.best_point) == (2, 0.75, points[1])


@pytest.mark.parametrize("constraints", [[True, False], [0.0], [[1, 2, 3]] * 2])
def test_unusable_constraints_are_refused(constraints):
    optimizer = optimizers.create("random", [(0, 1)], evaluations=6, population=2)
    optimizer.ask()
    optimizer.tell([1, 2], [0, 1])
    optimizer.ask()
    with pytest.raises(UserError, match="constraints"):
        optimizer.tell([1, 2], constraints)
