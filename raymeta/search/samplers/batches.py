"""Trials in batches, for an evaluator that gains from having many at once."""

from typing import Any

from raymeta.search.samplers.base import Sampler
from raymeta.search.trial import Trial


class BatchSampler(Sampler):
    """Proposes `size` trials of a sampler, and no more until it knows all their results."""

    def __init__(self, sampler: Sampler, size: int) -> None:
        self._sampler, self._size = sampler, size
        self._batch: set[int] = set()
        self._pending: set[int] = set()

    @property
    def exhausted(self) -> bool:
        return self._sampler.exhausted

    def ask(self, number: int) -> Trial | None:
        return self._sampler.ask(number) if self._admit(number) else None

    def tell(self, trial: Trial) -> None:
        self._pending.discard(trial.number)
        self._sampler.tell(trial)

    def memo(self) -> Any:
        return self._sampler.memo()

    def replay(self, number: int, memo: Any) -> Trial | None:
        return self._sampler.replay(number, memo) if self._admit(number) else None

    def _admit(self, number: int) -> bool:
        if len(self._batch) == self._size:
            if self._pending:
                return False
            self._batch.clear()
        self._batch.add(number)
        self._pending.add(number)
        return True
