"""A selection with mafese's defaults: a genetic algorithm, 100 generations of 30, on nearest neighbours."""

import json
import sys
import time

import numpy as np
from mafese import MhaSelector

arrays = np.load(json.loads(sys.argv[1])["path"])
X, y = arrays["X"], arrays["y"]
selector = MhaSelector(seed=int(arrays["seed"]), verbose=False)
start = time.perf_counter()
selector.fit(X, y)
print(
    json.dumps({"seconds": time.perf_counter() - start, "panel": selector.selected_feature_indexes.tolist()})
)
