"""The tables that go with one kind of problem: designs, fronts, BBOB and the CEC suites."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from raymeta.analysis import running_times
from raymeta.problems import Problem
from raymeta.studies.compare.functions import FunctionBenchmark
from raymeta.studies.compare.records import Run
from raymeta.studies.compare.schedule import Complexity

MOST_VARIABLES = 100  # of a design that is listed in a table


def best_designs(benchmark: FunctionBenchmark, runs: Sequence[Run]) -> list[dict[str, Any]]:
    """Under constraints: the cost, the variables and the constraints of each optimizer's best run."""
    problem = benchmark.problem
    if not problem.constrained or problem.objectives > 1 or problem.dim > MOST_VARIABLES:
        return []
    sign = benchmark.case.sign
    rows = []
    for own in _by_optimizer([run for run in runs if run.record.solution]):
        best = min(own, key=lambda run: (run.record.columns["violation"], sign * run.record.best))
        quantities = {"cost": best.record.best, **_variables(problem, best.record.solution)}
        quantities |= {f"g{number}": value for number, value in enumerate(best.record.constraints, 1)}
        place = best.place() | {"feasible": best.record.columns["feasible"]}
        rows += [place | {"quantity": name, "value": value} for name, value in quantities.items()]
    return rows


def _variables(problem: Problem, solution: str) -> dict[str, Any]:
    point = json.loads(solution)
    if isinstance(point, dict):  # settings, by their names
        return {name: value for name, value in point.items() if isinstance(value, int | float)}
    names = problem.variable_names or [f"x{number}" for number in range(1, len(point) + 1)]
    return dict(zip(names, point, strict=True))


def fronts(benchmark: FunctionBenchmark, runs: Sequence[Run]) -> list[dict[str, Any]]:
    """With several objectives: a row for each point of each run's front."""
    names = benchmark.problem.objective_names
    return [
        run.place() | dict(zip(names, values, strict=True)) | {"solution": solution}
        for run in runs
        if run.record.front is not None
        for values, solution in zip(run.record.front, run.record.front_solutions, strict=True)
    ]


def expected_running_times(benchmark: FunctionBenchmark, runs: Sequence[Run]) -> list[dict[str, Any]]:
    """On BBOB: a row for each optimizer and tabulated target."""
    rows = []
    for own in _by_optimizer([run for run in runs if run.record.hits is not None]):
        hits = np.array([run.record.hits for run in own])
        times = running_times.expected_running_times(hits, benchmark.evaluations)
        place = {"problem": benchmark.case.problem, "dim": benchmark.case.dim, "optimizer": own[0].optimizer}
        for target in running_times.TABULATED:
            result = {
                "target": float(f"{running_times.TARGETS[target]:.0e}"),
                "ert": times[target],
                "successes": int(np.isfinite(hits[:, target]).sum()),
                "runs": len(own),
            }
            rows.append(place | result)
    return rows


def complexity(times: Sequence[Complexity]) -> pd.DataFrame:
    """The CEC protocol's seconds, and its measure of an optimizer's own cost."""
    table = pd.DataFrame(times)
    return table.assign(complexity=(table["t2"] - table["t1"]) / table["t0"])


def _by_optimizer(runs: Sequence[Run]) -> list[list[Run]]:
    groups: dict[str, list[Run]] = {}
    for run in runs:
        groups.setdefault(run.optimizer, []).append(run)
    return list(groups.values())
