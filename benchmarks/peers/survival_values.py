"""scikit-survival's values on the arrays in a file: its metrics and Cox fits, or its forest's held-out C."""

import json
import sys
import time

import numpy as np
from sksurv import metrics
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis


def timed(function):
    start = time.process_time()
    return {"value": np.asarray(function()).tolist(), "seconds": time.process_time() - start}


def values(X, y, risks, chances, horizon, penalty, lasso):
    def cox():
        return CoxPHSurvivalAnalysis(float(penalty), ties="efron").fit(X, y)

    net = CoxnetSurvivalAnalysis(l1_ratio=1.0, alphas=lasso / len(y), tol=1e-12)
    functions = {
        "Harrell's C": lambda: metrics.concordance_index_censored(y["event"], y["time"], risks)[0],
        "Uno's C": lambda: metrics.concordance_index_ipcw(y, y, risks, horizon)[0],
        "AUC": lambda: metrics.cumulative_dynamic_auc(y, y, risks, [horizon])[0][0],
        "Brier score": lambda: metrics.brier_score(y, y, chances, [horizon])[1][0],
        "Ridge Cox": lambda: cox().coef_,
        "Survival chances": lambda: [each(horizon) for each in cox().predict_survival_function(X)],
        "Lasso Cox": lambda: net.fit(X, y).coef_[:, -1],
    }
    return {name: timed(function) for name, function in functions.items()}


def forest(X, y, folds):
    model = RandomSurvivalForest(low_memory=True, min_samples_leaf=max(3, len(y) // 500), random_state=0)
    held_out = (folds == fold for fold in np.unique(folds))
    return np.mean([model.fit(X[~held], y[~held]).score(X[held], y[held]) for held in held_out])


if __name__ == "__main__":
    arguments = json.loads(sys.argv[1])
    print(json.dumps({"values": values, "forest": forest}[arguments["work"]](**np.load(arguments["file"]))))
