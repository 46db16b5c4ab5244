"""Ask/tell optimizers: arrays in, arrays out. Each method is one file of `methods/`."""

from raymeta.optimizers.auto import Needs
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
)

__all__ = [
    "NAMES",
    "SPECIAL",
    "Needs",
    "Optimizer",
    "OptimizerLike",
    "OptimizerSpec",
    "Search",
    "catalogue",
    "choose",
    "create",
    "parameter",
    "resolve",
]
