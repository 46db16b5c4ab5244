"""One weight search by metaperceptron, with mealpy's multi-verse optimizer."""

import json
import sys
import time

import numpy as np
from metaperceptron import MhaMlpClassifier


class Counting(MhaMlpClassifier):
    evaluations = 0

    def objective_function(self, solution=None):
        self.evaluations += 1
        return super().objective_function(solution)


def main(folds, hidden, population, iterations, objective, seed):
    X, y, X_test, y_test = np.load(folds).values()
    model = Counting(
        hidden_layers=hidden,
        act_names="ReLU",
        dropout_rates=None,
        optim="OriginalMVO",
        optim_params={"epoch": iterations, "pop_size": population},
        obj_name=objective,
        seed=seed,
        verbose=False,
    )
    start = time.process_time()
    model.fit(X, y)
    seconds = time.process_time() - start
    return {"seconds": seconds, "evaluations": model.evaluations, "accuracy": model.score(X_test, y_test)}


if __name__ == "__main__":
    print(json.dumps(main(**json.loads(sys.argv[1]))))
