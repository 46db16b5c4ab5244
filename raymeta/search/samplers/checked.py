"""A user's own sampler, held to what the built-in ones promise."""

from typing import Any

from raymeta.errors import UserError
from raymeta.search.samplers.base import Sampler
from raymeta.search.samplers.unseen import MOST_DRAWS
from raymeta.search.trial import Trial


class CheckedSampler(Sampler):
    """Passes on only trials that lie in the space and are allowed, each with its point."""

    def __init__(self, sampler: Sampler) -> None:
        self._sampler, self.takes_places = sampler, sampler.takes_places

    @property
    def exhausted(self) -> bool:
        return self._sampler.exhausted

    def ask(self, number: int) -> Trial | None:
        allowed, self._sampler.places = self._sampler.allowed, self.places
        for _ in range(MOST_DRAWS):
            trial = self._checked(self._sampler.ask(number), number)
            if trial is None or allowed is None or allowed(trial.parameters):
                return trial
        return None

    def tell(self, trial: Trial) -> None:
        self._sampler.tell(trial)

    def memo(self) -> Any:
        return self._sampler.memo()

    def replay(self, number: int, memo: Any) -> Trial | None:
        return self.ask(number) if memo is None else self._checked(self._sampler.replay(number, memo), number)

    def _checked(self, trial: Any, number: int) -> Trial | None:
        if trial is None:
            return None
        if not isinstance(trial, Trial):
            name = type(self._sampler).__name__
            raise UserError(f"{name}.ask must return Trial(number, parameters) or None, not {trial!r}.")
        point = self._sampler.space.encode([trial.parameters])[0] if trial.point is None else trial.point
        return Trial(number, trial.parameters, point=point)
