"""The 18 functions of the LGWO paper, from Yao, Liu and Lin (1999). Each maps (n, dim) to (n,)."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from raymeta.problems.problem import SOLVED, Problem
from raymeta.seeds import derive_seed

FOXHOLES = np.array([(g, h) for h in range(-32, 33, 16) for g in range(-32, 33, 16)], float)
KOWALIK_RATES = np.array(
    [0.1957, 0.1947, 0.1735, 0.16, 0.0844, 0.0627, 0.0456, 0.0342, 0.0323, 0.0235, 0.0246]
)
KOWALIK_DOSES = np.array([0.25, 0.5, 1, 2, 4, 6, 8, 10, 12, 14, 16])
HARTMANN_DEPTHS = np.array([1, 1.2, 3, 3.2])
HARTMANN_SLOPES = np.array([(3, 10, 30), (0.1, 10, 35)] * 2)
HARTMANN_CENTRES = np.array(
    [(0.3689, 0.117, 0.2673), (0.4699, 0.4387, 0.747), (0.1091, 0.8732, 0.5547), (0.03815, 0.5743, 0.8828)]
)


def sphere(x: np.ndarray) -> np.ndarray:
    return (x * x).sum(axis=1)


def schwefel_2_22(x: np.ndarray) -> np.ndarray:
    size = np.abs(x)
    with np.errstate(over="ignore"):
        return size.sum(axis=1) + size.prod(axis=1)


def schwefel_1_2(x: np.ndarray) -> np.ndarray:
    return sphere(x.cumsum(axis=1))


def schwefel_2_21(x: np.ndarray) -> np.ndarray:
    return np.abs(x).max(axis=1)


def rosenbrock(x: np.ndarray) -> np.ndarray:
    return (100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (x[:, :-1] - 1) ** 2).sum(axis=1)


def quartic(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return (np.arange(1, x.shape[1] + 1) * (x * x) ** 2).sum(axis=1) + rng.random(len(x))


def schwefel_2_26(x: np.ndarray) -> np.ndarray:
    return -(x * np.sin(np.sqrt(np.abs(x)))).sum(axis=1)


def rastrigin(x: np.ndarray) -> np.ndarray:
    return (x * x + 10 - 10 * np.cos(2 * np.pi * x)).sum(axis=1)


def ackley(x: np.ndarray) -> np.ndarray:
    funnel = 20 - 20 * np.exp(-0.2 * np.sqrt(sphere(x) / x.shape[1]))
    return funnel + (np.e - np.exp(np.cos(2 * np.pi * x).sum(axis=1) / x.shape[1]))


def griewank(x: np.ndarray) -> np.ndarray:
    return 1 + sphere(x) / 4000 - np.cos(x / np.sqrt(np.arange(1, x.shape[1] + 1))).prod(axis=1)


def penalized_1(x: np.ndarray) -> np.ndarray:
    z = (x + 1) / 4
    ripple = 10 * np.sin(np.pi * z) ** 2
    chain = (z[:, :-1] ** 2 * (1 + ripple[:, 1:])).sum(axis=1)
    return np.pi / x.shape[1] * (ripple[:, 0] + chain + z[:, -1] ** 2) + _wall(x, 10)


def penalized_2(x: np.ndarray) -> np.ndarray:
    ripple = np.sin(3 * np.pi * x) ** 2
    chain = ((x[:, :-1] - 1) ** 2 * (1 + ripple[:, 1:])).sum(axis=1)
    last = (x[:, -1] - 1) ** 2 * (1 + np.sin(2 * np.pi * x[:, -1]) ** 2)
    return 0.1 * (ripple[:, 0] + chain + last) + _wall(x, 5)


def _wall(x: np.ndarray, at: float) -> np.ndarray:
    return 100 * sphere(np.maximum(np.abs(x) - at, 0) ** 2)


def foxholes(x: np.ndarray) -> np.ndarray:
    squares = (x[:, None] - FOXHOLES) ** 2
    return 1 / (0.002 + (1 / (np.arange(1, 26) + (squares * squares * squares).sum(axis=2))).sum(axis=1))


def kowalik(x: np.ndarray) -> np.ndarray:
    a, b, c, d = x.T[:, :, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        fitted = a * (1 + KOWALIK_DOSES * b) / (1 + KOWALIK_DOSES * c + KOWALIK_DOSES**2 * d)
    return sphere(KOWALIK_RATES - fitted)


def camel(points: np.ndarray) -> np.ndarray:
    x, y = points.T
    return x * x * (4 - 2.1 * x * x + (x * x) ** 2 / 3) + x * y + 4 * y * y * (y * y - 1)


def branin(points: np.ndarray) -> np.ndarray:
    x, y = points.T
    return (y - 5.1 * x * x / (4 * np.pi**2) + 5 * x / np.pi - 6) ** 2 + (10 - 1.25 / np.pi) * np.cos(x) + 10


def goldstein_price(points: np.ndarray) -> np.ndarray:
    x, y = points.T
    s, q = x + y, 2 * x - 3 * y
    return (1 + (s + 1) ** 2 * (19 - 14 * s + 3 * s * s)) * (30 + q * q * (18 - 16 * q + 3 * q * q))


def hartmann_3(x: np.ndarray) -> np.ndarray:
    distances = (HARTMANN_SLOPES * (x[:, None] - HARTMANN_CENTRES) ** 2).sum(axis=2)
    return -(HARTMANN_DEPTHS * np.exp(-distances)).sum(axis=1)


class Definition(NamedTuple):
    function: Callable[..., np.ndarray]
    box: float | list[tuple[float, float]]  # a half-width, for any dimension; or fixed bounds
    optimum: float = 0.0  # for each dimension, where the dimension is free


DEFINITIONS = (
    Definition(sphere, 100),
    Definition(schwefel_2_22, 10),
    Definition(schwefel_1_2, 100),
    Definition(schwefel_2_21, 100),
    Definition(rosenbrock, 30),
    Definition(quartic, 1.28),
    Definition(schwefel_2_26, 500, -418.9828872724338),
    Definition(rastrigin, 5.12),
    Definition(ackley, 32),
    Definition(griewank, 600),
    Definition(penalized_1, 50),
    Definition(penalized_2, 50),
    Definition(foxholes, [(-65.536, 65.536)] * 2, 0.998003837794449),
    Definition(kowalik, [(-5, 5)] * 4, 3.074859878056e-4),
    Definition(camel, [(-5, 5)] * 2, -1.0316284534898774),
    Definition(branin, [(-5, 10), (0, 15)], 1.25 / np.pi),
    Definition(goldstein_price, [(-2, 2)] * 2, 3),
    Definition(hartmann_3, [(0, 1)] * 3, -3.86278214782076),
)
NUMBERS = {each.function.__name__.replace("_", "-"): number for number, each in enumerate(DEFINITIONS, 1)}


def classic_problem(number: int, dim: int, *, shifted: bool = False) -> Problem:
    """Function `number` (1 to 18). The last six have a dimension of their own and ignore `dim`."""
    function, box, optimum = DEFINITIONS[number - 1]
    if isinstance(box, list):
        bounds = np.array(box, float)
    else:
        bounds = np.tile([-box, box], (dim, 1)).astype(float)
        optimum = optimum * dim
    stochastic = function is quartic
    if shifted:
        shift = _shift(number, bounds)
        function = partial(_moved, function, shift)
        if optimum:  # these optima are off-centre already, and some are not the lowest outside their box
            bounds = bounds + shift[:, None]
    return Problem(
        function,
        bounds,
        name=f"classic-shifted-f{number}" if shifted else f"classic-f{number}",
        optimum=optimum,
        tolerance=SOLVED if optimum else 0,  # beside any other optimum, smaller errors are rounding
        stochastic=stochastic,
        family=f"classic-f{number}",
    )


def _shift(number: int, bounds: np.ndarray) -> np.ndarray:
    """A fixed move of 10 to 30% of the box's width along each axis, either way."""
    size, side = np.random.default_rng(derive_seed(0, "classic", number)).random((len(bounds), 2)).T
    return np.copysign(0.1 + 0.2 * size, side - 0.5) * (bounds[:, 1] - bounds[:, 0])


def _moved(function: Callable[..., np.ndarray], shift: np.ndarray, x: np.ndarray, *rng: Any) -> np.ndarray:
    return function(x - shift, *rng)
