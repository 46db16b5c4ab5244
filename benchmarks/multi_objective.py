"""Several objectives: NSGA-II beside pymoo's, and `auto` beside Optuna's default at 100 trials.

Beside pymoo, both sides are scored on their last population of 100. Beside Optuna, on every trial.
"""

import time
from collections.abc import Iterator

import numpy as np
import optuna

import raymeta
from benchmarks.harness import Row, run_peer
from benchmarks.optimizers import solve
from raymeta import Problem, problems
from raymeta.optimizers.pareto import hypervolume

NAMES = ("zdt1", "zdt2", "zdt3", "dtlz2")
EVALUATIONS, TRIALS, FEW_DIMENSIONS = 25_000, 100, 6


def beside_pymoo(problem: Problem, seeds: range) -> Row:
    study = {"name": problem.name, "dim": problem.dim, "evaluations": EVALUATIONS, "seeds": list(seeds)}
    theirs = run_peer("pymoo", "pymoo_runs", **study)
    solve("nsga2", problem, 200, 0)
    start = time.process_time()
    ours = [solve("nsga2", problem, EVALUATIONS, seed) for seed in seeds]
    seconds = (time.process_time() - start) / len(seeds)
    sides = [problem(each.positions) for each in ours], [each["front"] for each in theirs]
    volumes = [[hypervolume(front, problem.reference_point) for front in side] for side in sides]
    return Row(
        f"nsga2, {problem.name}, D = {problem.dim}, {EVALUATIONS:,} evaluations",
        seconds,
        peer="pymoo",
        theirs=np.mean([each["seconds"] for each in theirs]),
        target=5,
        quality="hypervolume " + " against ".join(f"{np.mean(v):.4f} ± {np.std(v):.4f}" for v in volumes),
    )


def optuna_front(problem: Problem, seed: int, trials: int) -> list[list[float]]:
    """By the sampler that Optuna picks when given none, seeded."""
    directions = ["minimize"] * problem.objectives
    sampler = type(optuna.create_study(directions=directions).sampler)(seed=seed)
    study = optuna.create_study(directions=directions, sampler=sampler)
    study.optimize(
        lambda t: list(problem([t.suggest_float(f"x{j}", 0, 1) for j in range(problem.dim)])), trials
    )
    return [trial.values for trial in study.trials]


def beside_optuna(problem: Problem, seeds: range, trials: int) -> Row:
    # In 30 dimensions few of 100 trials come near the front, so the reference point lies farther out.
    corner = [1.1, 7] if problem.dim == 30 else problem.reference_point
    searches = [raymeta.minimize(problem, evaluations=trials, seed=seed) for seed in seeds]
    ours = np.array([hypervolume([trial.values for trial in each.front], corner) for each in searches])
    theirs = np.array([hypervolume(optuna_front(problem, seed, trials), corner) for seed in seeds])
    return Row(
        f"auto, {problem.name}, D = {problem.dim}, {trials} trials: hypervolume",
        ours.mean(),
        "",
        target="above Optuna's",
        quality=f"Optuna {theirs.mean():.3g}; ours is higher in {(ours > theirs).sum()} of {len(seeds)}",
    )


def measure(quick: bool) -> Iterator[Row]:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    if quick:  # pymoo has an environment of its own, and is left out
        yield beside_optuna(problems.get(NAMES[0], dim=FEW_DIMENSIONS), range(1), trials=20)
        return
    for name in NAMES:
        yield beside_pymoo(problems.get(name), range(20))
    for dim in (FEW_DIMENSIONS, None):
        for name in NAMES:
            yield beside_optuna(problems.get(name, dim=dim), range(5), TRIALS)
