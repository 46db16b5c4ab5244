"""The CEC functions as problems: their definitions, joined to the organisers' shifts and rotations."""

from functools import cache, cached_property, partial
from importlib.metadata import distribution
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from raymeta.errors import UserError
from raymeta.extras import require
from raymeta.problems import cec_kernel
from raymeta.problems.cec_suites import SUITES, Base, Function
from raymeta.problems.problem import SOLVED, Problem


class CECProblem(Problem):
    """A function of a CEC suite, on [-100, 100]^dim."""

    function: Any

    def evaluate(self, points: ArrayLike) -> tuple[np.ndarray, None]:
        """Without the copy and the checks of a user's function, which take as long as a small batch."""
        points = np.asarray(points, np.float64, "C")
        if points.ndim != 2 or points.shape[1] != self.dim:
            points = self._prepared(points)
        frames, terms, bias = self.tables
        return cec_kernel.evaluate(frames, terms, bias, points), None

    @cached_property
    def tables(self) -> tuple[np.ndarray, np.ndarray, float]:
        return _data(*self.function.args)


def cec_problem(suite: str, number: int, dim: int) -> Problem:
    """A function of "cec2017", "cec2021" or "cec2022", numbered as in the organisers' code."""
    require("opfunu", f"The {suite} suite, for the organisers' shifts and rotations,")
    bias, function = SUITES[suite].functions[number]
    dims = SUITES[suite].dims
    has_plane = not any(each.is_hybrid for each in function)  # the organisers also give these in 2 dimensions
    if dim not in dims and not (dim == 2 and has_plane):
        raise UserError(
            f"{suite.upper()} is defined in {', '.join(map(str, dims[:-1]))} and {dims[-1]} dimensions, "
            f"not in {dim}. Set dim to one of those."
        )
    return CECProblem(
        partial(_evaluate, suite, number, dim),
        [(-100, 100)] * dim,
        name=f"{suite}-f{number}",
        optimum=bias,
        tolerance=SOLVED,
    )


def _evaluate(suite: str, number: int, dim: int, points: np.ndarray) -> np.ndarray:
    return cec_kernel.evaluate(*_data(suite, number, dim), points)


@cache
def _data(suite: str, number: int, dim: int) -> tuple[np.ndarray, np.ndarray, float]:
    bias, function = SUITES[suite].functions[number]
    return _frames(suite, number, dim), _terms(function, dim), float(bias)


def _frames(suite: str, number: int, dim: int) -> np.ndarray:
    """Each component's rotation above its shift: (components, dim + 1, dim)."""
    _, function = SUITES[suite].functions[number]
    count = len(function)
    shifts = _read(suite, f"shift_data_{number}", count)[:, None, :dim]
    rotations = _read(suite, f"M_{number}_D{dim}", count * dim).reshape(count, dim, dim)
    if function[0].is_hybrid:  # shuffling the result is shuffling the rotation's rows
        orders = _read(suite, f"shuffle_data_{number}_D{dim}").reshape(-1, dim, 1)[:count].astype(int) - 1
        rotations = np.take_along_axis(rotations, orders, axis=1)
    elif function[0].tenths[0][0] == Base.LUNACEK:
        rotations = rotations * np.copysign(0.2, shifts)
    return np.ascontiguousarray(np.concatenate([rotations, shifts], axis=1))


def _terms(function: Function, dim: int) -> np.ndarray:
    """A row for each base function, in the columns that `cec_kernel` names."""
    rows = []
    for component in function:
        stop = 0
        for base, tenths in component.tenths:
            start = stop
            stop = stop + tenths * dim // 10
            rows.append([base, start, stop, *component[1:]])
    return np.array(rows, float)


def _read(suite: str, name: str, rows: int | None = None) -> np.ndarray:
    """One of the organisers' data files, which opfunu ships. opfunu itself is not imported."""
    file = distribution("opfunu").locate_file(f"opfunu/cec_based/data_{suite.removeprefix('cec')}/{name}.txt")
    return np.loadtxt(str(file), ndmin=2, max_rows=rows)
