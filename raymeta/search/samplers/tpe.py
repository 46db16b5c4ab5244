"""Bergstra, Bardenet, Bengio and Kégl (2011), through Optuna."""

import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from raymeta.extras import require
from raymeta.optimizers import parameter
from raymeta.optimizers.feasibility import FeasibilityRule
from raymeta.search.samplers.base import Sampler, Space
from raymeta.search.samplers.unseen import Unseen
from raymeta.search.trial import State, Trial


class TPESampler(Sampler):
    """Optuna's tree-structured Parzen estimator, for small budgets. Needs the `tpe` extra."""

    max_population = math.inf  # the trials proposed at a time
    max_dim = 200
    max_evaluations = 10_000  # a proposal takes longer with each trial seen
    startup = parameter(10, low=1)  # random trials before the model is used
    multivariate = parameter(True)

    @classmethod
    def check_parameters(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        require("optuna", "The tpe optimizer")
        return super().check_parameters(given)

    def __init__(self, space: Space, **options: Any) -> None:
        super().__init__(space, **options)
        from optuna.distributions import FloatDistribution

        self._study = self._new_study()
        self._ranges: dict[str, Any] = {
            f"x{index}": FloatDistribution(*ends) for index, ends in enumerate(space.bounds.tolist())
        }
        self._unseen = Unseen(space, self.seed, self.allowed)
        self._rule = FeasibilityRule()
        self._pending: dict[int, Any] = {}  # Optuna's trials, by our numbers
        self._told: set[int] = set()

    @property
    def exhausted(self) -> bool:
        return self._unseen.exhausted

    def ask(self, number: int) -> Trial | None:
        if self.exhausted:
            return None
        proposal = self._study.ask(self._ranges)
        self._pending[number] = proposal
        points = np.array([[proposal.params[name] for name in self._ranges]])
        return self._unseen.trial(number, self.space.decode(points)[0], points[0])

    def tell(self, trial: Trial) -> None:
        from optuna.trial import TrialState, create_trial

        self._unseen.add(trial.parameters)
        if trial.state == State.RUNNING or trial.number in self._told or trial.point is None:
            return
        self._told.add(trial.number)
        value = trial.value
        if trial.constraints:
            (value,) = self._rule.fitness(np.array([value]), [trial.constraints])
        point = trial.point.clip(*self.space.bounds.T)
        tried = dict(zip(self._ranges, point.tolist(), strict=True))
        proposal = self._pending.pop(trial.number, None)
        if proposal is not None and proposal.params == tried:
            self._study.tell(proposal, value)
            return
        if proposal is not None:  # it was moved, and the result belongs to the point that was tried
            self._study.tell(proposal, state=TrialState.FAIL)
        self._study.add_trial(create_trial(params=tried, distributions=self._ranges, value=value))

    def _new_study(self) -> Any:
        import optuna

        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)  # creating a study is logged
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
                sampler = optuna.samplers.TPESampler(
                    seed=int(self.rng.integers(2**32)),
                    n_startup_trials=self.startup,
                    multivariate=self.multivariate,
                    constant_liar=True,  # a pending trial counts as a bad one until it ends
                )
            return optuna.create_study(sampler=sampler)
        finally:
            optuna.logging.set_verbosity(verbosity)
