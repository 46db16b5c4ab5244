"""What the CEC competitions ask of an entry: runs, budgets, result files and times."""

import math
import re
from collections.abc import Callable, Iterable
from time import perf_counter
from typing import NamedTuple

import numpy as np

from raymeta import optimizers, problems
from raymeta.optimizers import OptimizerSpec
from raymeta.problems import Problem
from raymeta.search.generations import search_here
from raymeta.studies.compare.records import Run

TIMED_RUNS, TIMED_EVALUATIONS = 5, 200_000


class Protocol(NamedTuple):
    suite: str
    runs: int
    budget: Callable[[int], int]  # of the dimension
    shares: Callable[[int], np.ndarray]  # of the budget, at which errors are recorded
    lists_solved_at: bool  # whether a last row says after how many evaluations each run was solved
    timed_function: int
    t0_loops: int

    def counts(self, dim: int, evaluations: int) -> np.ndarray:
        counts = np.floor(np.round(self.shares(dim) * evaluations, 6))
        return np.maximum(counts, 1).astype(np.int64)


def _budget_since_2021(dim: int) -> int:
    return 200_000 if dim <= 10 else 1_000_000


def _shares_since_2021(dim: int) -> np.ndarray:
    return float(dim) ** (np.arange(16) / 5 - 3)


def _shares_of_2017(dim: int) -> np.ndarray:
    return np.array([1, 2, 3, 5, *range(10, 101, 10)]) / 100


PROTOCOLS = {
    "cec2017": Protocol("cec2017", 51, lambda dim: 10_000 * dim, _shares_of_2017, False, 18, 1_000_000),
    "cec2021": Protocol("cec2021", 30, _budget_since_2021, _shares_since_2021, False, 1, 200_000),
    "cec2022": Protocol("cec2022", 30, _budget_since_2021, _shares_since_2021, True, 1, 200_000),
}


def protocol_of(problem: Problem) -> Protocol | None:
    """The competition's, if this is one of its functions. A user's own problem may bear such a name."""
    suite = problem.name.partition("-f")[0]
    is_ours = type(problem).__module__ == "raymeta.problems.cec"  # whose import would load numba
    return PROTOCOLS.get(suite) if is_ours else None


def result_files(runs: Iterable[Run]) -> dict[str, str]:
    """A matrix for each optimizer, function and dimension, with a column a run, by its path."""
    stems: dict[str, str] = {}
    columns: dict[str, list[np.ndarray]] = {}
    for run in runs:
        if run.record.protocol is None:
            continue
        if run.optimizer not in stems:
            stems[run.optimizer] = _new_stem(run.optimizer, stems.values())
        suite, _, number = run.problem.partition("-f")
        column = run.record.protocol if PROTOCOLS[suite].lists_solved_at else run.record.protocol[:-1]
        columns.setdefault(f"{suite}/{stems[run.optimizer]}_{number}_{run.dim}.txt", []).append(column)
    return {path: "".join(map(_line, np.transpose(each))) for path, each in columns.items()}


def _new_stem(name: str, taken: Iterable[str]) -> str:
    """The name as part of a file's, unlike the others even on a disk that ignores case."""
    stem = re.sub(r"[^\w+]+", "-", name).strip("-")[:50] or "optimizer"
    folded = {each.casefold() for each in taken}
    return f"{stem}-{len(folded) + 1}" if stem.casefold() in folded else stem


def _line(numbers: np.ndarray) -> str:
    return " ".join(f"{number:.17g}" for number in numbers) + "\n"


class Timing(NamedTuple):
    """The mean seconds of the timed runs."""

    t1: float  # in the function
    t2: float  # in all


def time_arithmetic(loops: int) -> float:
    """T0, the organisers' yardstick of a language and a machine."""
    start = perf_counter()
    for number in range(1, loops + 1):
        x = 0.55 + number  # begun anew, as x would shrink to 0 and have no logarithm
        x = x + x
        x = x / 2
        x = x * x
        x = math.sqrt(x)
        x = math.log(x)
        x = math.exp(x)
        x = x / (x + 2)
    return perf_counter() - start


def time_optimizer(spec: OptimizerSpec, suite: str, dim: int) -> Timing:
    """T1 is taken within the runs of T2, since the function's time depends on the size of the batches."""
    problem = problems.get(f"{suite}-f{PROTOCOLS[suite].timed_function}", dim=dim)
    problem(problem.bounds.T)  # which loads its data and its compiled code
    in_function = 0.0

    def timed(points: np.ndarray) -> np.ndarray:
        nonlocal in_function
        start = perf_counter()
        values, _ = problem.evaluate(points)
        in_function += perf_counter() - start
        return values

    def run(evaluations: int, seed: int) -> None:
        search_here(optimizers.create(spec, problem.bounds, evaluations=evaluations, seed=seed), timed)

    run(TIMED_EVALUATIONS // 100, 0)  # and this loads the optimizer's
    in_function, start = 0.0, perf_counter()
    for seed in range(TIMED_RUNS):
        run(TIMED_EVALUATIONS, seed)
    return Timing(in_function / TIMED_RUNS, (perf_counter() - start) / TIMED_RUNS)
