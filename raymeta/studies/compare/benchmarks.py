"""From the problems that a user names to the benchmarks that are run."""

import re
from collections.abc import Callable, Iterable
from typing import Any, Protocol

from raymeta import problems
from raymeta.analysis.case import Case
from raymeta.engine.plan import Plan
from raymeta.errors import UserError
from raymeta.problems import Problem
from raymeta.studies.compare.algorithms import Algorithm
from raymeta.studies.compare.functions import Budget, FunctionBenchmark
from raymeta.studies.compare.records import Record

TASKS = {
    "select": "Choose a panel of features from --data, and score a classifier on it",
    "wrapper": "As in feature-selection papers: any subset of --data's features, for 5 nearest neighbours",
    "tune": "Choose a network's settings for --data",
    "weights": "Search a network's weights for --data, beside SGD with momentum and Adam",
}


class Benchmark(Protocol):
    """A problem or a task on data, with its budget."""

    case: Case
    evaluations: int
    is_trusted: bool  # whether it runs only our own code
    runs_at_once: int | None

    def seed(self, study_seed: int, run: int) -> int:
        """A run's seed, which is the same for every algorithm."""

    def takes(self, algorithm: Algorithm) -> bool:
        """Whether the algorithm takes part here."""

    def check(self, algorithms: list[Any]) -> None:
        """Refuse now what a run would refuse later."""

    def source(self) -> str:
        """A digest of its definition."""

    def plan(self, algorithm: Any, run: int, seed: int, advance: Callable[[float], None], /) -> Plan[Record]:
        """One run. It calls `advance` with shares that add up to 1."""


def is_task(given: Any) -> bool:
    """Whether this names a task on data, rather than a function."""
    if isinstance(given, str):
        return given.lower() in TASKS
    return hasattr(given, "estimator") or hasattr(given, "fit")


def function_benchmarks(given: Any, dims: list[int | None], budget: Budget) -> list[Benchmark]:
    """The benchmarks that one name or Problem stands for, in each dimension."""
    if isinstance(given, Problem):
        return [FunctionBenchmark(given, budget)]
    if not isinstance(given, str):
        raise UserError(
            f"{given!r} is not a problem. Give a name such as 'cec2021', a raymeta.Problem(function, bounds) "
            "or a raymeta.DataTask."
        )
    found: list[Problem] = []
    for dim in dims:  # a function of fixed dimension comes up each time
        seen = {(each.name, each.dim) for each in found}
        found += [each for each in problems.expand(given, dim=dim) if (each.name, each.dim) not in seen]
    names_bbob_function = re.fullmatch(r"bbob(-f\d+)?", given.lower()) is not None  # and no instance of it
    return [FunctionBenchmark(problem, budget, instance_a_run=names_bbob_function) for problem in found]


def distinct(benchmarks: Iterable[Benchmark]) -> list[Benchmark]:
    """Each benchmark once, as a suite and one of its functions may both be named."""
    by_name: dict[tuple[str, int], Benchmark] = {}
    for benchmark in benchmarks:
        first = by_name.setdefault((benchmark.case.problem, benchmark.case.dim), benchmark)
        repeated = all(
            isinstance(each, FunctionBenchmark) and each.is_built_in for each in (first, benchmark)
        )
        if first is not benchmark and not repeated:
            raise UserError(
                f"Two problems are both called {benchmark.case.problem!r}. Give each its own name."
            )
    if not by_name:
        raise UserError("No problem is named. Give at least one, such as `--problems cec2021`.")
    return list(by_name.values())
