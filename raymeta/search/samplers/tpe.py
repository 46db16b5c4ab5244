"""The tpe optimizer as a sampler that never waits."""

from typing import Any

import numpy as np
from optuna.distributions import FloatDistribution
from optuna.trial import TrialState, create_trial

from raymeta.optimizers.feasibility import FeasibilityRule
from raymeta.search.samplers.base import Space
from raymeta.search.samplers.unseen import Unseen
from raymeta.search.trial import State, Trial


class TPESampler:
    """Optuna's estimator on the space's box. It counts a pending trial as a bad one until that ends."""

    def __init__(self, optimizer: Any, space: Space, seed: int) -> None:
        self._study, self._space = optimizer.new_study(constant_liar=True), space
        self._ranges: dict[str, Any] = {
            f"x{index}": FloatDistribution(*ends) for index, ends in enumerate(space.bounds.tolist())
        }
        self._unseen, self._rule = Unseen(space, seed), FeasibilityRule()
        self._pending: dict[int, int] = {}  # our number: Optuna's
        self._told: set[int] = set()

    @property
    def exhausted(self) -> bool:
        return self._unseen.exhausted

    def ask(self, number: int) -> Trial | None:
        if self.exhausted:
            return None
        proposal = self._study.ask(self._ranges)
        self._pending[number] = proposal.number
        points = np.array([[proposal.params[name] for name in self._ranges]])
        return self._unseen.trial(number, self._space.decode(points)[0], points[0])

    def tell(self, trial: Trial) -> None:
        self._unseen.add(trial.parameters)
        if trial.state == State.RUNNING or trial.number in self._told or trial.point is None:
            return
        self._told.add(trial.number)
        if trial.number in self._pending:  # the result goes to the point tried, which may have been moved
            self._study.tell(self._pending.pop(trial.number), state=TrialState.FAIL)
        value, point = trial.value, trial.point.clip(*self._space.bounds.T)
        if trial.constraints:
            (value,) = self._rule.fitness(np.array([value]), [trial.constraints])
        parameters = dict(zip(self._ranges, point.tolist(), strict=True))
        self._study.add_trial(create_trial(params=parameters, distributions=self._ranges, value=value))
