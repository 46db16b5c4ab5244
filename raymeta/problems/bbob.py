"""The 24 noiseless BBOB functions, as the ioh package computes them."""

from functools import cache, partial
from typing import Any

import numpy as np

from raymeta.errors import UserError
from raymeta.extras import require
from raymeta.problems.problem import SOLVED, Problem

FUNCTIONS, MOST_INSTANCES = 24, 10_000
MOST_DIMENSIONS = 640  # ioh builds a dense rotation in cubic time


class BBOBProblem(Problem):
    """Function `number` on [-5, 5]^dim. Each instance has a shift, a rotation and an optimum of its own."""

    def __init__(self, number: int, instance: int, dim: int) -> None:
        require("ioh", "The bbob suite")
        if not 2 <= dim <= MOST_DIMENSIONS:
            raise UserError(f"bbob takes 2 to {MOST_DIMENSIONS} dimensions, not {dim}.")
        if not 1 <= instance <= MOST_INSTANCES:
            raise UserError(f"bbob's instances run from i1 to i{MOST_INSTANCES}, not i{instance}.")
        function = _function(number, instance, dim)
        family = f"bbob-f{number}"
        super().__init__(
            partial(_evaluate, number, instance, dim),
            [(-5, 5)] * dim,
            name=family if instance == 1 else f"{family}-i{instance}",
            optimum=function.optimum.y,
            tolerance=SOLVED,
            family=family,
        )
        self.number = number
        self.instance = instance
        self.title = function.meta_data.name


@cache
def _function(number: int, instance: int, dim: int) -> Any:
    """ioh's object. It cannot be pickled, so each process builds its own."""
    import ioh

    return ioh.get_problem(number, instance, dim, ioh.ProblemClass.BBOB)


def _evaluate(number: int, instance: int, dim: int, points: np.ndarray) -> Any:
    return _function(number, instance, dim)(points) if len(points) else []
