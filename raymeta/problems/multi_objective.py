"""ZDT1 to ZDT3 (Zitzler, Deb and Thiele 2000) and DTLZ2 (Deb, Thiele, Laumanns and Zitzler 2002)."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from raymeta.errors import UserError
from raymeta.problems.problem import Problem

REFERENCE = 1.1  # in each objective: a tenth beyond the worst value on the true front


def _zdt(shape: Callable[[np.ndarray, np.ndarray], np.ndarray], x: np.ndarray) -> np.ndarray:
    first = x[:, 0]
    g = 1 + 9 * x[:, 1:].mean(axis=1)
    return np.column_stack([first, g * shape(first / g, first)])


def _convex(ratio: np.ndarray, _first: np.ndarray) -> np.ndarray:
    return 1 - np.sqrt(ratio)


def _concave(ratio: np.ndarray, _first: np.ndarray) -> np.ndarray:
    return 1 - ratio * ratio


def _broken(ratio: np.ndarray, first: np.ndarray) -> np.ndarray:
    return 1 - np.sqrt(ratio) - ratio * np.sin(10 * np.pi * first)


def dtlz2(x: np.ndarray) -> np.ndarray:
    radius = 1 + np.square(x[:, 2:] - 0.5).sum(axis=1)
    up, around = np.pi / 2 * x[:, :2].T
    flat = radius * np.cos(up)
    return np.column_stack([flat * np.cos(around), flat * np.sin(around), radius * np.sin(up)])


class Definition(NamedTuple):
    function: Callable[[np.ndarray], np.ndarray]
    objectives: int
    usual_dim: int  # that of its paper


DEFINITIONS = {
    "zdt1": Definition(partial(_zdt, _convex), 2, 30),
    "zdt2": Definition(partial(_zdt, _concave), 2, 30),
    "zdt3": Definition(partial(_zdt, _broken), 2, 30),
    "dtlz2": Definition(dtlz2, 3, 12),
}


def multi_objective_problem(name: str, dim: int | None) -> Problem:
    function, objectives, usual_dim = DEFINITIONS[name]
    dim = dim or usual_dim
    if dim < objectives:
        raise UserError(f"{name} needs at least {objectives} dimensions, not {dim}.")
    corner = [REFERENCE] * objectives
    return Problem(function, [(0, 1)] * dim, name=name, objectives=objectives, reference_point=corner)
