"""Runs of pymoo's NSGA-II, at its defaults, on its own ZDT and DTLZ problems."""

import json
import sys
import time

from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.optimize import minimize
from pymoo.problems import get_problem


def run(name, dim, evaluations, seed):
    problem, start = get_problem(name, n_var=dim), time.process_time()
    result = minimize(problem, NSGA2(), ("n_eval", evaluations), seed=seed)
    return {"seconds": time.process_time() - start, "front": result.F.tolist()}


def main(name, dim, evaluations, seeds):
    run(name, dim, 200, 0)  # loads its compiled parts
    print(json.dumps([run(name, dim, evaluations, seed) for seed in seeds]))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
