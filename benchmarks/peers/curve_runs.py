"""Searches that stop trials early, simulated on recorded learning curves. It imports no raymeta."""

import heapq
import json
import math
import runpy
import sys
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

TRAININGS = 20  # the budget, in whole trainings
RUNGS, REDUCTION = (1, 4, 16), 4  # Tune's defaults for ASHA
FIRST_EPOCHS = 4  # the surrogate computes the others only for a trial that gets further
UNIT = {"type": "float", "low": 0.0, "high": 1.0, "log": False}

Config = dict[str, Any]


class Table:
    """Real trainings. The one with the nearest settings answers a proposal."""

    def __init__(self, settings: np.ndarray, curves: np.ndarray) -> None:
        self._settings, self._curves = settings.astype(float), curves.astype(float)
        self.space = {f"x{index}": UNIT for index in range(settings.shape[1])}
        self.steps = curves.shape[1]

    def curve(self, config: Config) -> Iterator[float]:
        distances = np.square(self._settings - [config[name] for name in self.space]).sum(axis=1)
        return iter(self._curves[distances.argmin()].tolist())


class Surrogate:
    """A task of lcbench."""

    def __init__(self, task: Any) -> None:
        self._task, self.space, self.steps = task, task.space, task.family["fixed"]["epoch"]

    def curve(self, config: Config) -> Iterator[float]:
        epochs = range(1, self.steps + 1)
        for part in (epochs[:FIRST_EPOCHS], epochs[FIRST_EPOCHS:]):
            yield from self._task.predict([config | {"epoch": epoch} for epoch in part])[0].tolist()


@cache
def load_tasks(data: str) -> dict[str, Table | Surrogate]:
    """By names such as "nmt/scratch_enja", which start with the family."""
    tuning = runpy.run_path(str(Path(data) / "tuning" / "load.py"))
    names = [name for name in tuning["TASKS"]["tasks"] if name.startswith("lcbench")]
    tasks: dict[str, Table | Surrogate] = {name: Surrogate(tuning["Task"](name)) for name in names}
    for file in sorted((Path(data) / "curves").glob("*.npz")):
        with np.load(file) as arrays:
            tasks[file.stem.replace("_", "/", 1)] = Table(arrays["settings"], arrays["curves"])
    return tasks


class Scheduler(Protocol):
    def ask(self) -> tuple[Any, Config]: ...

    def report(self, trial: Any, curve: list[float]) -> bool:
        """Whether the trial goes on."""

    def tell(self, trial: Any, curve: list[float]) -> None: ...


class Run(NamedTuple):
    records: list[tuple[int, float]]  # each new lowest value, and the steps that had been spent by then
    spent: int


def simulate(
    scheduler: Scheduler, task: Any, seed: int, workers: int, share: float = 1, enough: float = -math.inf
) -> Run:
    """Spend a `share` of the budget, or stop at a value below `enough`. Trials run at log-normal speeds."""
    rng = np.random.default_rng(seed)
    running: list[tuple[Any, ...]] = []
    records: list[tuple[int, float]] = []
    now, lowest, budget = 0.0, math.inf, math.ceil(share * TRAININGS * task.steps)
    for spent in range(1, budget + 1):
        while len(running) < workers:
            trial, config = scheduler.ask()
            seconds = rng.lognormal(0, 0.8)
            heapq.heappush(running, (now + seconds, seconds, trial, task.curve(config), []))
        now, seconds, trial, values, curve = heapq.heappop(running)
        curve.append(next(values))
        if curve[-1] < lowest:
            lowest = curve[-1]
            records.append((spent, lowest))
        if lowest < enough:
            break
        if scheduler.report(trial, curve) and len(curve) < task.steps and not math.isnan(curve[-1]):
            heapq.heappush(running, (now + seconds, seconds, trial, values, curve))
        else:
            scheduler.tell(trial, curve)
    return Run(records, budget)


