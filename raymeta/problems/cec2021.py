"""The ten CEC2021 functions as the organisers define them: biased, shifted and rotated."""

from functools import cache, partial
from importlib.metadata import distribution
from typing import NamedTuple

import numpy as np

from raymeta.errors import UserError
from raymeta.problems import cec_kernel as kernel
from raymeta.problems.problem import Problem

SOLVED = 1e-8  # the competition counts a smaller error as zero


class Definition(NamedTuple):
    bias: float
    bases: tuple[int, ...]
    tenths: tuple[int, ...] = ()  # a hybrid: each base function's share of the coordinates
    factors: tuple[float, ...] = ()  # a composition: each base function's scale


DEFINITIONS = {
    1: Definition(100, (kernel.CIGAR,)),
    2: Definition(1100, (kernel.SCHWEFEL,)),
    3: Definition(700, (kernel.LUNACEK,)),
    4: Definition(1900, (kernel.GRIEWANK_ROSENBROCK,)),
    5: Definition(1700, (kernel.SCHWEFEL, kernel.RASTRIGIN, kernel.ELLIPSOID), tenths=(3, 3, 4)),
    6: Definition(
        1600, (kernel.SCHAFFER, kernel.HGBAT, kernel.ROSENBROCK, kernel.SCHWEFEL), tenths=(2, 2, 3, 3)
    ),
    7: Definition(
        2100,
        (kernel.SCHAFFER, kernel.HGBAT, kernel.ROSENBROCK, kernel.SCHWEFEL, kernel.ELLIPSOID),
        tenths=(1, 2, 2, 2, 3),
    ),
    8: Definition(2200, (kernel.RASTRIGIN, kernel.GRIEWANK, kernel.SCHWEFEL), factors=(1, 10, 1)),
    9: Definition(
        2400, (kernel.ACKLEY, kernel.ELLIPSOID, kernel.GRIEWANK, kernel.RASTRIGIN), factors=(10, 1e-6, 10, 1)
    ),
    10: Definition(
        2500,
        (kernel.RASTRIGIN, kernel.HAPPYCAT, kernel.ACKLEY, kernel.DISCUS, kernel.ROSENBROCK),
        factors=(10, 1, 10, 1e-6, 1),
    ),
}


def cec2021_problem(number: int, dim: int) -> Problem:
    """Function `number` (1 to 10) in `dim` dimensions."""
    definition = DEFINITIONS[number]
    if dim not in ((10, 20) if definition.tenths else (2, 10, 20)):
        raise UserError(
            f"CEC2021 is defined in 10 and 20 dimensions, not in {dim}. Use --dim 10 or --dim 20."
        )
    return Problem(
        partial(_evaluate, number, dim),
        [(-100, 100)] * dim,
        name=f"cec2021-f{number}",
        optimum=definition.bias,
        tolerance=SOLVED,
    )


def _evaluate(number: int, dim: int, points: np.ndarray) -> np.ndarray:
    return _function(number, dim)(points)


@cache
def _function(number: int, dim: int) -> partial[np.ndarray]:
    definition = DEFINITIONS[number]
    return partial(kernel.evaluate, _frames(number, dim), _parts(definition, dim), float(definition.bias))


def _frames(number: int, dim: int) -> np.ndarray:
    """Each component's rotation above its shift: (components, dim + 1, dim)."""
    definition = DEFINITIONS[number]
    components = len(definition.factors) or 1
    shifts = _read(f"shift_data_{number}")[:components, None, :dim]
    rotations = _read(f"M_{number}_D{dim}").reshape(-1, dim, dim)[:components]
    if definition.tenths:  # shuffling the result is shuffling the rotation's rows
        rotations = rotations[:, _read(f"shuffle_data_{number}_D{dim}").ravel().astype(int) - 1]
    if definition.bases == (kernel.LUNACEK,):
        rotations = rotations * np.copysign(0.2, shifts)
    return np.ascontiguousarray(np.concatenate([rotations, shifts], axis=1))


def _parts(definition: Definition, dim: int) -> np.ndarray:
    """Each term's base function, range of coordinates and factor: (terms, 4)."""
    sizes = np.array(definition.tenths or 10) * dim // 10
    stops = np.cumsum(sizes)
    columns = np.broadcast_arrays(definition.bases, stops - sizes, stops, definition.factors or 1)
    return np.column_stack(columns).astype(float)


def _read(name: str) -> np.ndarray:
    """One of the organisers' data files, which opfunu ships. opfunu itself is not imported."""
    return np.loadtxt(
        str(distribution("opfunu").locate_file(f"opfunu/cec_based/data_2021/{name}.txt")), ndmin=2
    )
