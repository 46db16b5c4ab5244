"""Runs of mealpy's optimizers on opfunu's CEC2021 (by number) or on shifted_functions (by name)."""

import json
import sys
import time

import mealpy
import numpy as np
from opfunu.cec_based import cec2021
from shifted_functions import BOUNDS, FUNCTIONS

POPULATION = 30
# Our name: mealpy's class, the settings that match ours, and its rough cost per iteration.
COUNTERPARTS = {
    "cma-es": (mealpy.ES.CMA_ES, {}, 30),
    "de": (mealpy.DE.OriginalDE, {"wf": 0.5, "cr": 0.9}, 30),
    "enhanced-two": (mealpy.TWO.EnhancedTWO, {}, 85),
    "ga": (mealpy.GA.BaseGA, {"pc": 0.8, "pm": 0.1, "k_way": 0.1}, 30),
    "gbo": (mealpy.GBO.OriginalGBO, {}, 30),
    "gjo": (mealpy.GJO.OriginalGJO, {}, 30),
    "gwo": (mealpy.GWO.OriginalGWO, {}, 30),
    "hill-climbing": (mealpy.HC.OriginalHC, {"neighbour_size": 30}, 30),
    "l-shade": (mealpy.SHADE.L_SHADE, {}, 30),
    "mvo": (mealpy.MVO.OriginalMVO, {}, 30),
    "pso": (mealpy.PSO.LDW_PSO, {"c1": 2.0, "c2": 2.0}, 30),
    "qle-sca": (mealpy.SCA.QleSCA, {}, 30),
    "rime": (mealpy.RIME.OriginalRIME, {}, 30),
    "run": (mealpy.RUN.OriginalRUN, {}, 50),
    "rw-gwo": (mealpy.GWO.RW_GWO, {}, 33),
    "ssa": (mealpy.SSO.OriginalSSO, {}, 30),
    "tsa": (mealpy.TSA.OriginalTSA, {}, 30),
    "woa": (mealpy.WOA.OriginalWOA, {}, 30),
}


def run(name, function, bounds, evaluations, seed):
    cls, settings, cost = COUNTERPARTS[name]
    spent = 0

    def counted(x):
        nonlocal spent
        spent += 1
        return function(x)

    low, high = np.transpose(bounds).astype(float)
    problem = {"obj_func": counted, "bounds": mealpy.FloatVar(low, high), "minmax": "min", "log_to": None}
    model = cls(epoch=max(2, evaluations // cost - 1), pop_size=POPULATION, **settings)
    np.random.seed(seed)  # noqa: NPY002 (a few of its classes draw from the global generator)
    start = time.process_time()
    best = model.solve(problem, seed=seed).target.fitness
    return {"seconds": time.process_time() - start, "evaluations": spent, "best": float(best)}


def main(functions, evaluations, runs, names=COUNTERPARTS, dim=20):
    results = {name: [] for name in names}
    for key in functions:
        if key in FUNCTIONS:
            function, bounds = FUNCTIONS[key], BOUNDS
        else:
            problem = getattr(cec2021, f"F{key}2021")(ndim=dim)
            function, bounds = problem.evaluate, problem.bounds
        for name in names:
            results[name].append([run(name, function, bounds, evaluations, seed) for seed in range(runs)])
    print(json.dumps(results))


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        main(**json.loads(sys.argv[1]))
