"""What the driver needs of whoever proposes trials."""

from collections.abc import Hashable, Iterator
from typing import Any, Protocol

import numpy as np

from raymeta.search.trial import Trial


class Sampler(Protocol):
    """Proposes trials one at a time, and learns from their results in any order.

    What it proposes depends only on its seed and on the sequence of calls, so that replaying a log restores
    it. It keeps no budget: the driver stops asking.
    """

    def ask(self, number: int) -> Trial | None:
        """A running trial with this number, whose parameters it has neither proposed nor been told of.

        None if it must first be told more results, or is `exhausted`. Until a trial is told, it is pending.
        """

    def tell(self, trial: Trial) -> None:
        """Learn how a trial ended: complete, pruned or failed.

        A trial whose number it has not seen comes from outside: a warm start. If that one is still running
        (a starting point), it is pending, and will be told again when it ends.
        """

    @property
    def exhausted(self) -> bool:
        """Whether a finite space has nothing left to propose."""


class Space(Protocol):
    """What a sampler searches: a box, whose points stand for the parameters of trials."""

    bounds: np.ndarray
    size: float  # the number of distinct parameters, which may be infinite

    def decode(self, points: np.ndarray) -> Any: ...

    def encode(self, parameters: Any, /) -> np.ndarray: ...

    def key(self, parameters: Any, /) -> Hashable:
        """Equal for parameters that are the same."""

    def configs(self) -> Iterator[Any]:
        """All the parameters of a finite space."""
