"""Ask/tell optimizers: arrays in, arrays out. Each method is one file of `methods/`."""

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.parameters import parameter
from raymeta.optimizers.registry import (
    NAMES,
    OptimizerLike,
    OptimizerSpec,
    catalogue,
    create,
    parse_list,
    resolve,
)

__all__ = [
    "NAMES",
    "Optimizer",
    "OptimizerLike",
    "OptimizerSpec",
    "Search",
    "catalogue",
    "create",
    "parameter",
    "parse_list",
    "resolve",
]
