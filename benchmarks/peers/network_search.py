"""One MetaSearchCV of a network on a large table, written so that any release of raymeta can run it."""

import json
import sys
import time

import numpy as np
from sklearn.datasets import make_classification
from sklearn.model_selection import StratifiedKFold

from raymeta import MetaSearchCV, NetworkClassifier, Real

SPACE = {
    "learning_rate": Real(1e-4, 1e-2, log=True),
    "weight_decay": Real(1e-6, 1e-3, log=True),
    "dropout": Real(0, 0.3),
}
CV = StratifiedKFold(5, shuffle=True, random_state=0)


def table(rows):
    return make_classification(rows, 100, n_informative=20, random_state=0)


def network(device):
    return NetworkClassifier((64, 64), batch_size=256, epochs=10, patience=None, device=device)


def main(device, rows, evaluations, **options):
    X, y = table(rows)
    search = MetaSearchCV(network(device), SPACE, cv=CV, refit=False, finalists=0, random_state=0, **options)
    search.set_params(evaluations=18).fit(X[:1000], y[:1000])  # imports, and starts the device
    start = time.perf_counter()
    trials = search.set_params(evaluations=evaluations).fit(X, y).trials_
    seconds, distinct = time.perf_counter() - start, {id(trial): trial for trial in trials}.values()
    return {
        "seconds": seconds,
        "epochs": float(np.mean([trial.curves.shape[1] for trial in distinct])),
        "trials": [(trial.refit_settings, trial.loss) for trial in distinct],
    }


if __name__ == "__main__":
    print(json.dumps(main(**json.loads(sys.argv[1]))))
