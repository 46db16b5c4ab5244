"""A search as a study of Optuna's, for its plots and its dashboard."""

from collections.abc import Sequence
from datetime import timedelta
from inspect import signature
from typing import Any

from raymeta.extras import import_optional
from raymeta.search.table import Setting, TrialTable
from raymeta.search.trial import Mode, State, Trial
from raymeta.spaces import Integer
from raymeta.spaces.nesting import ABSENT

DIRECTIONS = {"min": "minimize", "max": "maximize"}
STATES = {State.RUNNING: "RUNNING", State.COMPLETE: "COMPLETE", State.PRUNED: "PRUNED", State.FAILED: "FAIL"}


def as_study(space: Any, trials: Sequence[Trial], mode: Mode, storage: Any, name: str | None) -> Any:
    optuna = import_optional("optuna", "to_optuna")
    objectives = max((len(trial.values) for trial in trials), default=0) or 1
    modes = [mode] * objectives if isinstance(mode, str) else mode
    directions = [DIRECTIONS[each] for each in modes]
    study = optuna.create_study(storage=storage, study_name=name, directions=directions)
    settings = TrialTable(space, trials).settings
    distributions = {setting.name: _distribution(setting) for setting in settings}
    for row, trial in enumerate(trials):
        values = {each.name: each.values[row] for each in settings if each.values[row] is not ABSENT}
        study.add_trial(_frozen(trial, values, {name: distributions[name] for name in values}))
    return study


def _distribution(setting: Setting) -> Any:
    """It has no steps: a known result may lie between them, and Optuna has none on a log scale."""
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    numbers = setting.numbers
    if numbers is None:
        return CategoricalDistribution(setting.choices)
    kind: Any = IntDistribution if isinstance(numbers, Integer) else FloatDistribution
    return kind(numbers.low, numbers.high, log=numbers.log)


def _frozen(trial: Trial, values: dict[str, Any], distributions: dict[str, Any]) -> Any:
    from optuna.trial import TrialState, create_trial

    has_whole_steps = all(step == int(step) for step in trial.curve)  # as Optuna's must be
    steps = map(int, trial.curve) if has_whole_steps else range(1, len(trial.curve) + 1)
    constraints: dict[str, Any] = {}
    if trial.constraints and "constraints" in signature(create_trial).parameters:
        constraints["constraints"] = {str(index): each for index, each in enumerate(trial.constraints)}
    elif trial.constraints:  # where Optuna 4 looks for them
        constraints["system_attrs"] = {"constraints": list(trial.constraints)}
    frozen = create_trial(
        state=TrialState[STATES[trial.state]],
        values=trial.values or None,
        params=values,
        distributions=distributions,
        intermediate_values=dict(zip(steps, trial.curve.values(), strict=True)),
        user_attrs={"error": trial.error} if trial.error else {},
        **constraints,
    )
    if frozen.datetime_complete is not None:  # only its duration is known
        frozen.datetime_start = frozen.datetime_complete - timedelta(seconds=trial.seconds)
    return frozen
