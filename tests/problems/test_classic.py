import numpy as np
import pytest
from scipy.optimize import minimize, rosen

from raymeta import problems
from raymeta.problems.classic import _shift

MINIMISERS = {
    **dict.fromkeys([1, 2, 3, 4, 8, 9, 10], (0.0,) * 5),
    5: (1,) * 5,
    7: (420.9687,) * 5,
    11: (-1,) * 5,
    12: (1,) * 5,
    13: (-32, -32),
    14: (0.1928, 0.1908, 0.1231, 0.1358),
    15: (0.0898, -0.7127),
    16: (np.pi, 2.275),
    17: (0, -1),
    18: (0.1146, 0.5556, 0.8525),
}


@pytest.mark.parametrize("number", MINIMISERS)
def test_the_published_minimiser_reaches_the_optimum_and_nothing_is_lower(number):
    plain, shifted = (problems.get(f"{suite}-f{number}", dim=5) for suite in ("classic", "classic-shifted"))
    polished = minimize(plain, MINIMISERS[number], method="Nelder-Mead", options={"fatol": 1e-13})
    moved = polished.x + _shift(number, plain.bounds)
    assert polished.fun == pytest.approx(plain.optimum, abs=1e-9)
    assert shifted(moved) == pytest.approx(shifted.optimum, abs=1e-9)
    assert np.all((shifted.bounds[:, 0] < moved) & (moved < shifted.bounds[:, 1]))
    for problem in (plain, shifted):
        points = np.random.default_rng(0).uniform(*problem.bounds.T, (5000, problem.dim))
        assert problem(points).min() > problem.optimum
    assert shifted.error(shifted(np.zeros(shifted.dim))) > 1e-3


@pytest.mark.parametrize(
    ("name", "theirs", "dim"),
    [
        ("ackley", "Ackley01", 6),
        ("griewank", "Griewank", 6),
        ("camel", "CamelSixHump", 2),
        ("branin", "Branin01", 2),
        ("goldstein-price", "GoldsteinPrice", 2),
    ],
)
def test_values_match_opfunus(name, theirs, dim):
    points = np.random.default_rng(0).uniform(-2, 2, (20, dim))
    np.testing.assert_allclose(
        problems.get(name, dim=dim)(points), problems.get(f"opfunu:{theirs}", dim=dim)(points)
    )


def test_values_worked_out_elsewhere():
    x = np.array([1.0, -2.0, 3.0])
    expected = {"sphere": 14, "schwefel-2-22": 12, "schwefel-1-2": 6, "schwefel-2-21": 3, "rastrigin": 14}
    for name, value in (expected | {"rosenbrock": rosen(x), "penalized-2": 1.3}).items():
        assert problems.get(name, dim=3)(x) == pytest.approx(value)
    assert problems.get("penalized-1", dim=2)([11, -1]) == pytest.approx(np.pi / 2 * 9 + 100)


def test_the_quartics_noise_follows_the_seed():
    quartic, points = problems.get("quartic", dim=2), np.ones((4, 2))
    first = quartic.seeded(1)(points)
    assert np.all((first > 3) & (first < 4))
    assert list(first) == list(quartic.seeded(1)(points)) != list(quartic.seeded(2)(points))


def test_suites_keep_fixed_dimensions():
    assert [each.dim for each in problems.expand("classic", dim=30)] == [30] * 12 + [2, 4, 2, 2, 2, 3]
