"""Bergstra, Bardenet, Bengio and Kégl (2011), through Optuna."""

import warnings
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

import numpy as np

from raymeta.errors import UserError
from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.parameters import parameter


class TPE(Optimizer):
    """Optuna's tree-structured Parzen estimator, for small budgets. Needs the `tpe` extra."""

    default_population = 1  # points proposed at a time
    max_dim = 200
    max_evaluations = 10_000  # a proposal takes longer with each point seen
    startup = parameter(10, low=1)  # random points before the model is used
    multivariate = parameter(True)

    @classmethod
    def check_parameters(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        if find_spec("optuna") is None:
            raise UserError("The tpe optimizer needs Optuna. Install it with: pip install optuna")
        return super().check_parameters(given)

    def search(self) -> Search:
        from optuna.distributions import FloatDistribution
        from optuna.trial import create_trial

        study = self.new_study(constant_liar=self.population > 1)
        space: dict[str, Any] = {
            f"x{j}": FloatDistribution(*pair) for j, pair in enumerate(self.bounds.tolist())
        }
        x, f = yield from self.start()
        self.agents = None
        for point, value in zip(x.tolist(), f.tolist(), strict=True):
            study.add_trial(
                create_trial(params=dict(zip(space, point, strict=True)), distributions=space, value=value)
            )
        for _tau in self.schedule():
            trials = [study.ask(space) for _ in range(min(self.population, self.evaluations - self.spent))]
            values = yield np.array([[trial.params[name] for name in space] for trial in trials])
            for trial, value in zip(trials, values.tolist(), strict=True):
                study.tell(trial, value)

    def new_study(self, constant_liar: bool) -> Any:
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
                    constant_liar=constant_liar,
                )
            return optuna.create_study(sampler=sampler)
        finally:
            optuna.logging.set_verbosity(verbosity)
