"""Results beside other implementations, as Markdown: python -m benchmarks.optimizers_agreement NAME..."""

import argparse
from collections.abc import Callable, Iterable, Iterator
from itertools import product

import numpy as np
from scipy.stats import mannwhitneyu, norm, rankdata

from benchmarks.harness import Row, run_peer
from benchmarks.optimizers import DIM, FUNCTIONS, solve
from benchmarks.peers import shifted_functions
from raymeta import optimizers, problems
from raymeta.search.generations import search_here

RUNS, AHALA_RUNS = 30, 5
SOLVED = 1e-8
# Mean and standard deviation over 30 runs, from Table 2 of "miRNA-Based Breast Cancer Subtyping Using AHALA".
PAPER_MEANS = (102.80, 2175.0, 788.42, 1903.7, 3635.8, 1616.9, 2763.9, 2303.1, 2607.0, 3176.6)
PAPER_DEVIATIONS = (4.1798, 371.75, 27.046, 1.5431, 2906.5, 27.704, 1037.1, 8.8323, 38.255, 49.119)
PAPER_EVALUATIONS = 30 + 2500 * 31  # 2,500 iterations of 30 agents, and ten climbing trials every tenth


def best_value(spec: str, function: Callable, bounds: object, evaluations: int, seed: int) -> float:
    optimizer = optimizers.create(spec, bounds, evaluations=evaluations, seed=seed)
    search_here(optimizer, function)
    return optimizer.best_value


def medians(ours: list[float], theirs: list[float]) -> list[str]:
    """Both medians; the lower in bold if a rank-sum test tells the samples apart at 0.01."""
    samples = [np.where(np.array(each) < SOLVED, 0, np.round(each, 7)) for each in (ours, theirs)]
    middles = [np.median(each) for each in samples]
    differ = np.ptp(samples) > 0 and mannwhitneyu(*samples).pvalue < 0.01
    return [f"**{each:.3g}**" if differ and each < max(middles) else f"{each:.3g}" for each in middles]


def mealpy() -> Iterator[list[str]]:
    """Each of our runs gets the evaluations that mealpy's run with the same seed spent."""
    functions = shifted_functions.FUNCTIONS
    yield ["Optimizer", *(f"{key}: {side}" for key in functions for side in ("raymeta", "mealpy"))]
    results = run_peer("mealpy", "mealpy_runs", functions=list(functions), evaluations=3000, runs=RUNS)
    for name, by_function in results.items():
        cells = [f"`{name}`"]
        for function, runs in zip(functions.values(), by_function, strict=True):
            ours = [
                best_value(
                    f"{name}:population=30", function, shifted_functions.BOUNDS, run["evaluations"], seed
                )
                for seed, run in enumerate(runs)
            ]
            cells += medians(ours, [run["best"] for run in runs])
        yield cells


def minionpy(dim: int = 10, evaluations: int = 200_000, runs: int = 10) -> Iterator[list[str]]:
    """CEC2022 at the competition's budget."""
    names, suite = ["l-shade", "l-srtde"], problems.expand("cec2022", dim=dim)
    yield ["Function", *(f"{name}: {side}" for name in names for side in ("raymeta", "minionpy"))]
    for problem in suite:
        cells, study = [problem.name], {"dim": dim, "evaluations": evaluations, "runs": runs}
        for name in names:
            (theirs,) = run_peer("minionpy", "minionpy_runs", name=name, problems=[problem.name], **study)
            ours = [best_value(name, problem, problem.bounds, evaluations, seed) for seed in range(runs)]
            sides = ours, [run["best"] for run in theirs]
            cells += medians(*(list(np.subtract(each, problem.optimum)) for each in sides))
        yield cells


def lead(first: np.ndarray, second: np.ndarray) -> str:
    """The share of pairs of runs that `first` wins, over errors (functions, runs); bold if p < 0.01.

    The test adds up the functions' rank sums, as van Elteren's does.
    """
    runs = first.shape[1]
    ranks = rankdata(np.hstack([first, second]).round(7), axis=1) - (runs + 0.5)
    total, variance = ranks[:, runs:].sum(), (ranks**2).sum() * runs / (2 * (2 * runs - 1))
    share = 0.5 + total / (len(first) * runs**2)
    return f"**{share:.2f}**" if abs(total) > norm.isf(0.005) * np.sqrt(variance) else f"{share:.2f}"


def sequential(names: Iterable[str] = ()) -> Iterator[list[str]]:
    """How often our run beats one of a plain transcription that moves the agents one after another."""
    from benchmarks.peers import agent_by_agent  # compiles for a minute

    suite, designs = problems.expand("cec2022", dim=10), [(10_000, 15), (100_000, 4)]
    yield ["Optimizer", *(f"{runs} runs of {evaluations:,}" for evaluations, runs in designs)]
    for name in names or agent_by_agent.METHODS:
        cells = [f"`{name}`"]
        for evaluations, runs in designs:
            ours, theirs = np.empty((2, len(suite), runs))
            for (row, problem), seed in product(enumerate(suite), range(runs)):
                ours[row, seed] = problem.error(solve(name, problem, evaluations, seed).best_value)
                theirs[row, seed] = agent_by_agent.error(name, problem, evaluations, seed)
            cells.append(lead(ours, theirs))
        yield cells


def ahala_bests(runs: int, evaluations: int) -> np.ndarray:
    """(functions, runs)"""
    suite = problems.expand("opfunu:cec2021", dim=DIM)
    return np.array(
        [
            [best_value("ahala", each, each.bounds, evaluations, seed) for seed in range(runs)]
            for each in suite
        ]
    )


def ahala() -> Iterator[list[str]]:
    yield ["Function", f"raymeta, {AHALA_RUNS} runs", "The paper, 30 runs"]
    found = ahala_bests(AHALA_RUNS, PAPER_EVALUATIONS)
    for number, bests, mean, deviation in zip(FUNCTIONS, found, PAPER_MEANS, PAPER_DEVIATIONS, strict=True):
        yield [f"f{number}", f"{bests.mean():.1f} ± {bests.std(ddof=1):.1f}", f"{mean:.1f} ± {deviation:.1f}"]


def measure(quick: bool) -> Iterator[Row]:
    """AHALA beside its paper. The other tables have no one figure a row: ask for them by name."""
    runs, evaluations = (1, 60) if quick else (AHALA_RUNS, PAPER_EVALUATIONS)
    for number, bests, mean in zip(FUNCTIONS, ahala_bests(runs, evaluations), PAPER_MEANS, strict=True):
        work = f"`ahala` on opfunu's CEC2021 f{number}, {evaluations:,} evaluations: mean best value"
        yield Row(work, bests.mean(), "", "the paper", mean)


def main() -> None:
    tables = {table.__name__: table for table in (sequential, mealpy, minionpy, ahala)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=tables)
    for name in parser.parse_args().names:
        for index, cells in enumerate(tables[name]()):
            print("|", " | ".join(cells), "|", flush=True)
            if index == 0:
                print("|---" * len(cells) + "|")
        print()


if __name__ == "__main__":
    main()
