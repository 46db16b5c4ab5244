"""raymeta's optimizers in Ray Tune, and Tune's searchers and trainables in `raymeta.compare`."""

from raymeta.engine.ray_connection import connected_ray
from raymeta.tune.domains import distribution, panel, vector
from raymeta.tune.meta_search import MetaSearch
from raymeta.tune.optimizer import as_optimizer
from raymeta.tune.problem import as_problem
from raymeta.tune.trainables import (
    network_space,
    network_trainable,
    weights_classifier,
    weights_space,
    weights_trainable,
)

__all__ = [
    "MetaSearch",
    "as_optimizer",
    "as_problem",
    "connected_ray",
    "distribution",
    "network_space",
    "network_trainable",
    "panel",
    "vector",
    "weights_classifier",
    "weights_space",
    "weights_trainable",
]
