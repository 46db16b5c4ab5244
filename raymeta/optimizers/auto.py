"""What "auto" stands for."""

from typing import Any

from raymeta.optimizers.base import Optimizer
from raymeta.optimizers.parameters import parameter

# gp takes milliseconds a trial, which matters only beside a cheap function.
MODEL_BUDGET, COSTLY_MODEL_BUDGET = 500, 1000
MODEL_DIM = 50


class Auto(Optimizer):
    """gp for small budgets, and beyond them the population method that measures best."""

    multi_objective = True
    lag = parameter(-1, low=-1)  # gp's


def automatic(
    parameters: dict[str, Any],
    evaluations: int,
    dim: int,
    objectives: int,
    constrained: bool,
    costly: bool,
    has_panel: bool,
) -> tuple[str, dict[str, Any]]:
    """The name and parameters of the optimizer for this search. To give a population asks for one."""
    budget = COSTLY_MODEL_BUDGET if costly else MODEL_BUDGET
    if evaluations <= budget and dim <= MODEL_DIM and not has_panel and "population" not in parameters:
        return "gp", parameters
    parameters = {name: value for name, value in parameters.items() if name != "lag"}
    if objectives > 1:
        return "nsga2", parameters
    if has_panel:
        return "ga", parameters
    # A descent keeps few workers busy, and costly functions are seldom smooth enough to repay it.
    return "shade-sqp", parameters | ({"local": 0.0} if costly and not constrained else {})
