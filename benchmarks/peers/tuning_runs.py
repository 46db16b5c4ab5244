"""Runs of one searcher on the precomputed tuning tasks. It imports no raymeta, so SMAC can use it too."""

import heapq
import json
import runpy
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

TRIALS = 100


@cache
def load(data: str) -> dict[str, Any]:
    return runpy.run_path(str(Path(data) / "tuning" / "load.py"))


def as_searched(space: dict[str, Any]) -> dict[str, Any]:
    """Every searcher gets an ordinal setting as its position."""
    return {
        name: {"type": "int", "low": 0, "high": len(each["values"]) - 1, "log": False}
        if each["type"] == "ordinal"
        else each
        for name, each in space.items()
    }


def as_measured(config: dict[str, Any], space: dict[str, Any]) -> dict[str, Any]:
    return {
        name: space[name]["values"][value] if space[name]["type"] == "ordinal" else value
        for name, value in config.items()
    }


def applies(setting: dict[str, Any], config: dict[str, Any]) -> bool:
    return all(config[parent] in values for parent, values in setting.get("only_if", {}).items())


class Optuna:
    """With its defaults."""

    def __init__(self, sampler: str, space: dict[str, Any], seed: int) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.space, self.study = (
            space,
            optuna.create_study(sampler=getattr(optuna.samplers, sampler)(seed=seed)),
        )

    def ask(self) -> tuple[Any, dict[str, Any]]:
        trial = self.study.ask()
        for name, each in self.space.items():
            if each["type"] == "categorical":
                trial.suggest_categorical(name, each["values"])
            elif applies(each, trial.params):
                suggest = trial.suggest_int if each["type"] == "int" else trial.suggest_float
                suggest(name, each["low"], each["high"], log=each["log"])
        return trial, trial.params

    def tell(self, trial: Any, loss: float) -> None:
        self.study.tell(trial, loss)


class Smac:
    """SMAC's facade for hyperparameters, a random forest, with one evaluation of each config."""

    def __init__(self, space: dict[str, Any], seed: int) -> None:
        import ConfigSpace as cs
        from smac import HyperparameterOptimizationFacade, Scenario

        configs = cs.ConfigurationSpace(seed=seed)
        for name, each in space.items():
            if each["type"] == "categorical":
                configs.add(cs.Categorical(name, each["values"]))
            else:
                kind = cs.Integer if each["type"] == "int" else cs.Float
                configs.add(kind(name, (each["low"], each["high"]), log=each["log"]))
            for parent, values in each.get("only_if", {}).items():
                configs.add(cs.InCondition(configs[name], configs[parent], values))
        self.folder = tempfile.TemporaryDirectory()
        scenario = Scenario(
            configs, deterministic=True, n_trials=TRIALS, seed=seed, output_directory=Path(self.folder.name)
        )
        self.smac = HyperparameterOptimizationFacade(scenario, lambda config, seed: 0, logging_level=False)

    def ask(self) -> tuple[Any, dict[str, Any]]:
        trial = self.smac.ask()
        return trial, dict(trial.config)

    def tell(self, trial: Any, loss: float) -> None:
        from smac.runhistory import TrialValue

        self.smac.tell(trial, TrialValue(loss), save=False)


def peer(name: str, space: dict[str, Any], seed: int) -> Any:
    return Smac(space, seed) if name == "SMAC" else Optuna(name, space, seed)


def run(searcher: Any, task: Any, seed: int, workers: int, trials: int = TRIALS) -> list[float]:
    """The loss of each trial, in the order in which they started. Trials take log-normal times."""
    lengths = np.random.default_rng(seed).lognormal(0, 0.8, trials)
    running: list[tuple[float, int, Any]] = []
    now, losses = 0.0, []
    for number in range(trials):
        if len(running) == workers:
            now, ended, trial = heapq.heappop(running)
            searcher.tell(trial, losses[ended])
        trial, config = searcher.ask()
        losses.append(task.loss(as_measured(config, task.space), seed))
        heapq.heappush(running, (now + lengths[number], number, trial))
    return losses


def measured_run(make: Any, data: str, task: str, seed: int, mode: int) -> dict[str, Any]:
    """`mode` is the number of workers."""
    table = load(data)["Task"](task)
    searcher = make(as_searched(table.space), seed)
    start = time.process_time()
    losses = run(searcher, table, seed, mode)
    return {"losses": losses, "seconds": time.process_time() - start}


if __name__ == "__main__":
    arguments = json.loads(sys.argv[1])
    name = arguments.pop("searcher")
    print(json.dumps(measured_run(lambda space, seed: peer(name, space, seed), **arguments)))
