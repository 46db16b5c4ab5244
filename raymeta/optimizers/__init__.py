"""Ask/tell optimizers: arrays in, arrays out. Each method is one file of `methods/`."""

from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.parameters import parameter
from raymeta.optimizers.registry import (
    NAMES,
    SPECIAL,
    OptimizerLike,
    OptimizerSpec,
    catalogue,
    choose,
    create,
    resolve,
    unless_auto,
)

__all__ = [
    "NAMES",
    "SPECIAL",
    "Optimizer",
    "OptimizerLike",
    "OptimizerSpec",
    "Search",
    "catalogue",
    "choose",
    "create",
    "parameter",
    "resolve",
    "unless_auto",
]