def lowest_of(curve: list[float]) -> float:
    """NaN if the training diverged at once."""
    return float(np.fmin.reduce(curve))


class Asha:
    """As in Tune: at each rung, a trial goes on if it is within the best quarter of the earlier ones."""

    def __init__(self) -> None:
        self._recorded: dict[int, list[float]] = defaultdict(list)

    def goes_on(self, curve: list[float]) -> bool:
        if len(curve) not in RUNGS or not math.isfinite(curve[-1]):
            return True
        recorded = self._recorded[len(curve)]
        limit = np.quantile(recorded, 1 / REDUCTION) if recorded else math.inf
        recorded.append(curve[-1])
        return bool(curve[-1] <= limit)


class TpeWithAsha:
    """Optuna's default sampler. It is told each trial's lowest value, since that is what is scored."""

    def __init__(self, task: Any, seed: int, pruner: Any = None) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._task, self._asha, self._states = task, Asha(), optuna.trial.TrialState
        sampler = optuna.samplers.TPESampler(seed=seed)
        self._study = optuna.create_study(sampler=sampler, pruner=pruner, study_name=str(seed))

    def ask(self) -> tuple[Any, Config]:
        trial = self._study.ask()
        for name, each in self._task.space.items():
            suggest = trial.suggest_int if each["type"] == "int" else trial.suggest_float
            suggest(name, each["low"], each["high"], log=each["log"])
        return trial, trial.params

    def report(self, trial: Any, curve: list[float]) -> bool:
        return self._asha.goes_on(curve)

    def tell(self, trial: Any, curve: list[float]) -> None:
        if math.isnan(lowest_of(curve)):
            self._study.tell(trial, state=self._states.FAIL)
        else:
            self._study.tell(trial, lowest_of(curve))


class TpeWithHyperband(TpeWithAsha):
    def __init__(self, task: Any, seed: int) -> None:
        from optuna.pruners import HyperbandPruner

        super().__init__(task, seed, HyperbandPruner(max_resource=task.steps))

    def report(self, trial: Any, curve: list[float]) -> bool:
        trial.report(curve[-1], len(curve))
        return not trial.should_prune()

    def tell(self, trial: Any, curve: list[float]) -> None:
        if len(curve) < self._task.steps:
            self._study.tell(trial, state=self._states.PRUNED)
        else:
            super().tell(trial, curve)


class AshaCqr:
    """Syne Tune's ASHA with conformal quantile regression (Salinas and others, 2023), with its defaults."""

    def __init__(self, task: Any, seed: int) -> None:
        from syne_tune import config_space as ranges
        from syne_tune.optimizer.baselines import ASHACQR

        kinds = {
            "int": (ranges.randint, ranges.lograndint),
            "float": (ranges.uniform, ranges.loguniform),
        }
        space = {n: kinds[e["type"]][e["log"]](e["low"], e["high"]) for n, e in task.space.items()}
        self._scheduler = ASHACQR(space, "loss", "step", task.steps, random_seed=seed)
        self._asked = 0

    def ask(self) -> tuple[Any, Config]:
        from syne_tune.backend.trial_status import Trial

        trial = Trial(self._asked, self._scheduler.suggest().config, datetime.now())
        self._asked += 1
        self._scheduler.on_trial_add(trial)
        return trial, trial.config

    def report(self, trial: Any, curve: list[float]) -> bool:
        if math.isnan(curve[-1]):
            return False
        return self._scheduler.on_trial_result(trial, {"loss": curve[-1], "step": len(curve)}) == "CONTINUE"

    def tell(self, trial: Any, curve: list[float]) -> None:
        if math.isnan(curve[-1]):
            self._scheduler.on_trial_error(trial)
        self._scheduler.on_trial_remove(trial)


if __name__ == "__main__":
    arguments = json.loads(sys.argv[1])
    task = load_tasks(arguments.pop("data"))[arguments.pop("task")]
    print(json.dumps(simulate(AshaCqr(task, arguments["seed"]), task, **arguments)))
