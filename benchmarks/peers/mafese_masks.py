"""mafese's objective, with its default nearest neighbours, on given masks and a given split."""

import json
import sys
import time
from types import SimpleNamespace

import numpy as np
from mafese.utils.estimator import get_general_estimator
from mafese.utils.mealpy_util import FeatureSelectionProblem
from mealpy import BinaryVar
from permetrics import ClassificationMetric

arrays = np.load(json.loads(sys.argv[1])["path"])
X, y, test, masks = (arrays[name] for name in ("X", "y", "test", "masks"))
model = get_general_estimator("classification", "knn", None)
problem = FeatureSelectionProblem(
    bounds=BinaryVar(n_vars=X.shape[1], name="my_var"),
    minmax="max",
    data=SimpleNamespace(X_train=X[~test], y_train=y[~test], X_test=X[test], y_test=y[test]),
    estimator=model,
    metric_class=ClassificationMetric,
    obj_name="AS",
    obj_paras={"average": "micro"},
    fit_sign=-1,
    log_to=None,
)
seconds, predictions = 0.0, []
problem.obj_func(masks[0].astype(float))
for mask in masks:
    start = time.perf_counter()
    problem.obj_func(mask.astype(float))
    seconds += time.perf_counter() - start
    predictions.append(model.predict(X[test][:, mask]).tolist())
print(json.dumps({"seconds": seconds, "predictions": predictions}))
