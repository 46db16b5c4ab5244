"""The default for cheap functions, and its parts: each finishes the kind of function that it is there for."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import lsq_linear, rosen
from scipy.stats import ortho_group

from raymeta import Optimizer, optimizers, problems
from raymeta.optimizers import Needs
from raymeta.optimizers.folding import fold, unfold
from raymeta.optimizers.methods.portfolio import FEW_STEPS
from raymeta.optimizers.sqp import Descent

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

DIM = 6
BOX = [(-5, 5)] * DIM
ROTATION = ortho_group.rvs(DIM, random_state=0)
OPTIMUM = np.linspace(-3, 4, DIM)


def stretched(x, ratio):
    return (x - OPTIMUM) @ ROTATION * np.geomspace(1, ratio, DIM)


def ellipsoid(x, ratio=1e3):
    return np.square(stretched(x, ratio)).sum(axis=1)


def spent_until(target, spec, function, evaluations, seed=0):
    """The evaluations after which the best value is at most `target`, or infinity."""
    optimizer = optimizers.create(spec, BOX, evaluations=evaluations, seed=seed)
    while not optimizer.done:
        optimizer.tell(function(optimizer.ask()))
        if optimizer.best_value <= target:
            return optimizer.spent
    return np.inf


class OneDescent(Optimizer):
    def search(self):
        self.descent = Descent(self, self.best_point)
        yield from self.descent.run(self.evaluations)
        self.needed = self.spent
        while True:
            yield self.box.sample(self.rng, 1000)


def descended(function, seed=0):
    optimizer = OneDescent(BOX, evaluations=3000, seed=seed)
    while not optimizer.done:
        optimizer.tell(function(optimizer.ask()))
    return optimizer


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1, 1000), (1e-20, 0), (1e20, -1e22)])
def test_a_descent_reaches_the_floor_of_a_narrow_valley_in_any_unit(unit, offset):
    optimizer = descended(lambda x: unit * ellipsoid(x, 1e4) + offset)
    assert ellipsoid(optimizer.best_point[None], 1e4) < 1e-9
    assert optimizer.descent.converged and optimizer.needed < 500


@pytest.mark.parametrize("seed", range(5))
def test_a_descent_finds_the_minimum_on_the_bounds_that_scipy_finds(seed):
    rng = np.random.default_rng(seed)
    matrix = np.geomspace(1, 300, DIM)[:, None] * ROTATION
    wanted = matrix @ rng.uniform(-9, 9, DIM)
    expected = lsq_linear(matrix, wanted, bounds=(-5, 5), method="bvls").x
    optimizer = descended(lambda x: np.square(x @ matrix.T - wanted).sum(axis=1), seed)
    assert optimizer.best_point == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("kind", ["plateau", "noise", "undefined"])
def test_a_descent_soon_sees_that_there_are_no_slopes(kind):
    rng = np.random.default_rng(0)
    functions = {
        "plateau": lambda x: ellipsoid(x.round()),
        "noise": lambda x: ellipsoid(x) * rng.uniform(1, 1.1, len(x)),
        "undefined": lambda x: np.full(len(x), np.nan),
    }
    optimizer = descended(functions[kind])
    assert optimizer.descent.steps < FEW_STEPS and not optimizer.descent.converged


HARD_BOWLS = {
    "curved": (lambda x: rosen(x.T - 1), 1500),
    "ill-conditioned": (ellipsoid, 600),
    "ridge": (lambda x: stretched(x, 3)[:, 0] ** 2 + np.linalg.norm(stretched(x, 3)[:, 1:], axis=1), 1500),
    "kinked": (lambda x: np.abs(stretched(x, 100)).sum(axis=1), 6000),
    "terraced": (lambda x: np.square(stretched(x, 30).round()).sum(axis=1), 3000),
    "noisy": (lambda x: ellipsoid(x, 100) * (1 + 0.01 * np.sin(1e12 * x.sum(axis=1))), 4000),
}


@pytest.mark.parametrize("kind", HARD_BOWLS)
def test_auto_finishes_a_hard_bowl(kind):
    function, enough = HARD_BOWLS[kind]
    assert np.median([spent_until(1e-8, "auto", function, 6000, seed) for seed in range(3)]) <= enough


def test_auto_finds_the_lowest_of_many_minima():
    def rastrigin(x):
        z = x - OPTIMUM
        return (z * z + 10 - 10 * np.cos(2 * np.pi * z)).sum(axis=1)

    assert spent_until(1e-8, "auto", rastrigin, 10_000) <= 10_000


def test_auto_obeys_constraints_of_which_it_was_not_warned():
    problem = problems.get("spring")
    optimizer = optimizers.create("auto", problem.bounds, evaluations=5000, seed=0)
    while not optimizer.done:
        optimizer.tell(*problem.evaluate(optimizer.ask()))
    assert optimizer.best_violation == 0
    assert optimizer.best_value == pytest.approx(problem.optimum, rel=1e-8)


@pytest.mark.parametrize(
    ("needs", "label"),
    [
        (Needs(5000, 10), "portfolio"),
        (Needs(5000, 1000), "es"),
        (Needs(50_000, 1000), "portfolio"),
        (Needs(5000, 10, constrained=True), "shade-sqp"),
        (Needs(5000, 10, costly=True), "shade-sqp:local=0.0"),
    ],
)
def test_what_auto_stands_for_on_a_large_budget(needs, label):
    assert optimizers.choose("auto", needs).label == label


def test_auto_stays_binary_in_any_dimension():
    assert optimizers.choose("auto:transfer=v2", Needs(5000, 1000)).label == "shade-sqp:transfer=v2"


@given(st.floats(-50, 50), st.floats(0, 1))
def test_unfolding_gives_the_nearest_point_that_folds_back(near, share):
    point = unfold(np.array([share]), near)
    assert fold(point) == pytest.approx(share, abs=1e-12)
    assert abs(point[0] - near) <= 1.02 + 1e-9  # the width of a mirror image
    assert -1e-12 <= fold(np.array([near]))[0] <= 1 + 1e-12


def test_cma_es_converges_on_a_corner_as_fast_as_on_a_bowl():
    def typical(function):
        return np.median([spent_until(1e-8, "cma-es", function, 5000, seed) for seed in range(5)])

    assert typical(lambda x: (5 - x).sum(axis=1)) < 1.3 * typical(lambda x: ellipsoid(x, 1))


def test_cma_es_soon_restarts_on_a_plateau():
    optimizer = optimizers.create("cma-es", BOX, evaluations=100, seed=0)
    for _ in range(3):
        optimizer.tell(np.ones(len(optimizer.ask())))
    assert len(optimizer.ask()) == 2 * optimizer.population
