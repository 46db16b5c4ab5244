"""What "auto" stands for, in every kind of search."""

from dataclasses import dataclass
from typing import Any, Literal

from raymeta.optimizers.base import Optimizer
from raymeta.optimizers.covariance import FULL_COVARIANCE_DIM
from raymeta.optimizers.parameters import parameter

# gp takes milliseconds a trial, which matters only beside a cheap function.
MODEL_BUDGET, COSTLY_MODEL_BUDGET = 500, 1000
MODEL_DIM = 50
LEAST_POPULATION = 4  # of the methods for one objective
WIDE_BUDGET = 30  # evaluations a dimension: with so few, in hundreds of dimensions, es gets furthest


class Auto(Optimizer):
    """gp for small budgets, and beyond them the population method that measures best."""

    multi_objective = True
    lag = parameter(-1, low=-1)  # gp's


@dataclass(frozen=True)
class Needs:
    """What is known of a search before it starts. For a panel or weights, the `subject` alone decides."""

    evaluations: int = 0
    dim: int = 0
    objectives: int = 1
    constrained: bool = False
    costly: bool = False
    asynchronous: bool = False
    subject: Literal["settings", "settings and panel", "small networks", "panel", "weights"] = "settings"


def automatic(given: dict[str, Any], needs: Needs) -> tuple[str, dict[str, Any]]:
    """The name and parameters of the optimizer for this search. To give a population asks for one."""
    parameters = {name: value for name, value in given.items() if name != "lag"}
    if needs.subject == "panel":
        return "ga", {"mutations": 2} | parameters
    if needs.subject == "weights":
        return "hgdbo", parameters

    has_panel = needs.subject == "settings and panel"
    budget = COSTLY_MODEL_BUDGET if needs.costly else MODEL_BUDGET
    is_small = needs.evaluations <= budget and needs.dim <= MODEL_DIM
    if is_small and needs.subject == "small networks":
        # The proposals of gp would take much of the time, and on small tables they find no lower loss.
        return "cma-es", {}
    if is_small and not has_panel and "population" not in given:
        return "gp", given

    if needs.objectives > 1:
        return "nsga2", parameters
    if has_panel:
        return "ga", parameters
    if "population" in parameters:
        parameters["population"] = max(parameters["population"], LEAST_POPULATION)
    if needs.asynchronous:
        # A descent needs each result before its next step, whereas CMA-ES takes late ones well.
        return "cma-es", parameters
    if needs.constrained or "transfer" in parameters:
        return "shade-sqp", parameters
    if needs.dim > FULL_COVARIANCE_DIM and needs.evaluations <= WIDE_BUDGET * needs.dim:
        return "es", parameters
    if needs.costly:
        # A descent keeps few workers busy, and costly functions are seldom smooth enough to repay it.
        return "shade-sqp", parameters | {"local": 0.0}
    return "portfolio", parameters
