"""Runs on minionpy's CEC2020, by its optimizers or, with `ours`, by raymeta's, which need only NumPy."""

import json
import sys
import time
from pathlib import Path

import minionpy

sys.path.append(str(Path(__file__).resolve().parents[2]))

from raymeta import optimizers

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


def run_theirs(name, function, evaluations, seed):
    cls, options = COUNTERPARTS[name]
    options = options | {"x_tol": 0.0}  # spend the whole budget
    result = cls(
        function.cpp_func, function.bounds, maxevals=evaluations, seed=seed, options=options
    ).optimize()
    return result.fun, result.nfev


def run_ours(name, function, evaluations, seed):
    optimizer = optimizers.create(name, function.bounds, evaluations=evaluations, seed=seed)
    while not optimizer.done:
        optimizer.tell(function(optimizer.ask().tolist()))
    return optimizer.best_value, optimizer.spent


def main(names, functions, dim, evaluations, runs, ours=False):
    def run(name, number, seed):
        function = minionpy.CEC2020Functions(number, dim)
        start = time.process_time()
        best, spent = (run_ours if ours else run_theirs)(name, function, evaluations, seed)
        return {"seconds": time.process_time() - start, "evaluations": spent, "error": best - function.f_opt}

    print(
        json.dumps(
            {name: [[run(name, k, seed) for seed in range(runs)] for k in functions] for name in names}
        )
    )


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
