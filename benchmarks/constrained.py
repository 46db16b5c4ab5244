"""Constrained problems: how often `auto` ends feasible and within 1e-6 of the best known value.

`python -m benchmarks.constrained NAME...` gives the same counts for any optimizers, also on eight problems
of CEC2006 (Liang and others), whose equalities are met within 1e-4.
"""

import argparse
from collections.abc import Iterator

import numpy as np

import raymeta
from benchmarks.harness import Row
from raymeta import Problem, problems


def g05_equalities(x: np.ndarray) -> list[np.ndarray]:
    a, b, c, d = x.T
    return [
        1000 * (np.sin(-c - 0.25) + np.sin(-d - 0.25)) + 894.8 - a,
        1000 * (np.sin(c - 0.25) + np.sin(c - d - 0.25)) + 894.8 - b,
        1000 * (np.sin(d - 0.25) + np.sin(d - c - 0.25)) + 1294.8,
    ]


def g10_constraints(x: np.ndarray) -> list[np.ndarray]:
    a, b, c, d, e, f, g, h = x.T
    return [
        0.0025 * (d + f) - 1,
        0.0025 * (e + g - d) - 1,
        0.01 * (h - e) - 1,
        833.33252 * d + 100 * a - a * f - 83333.333,
        1250 * (e - d) + b * (d - g),
        1_250_000 + c * (e - h) - 2500 * e,
    ]


def g09(x: np.ndarray) -> np.ndarray:
    a, b, c, d, e, f, g = x.T
    squares = (a - 10) ** 2 + 5 * (b - 12) ** 2 + 3 * (d - 11) ** 2 + 7 * f**2
    return squares + c**4 + 10 * e**6 + g**4 - 4 * f * g - 10 * f - 8 * g


def g09_constraints(x: np.ndarray) -> list[np.ndarray]:
    a, b, c, d, e, f, g = x.T
    return [
        2 * a**2 + 3 * b**4 + c + 4 * d**2 + 5 * e - 127,
        7 * a + 3 * b + 10 * c**2 + d - e - 282,
        23 * a + b**2 + 6 * f**2 - 8 * g - 196,
        4 * a**2 + b**2 - 3 * a * b + 2 * c**2 + 5 * f - 11 * g,
    ]


def g13_equalities(x: np.ndarray) -> list[np.ndarray]:
    a, b, c, d, e = x.T
    return [(x * x).sum(1) - 10, b * c - 5 * d * e, a**3 + b**3 + 1]


CEC2006 = [
    Problem(
        lambda x: -(10**5) * x.prod(1),
        [(0, 1)] * 10,
        name="g03",
        optimum=-1.0005001,
        equalities=lambda x: (x * x).sum(1) - 1,
    ),
    Problem(
        lambda x: x[:, :2] @ [3, 2] + x[:, :2] ** 3 @ [1e-6, 2e-6 / 3],
        [(0, 1200)] * 2 + [(-0.55, 0.55)] * 2,
        name="g05",
        optimum=5126.4967140071,
        constraints=lambda x: np.abs(x[:, 2] - x[:, 3]) - 0.55,
        equalities=g05_equalities,
    ),
    Problem(
        lambda x: ((x - [10, 20]) ** 3).sum(1),
        [(13, 100), (0, 100)],
        name="g06",
        optimum=-6961.81387558015,
        constraints=lambda x: [100 - ((x - 5) ** 2).sum(1), ((x - [6, 5]) ** 2).sum(1) - 82.81],
    ),
    Problem(g09, [(-10, 10)] * 7, name="g09", optimum=680.630057374402, constraints=g09_constraints),
    Problem(
        lambda x: x[:, :3].sum(1),
        [(100, 10_000)] + [(1000, 10_000)] * 2 + [(10, 1000)] * 5,
        name="g10",
        optimum=7049.24802052867,
        constraints=g10_constraints,
    ),
    Problem(
        lambda x: ((x - [0, 1]) ** 2).sum(1),
        [(-1, 1)] * 2,
        name="g11",
        optimum=0.7499,
        equalities=lambda x: x[:, 1] - x[:, 0] ** 2,
    ),
    Problem(
        lambda x: np.exp(x.prod(1)),
        [(-2.3, 2.3)] * 2 + [(-3.2, 3.2)] * 3,
        name="g13",
        optimum=0.053941514041898,
        equalities=g13_equalities,
    ),
    Problem(
        lambda x: 1000 - (x * x) @ [1, 2, 1] - x[:, 0] * (x[:, 1] + x[:, 2]),
        [(0, 10)] * 3,
        name="g15",
        optimum=961.715022289961,
        equalities=lambda x: [(x * x).sum(1) - 25, x @ [8, 14, 7] - 56],
    ),
]


def errors(optimizer: str, problem: Problem, evaluations: int, seeds: range) -> np.ndarray:
    """Each run's error as a share of the best known value; infinite if it ends infeasible."""
    results = [raymeta.minimize(problem, optimizer=optimizer, evaluations=evaluations, seed=s) for s in seeds]
    return np.array([abs(each.fun / problem.optimum - 1) if each.feasible else np.inf for each in results])


def measure(quick: bool) -> Iterator[Row]:
    seeds = range(1000, 1001 if quick else 1030)  # the defaults were chosen on seeds below 100
    for problem in problems.expand("designs"):
        budgets = [2000] if quick else [10_000, 10_000 * problem.dim]  # the defaults of minimize and compare
        for evaluations in budgets:
            found = errors("auto", problem, evaluations, seeds)
            yield Row(
                f"{problem.name}, {evaluations:,} evaluations: feasible and within 1e-6, relatively",
                (found < 1e-6).sum(),
                f"of {len(seeds)} runs",
                target="" if quick else "27",
                quality=f"within 1e-6 absolutely: {(found * problem.optimum < 1e-6).sum()}",
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("optimizers", nargs="+")
    parser.add_argument("--evaluations", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=30)
    options = parser.parse_args()
    print("| Problem |", " | ".join(options.optimizers), "|\n" + "|---" * (len(options.optimizers) + 1) + "|")
    for problem in problems.expand("designs") + CEC2006:
        seeds = range(1000, 1000 + options.runs)
        runs = [errors(name, problem, options.evaluations, seeds) for name in options.optimizers]
        cells = (f"{(each < 1e-6).sum()} ({np.median(each):.0e})" for each in runs)
        print(f"| {problem.name} |", " | ".join(cells), "|", flush=True)
