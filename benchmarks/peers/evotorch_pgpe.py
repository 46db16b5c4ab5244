"""EvoTorch's PGPE with ClipUp on the tasks of benchmarks/evolve_tasks.py, from the same starting weights."""

import json
import logging
import sys
import time
from pathlib import Path

import torch
from evotorch.algorithms import PGPE
from evotorch.neuroevolution import NEProblem

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from evolve_tasks import make

POPULATION, RADIUS, SPEED = 40, 2.25, 0.4


def run(name: str, seed: int, share: float) -> tuple[float, float]:
    """The better of its last centre and its best sample, and the processor seconds of an evaluation."""
    task = make(name, seed)
    start = torch.nn.utils.parameters_to_vector(task.module.parameters()).detach()
    generations = max(round(share * task.evaluations / POPULATION), 1)
    began = time.process_time()
    problem = NEProblem("min", task.module, task.loss, seed=seed)
    searcher = PGPE(
        problem,
        popsize=POPULATION,
        radius_init=RADIUS,
        center_init=start,
        center_learning_rate=SPEED / 2,
        stdev_learning_rate=0.1,
        optimizer="clipup",
        optimizer_config={"max_speed": SPEED},
    )
    searcher.run(generations)
    seconds = time.process_time() - began
    centre = float(task.loss(problem.parameterize_net(searcher.status["center"])))
    return min(centre, searcher.status["best_eval"]), seconds / (generations * POPULATION)


if __name__ == "__main__":
    options = json.loads(sys.argv[1])
    logging.getLogger("evotorch").setLevel(logging.ERROR)
    torch.set_num_threads(1)
    with torch.no_grad():
        results = {}
        for name in options["tasks"]:
            run(name, 0, 0.01)
            results[name] = [run(name, seed, options["share"]) for seed in range(options["seeds"])]
    print(json.dumps(results))
