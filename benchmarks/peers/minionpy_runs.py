"""Runs of minionpy's optimizers on its own CEC functions, which are the organisers' code."""

import json
import sys
import time

import minionpy

# Our name: minionpy's class, and the options that match ours.
COUNTERPARTS = {
    "de": (
        minionpy.Differential_Evolution,
        {"population_size": 30, "mutation_strategy": "rand1bin", "crossover_rate": 0.9},
    ),
    "pso": (minionpy.PSO, {"population_size": 30}),
    "l-shade": (minionpy.LSHADE, {}),
    "l-srtde": (minionpy.LSRTDE, {}),
}


def run(name, problem, dim, evaluations, seed):
    suite, number = problem.split("-f")
    function = getattr(minionpy, f"{suite.upper()}Functions")(int(number), dim)
    function([[0.0] * dim])  # loads its data
    cls, options = COUNTERPARTS[name]
    options = options | {"x_tol": 0.0}  # spend the whole budget
    start = time.process_time()
    result = cls(
        function.cpp_func, function.bounds, maxevals=evaluations, seed=seed, options=options
    ).optimize()
    return {"seconds": time.process_time() - start, "evaluations": result.nfev, "best": result.fun}


def main(name, problems, dim, evaluations, runs):
    print(
        json.dumps([[run(name, each, dim, evaluations, seed) for seed in range(runs)] for each in problems])
    )


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
