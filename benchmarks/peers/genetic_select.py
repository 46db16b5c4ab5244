"""A selection by sklearn-genetic-opt on nearest neighbours: 20 generations of 20, a tenth of its default."""

import json
import random
import sys
import time

import numpy as np
from sklearn.neighbors import KNeighborsClassifier
from sklearn_genetic import GAFeatureSelectionCV

arrays = np.load(json.loads(sys.argv[1])["path"])
X, y, seed = arrays["X"], arrays["y"], int(arrays["seed"])
random.seed(seed)
np.random.seed(seed)  # noqa: NPY002 (the peer draws from the global generators)
selector = GAFeatureSelectionCV(
    KNeighborsClassifier(),
    cv=3,
    scoring="balanced_accuracy",
    population_size=20,
    generations=20,
    verbose=False,
)
start = time.perf_counter()
selector.fit(X, y)
print(
    json.dumps({"seconds": time.perf_counter() - start, "panel": np.flatnonzero(selector.support_).tolist()})
)
