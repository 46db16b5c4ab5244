"""What an evolution is asked for, and what it gives back."""

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from raymeta.optimizers import OptimizerSpec
from raymeta.optimizers.mirrored import MirroredPoints

Points: TypeAlias = np.ndarray | MirroredPoints  # a slice of either is an array of shape (n, weights)
LEAST_CHECKED_BUDGET = 50


@dataclass(frozen=True)
class Settings:
    """The arguments of `evolve` that decide its result."""

    optimizer: OptimizerSpec
    evaluations: int
    seed: int
    mode: str
    batch: int | None

    @property
    def sign(self) -> int:
        """Times this, the user's loss is lower where it is better."""
        return 1 if self.mode == "min" else -1

    @property
    def affords_checks(self) -> bool:
        """Whether a few evaluations can be spared, to survey the loss and to score the finalists."""
        return self.evaluations >= LEAST_CHECKED_BUDGET


class Generation(NamedTuple):
    """One population's results.

    Attributes
    ----------
    evaluations : int
        How many have been spent so far.
    best : float
        The best value so far. If the loss is noisy, it was a lucky one.
    median : float
        The middle value of this population.
    """

    evaluations: int
    best: float
    median: float


@dataclass(frozen=True)
class EvolveResult:
    """How an evolution went. Its weights are in the module.

    Attributes
    ----------
    value : float
        The loss of those weights. If it is noisy, this is a mean over fresh draws.
    start_value : float
        The same for the weights that the module came with.
    evaluations : int
        How many were spent.
    noisy : bool
        Whether the same weights gave different values.
    batched : bool
        Whether one call of the loss scored many candidates, under `torch.vmap`.
    history : list of Generation
        `pandas.DataFrame(result.history)` makes a table of it.
    """

    value: float
    start_value: float
    evaluations: int
    noisy: bool
    batched: bool
    history: list[Generation] = field(repr=False)
