"""A search of its own for each cell of a grid."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from raymeta.search.samplers.base import Sampler
from raymeta.search.trial import Trial
from raymeta.spaces.dimensions import equal


class GridSampler:
    """Gives each cell its own sampler and its share of the trials, and serves the cells in turn."""

    def __init__(
        self, cells: Sequence[Mapping[Any, Any]], samplers: Sequence[Sampler], shares: Sequence[int]
    ) -> None:
        self._cells, self._samplers, self._left = cells, samplers, list(shares)
        self._owners: dict[int, int] = {}  # trial number: cell

    @property
    def exhausted(self) -> bool:
        return not self._open()

    def ask(self, number: int) -> Trial | None:
        for index in sorted(self._open(), key=lambda index: -self._left[index]):
            if (trial := self._samplers[index].ask(number)) is not None:
                self._left[index] -= 1
                self._owners[number] = index
                return replace(trial, parameters=trial.parameters | self._cells[index])
        return None

    def tell(self, trial: Trial) -> None:
        index = self._owners.get(trial.number)
        self._samplers[cell_of(trial, self._cells) if index is None else index].tell(trial)

    def _open(self) -> list[int]:
        return [n for n, sampler in enumerate(self._samplers) if self._left[n] > 0 and not sampler.exhausted]


def cell_of(trial: Trial, cells: Sequence[Mapping[Any, Any]]) -> int:
    matches = (all(equal(trial.parameters[name], value) for name, value in cell.items()) for cell in cells)
    return next(index for index, matching in enumerate(matches) if matching)
