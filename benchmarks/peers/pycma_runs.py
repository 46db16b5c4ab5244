"""Runs of pycma on BBOB, restarted with twice the population (IPOP)."""

import json
import sys
import time

import cma
import ioh
import numpy as np


def run(number, instance, dim, evaluations, seed):
    function = ioh.get_problem(number, instance, dim, ioh.ProblemClass.BBOB)
    rng = np.random.default_rng(seed)
    size = 4 + int(3 * np.log(dim))
    values = []
    start = time.process_time()
    while len(values) < evaluations:
        options = {"bounds": [-5, 5], "popsize": size, "seed": int(rng.integers(1, 2**31)), "verbose": -9}
        strategy = cma.CMAEvolutionStrategy(rng.uniform(-4, 4, dim), 2, options)
        while len(values) < evaluations and not strategy.stop():
            points = strategy.ask()
            values.extend(function(np.array(points)))
            strategy.tell(points, values[-len(points) :])
        size *= 2
    seconds = time.process_time() - start
    errors = np.array(values[:evaluations]) - function.optimum.y
    return {"early": errors[: evaluations // 10].min(), "final": errors.min(), "seconds": seconds}


def main(runs, dim, evaluations):
    print(json.dumps([run(number, instance, dim, evaluations, seed) for number, instance, seed in runs]))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
