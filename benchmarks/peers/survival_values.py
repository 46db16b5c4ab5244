"""scikit-survival's values on the arrays in a file: its metrics and its Cox fits."""

import json
import sys
import time

import numpy as np
from sksurv import metrics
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


if __name__ == "__main__":
    print(json.dumps(values(**np.load(json.loads(sys.argv[1])["file"]))))
