"""MetaSearch beside Tune's OptunaSearch and random search: what a trial costs them, and what they find.

The searchers are driven through Tune's Searcher interface without a Tuner, so no Ray starts.
"""

import functools
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import optuna
from ray import tune
from ray.tune.search import Searcher
from ray.tune.search.optuna import OptunaSearch
from sklearn.datasets import load_breast_cancer

from benchmarks.harness import Row
from raymeta import problems
from raymeta.tune import MetaSearch, network_space, network_trainable
from raymeta.tune.direct import last_result
from raymeta.tune.searcher import DEFAULT_OPTIMIZER

BUDGETS = (30, 100)
Objective = Callable[[dict[str, Any]], float]


def drive(searcher: Searcher, space: dict[str, Any], objective: Objective, trials: int) -> list[float]:
    """The value of each trial. One runs at a time, which suits OptunaSearch and changes nothing for ours."""
    searcher.set_search_properties("loss", "min", space, num_samples=trials)
    values = []
    for trial in map(str, range(trials)):
        values.append(objective(searcher.suggest(trial)))
        searcher.on_trial_complete(trial, result={"loss": values[-1]})
    return values


def function_case(name: str, dim: int) -> tuple[dict[str, Any], Objective]:
    problem = problems.get(name, dim=dim)
    space = {f"x{index}": tune.uniform(*ends) for index, ends in enumerate(problem.bounds.tolist())}
    return space, lambda config: float(problem.error(problem([config[key] for key in space])))


def network_case() -> tuple[dict[str, Any], Objective]:
    X, y = load_breast_cancer(return_X_y=True)
    trainable = functools.partial(network_trainable, X=X, y=y, folds=3)
    return network_space(*X.shape), lambda config: last_result(trainable, config | {"epochs": 20}, {})["loss"]


def cost_rows(trials: int) -> Iterator[Row]:
    space = network_space(500, 20) | {"solver": tune.choice(["adam", "sgd"])}

    def milliseconds(searcher: Searcher) -> float:
        start = time.process_time()
        drive(searcher, space, lambda config: config["learning_rate"] + config["depth"], trials)
        return (time.process_time() - start) * 1000 / trials

    theirs = milliseconds(OptunaSearch(seed=0))
    for name in (DEFAULT_OPTIMIZER, "ahala"):
        work = f"The searcher's own cost a trial: {name}, {len(space)} settings, {trials} trials"
        yield Row(work, milliseconds(MetaSearch(name)), "ms", "OptunaSearch", theirs, "under 1 ms")


def quality_rows(title: str, space: dict[str, Any], objective: Objective, seeds: int) -> Iterator[Row]:
    def runs(make: Callable[..., Searcher], trials: int) -> np.ndarray:
        return np.array([drive(make(seed=seed), space, objective, trials) for seed in range(seeds)])

    # Neither peer looks at the budget, so a short run of theirs is the start of a long one.
    optuna_runs = runs(OptunaSearch, max(BUDGETS))
    random_runs = runs(functools.partial(MetaSearch, "random"), max(BUDGETS))
    for trials in BUDGETS:
        ours, theirs, random = (
            float(np.median(each[:, :trials].min(axis=1)))
            for each in (runs(MetaSearch, trials), optuna_runs, random_runs)
        )
        work = f"Best of {trials} trials, median of {seeds} seeds: {title}"
        yield Row(work, ours, "", "OptunaSearch", theirs, quality=f"random search: {random:.3g}")


def measure(quick: bool) -> Iterator[Row]:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    yield from cost_rows(200 if quick else 1000)
    for name, dim in (("sphere-shifted", 5), ("rastrigin-shifted", 5), ("cec2021-f4", 10)):
        yield from quality_rows(f"error on {name}, D = {dim}", *function_case(name, dim), 5 if quick else 30)
    if not quick:
        yield from quality_rows("a network's validation loss on WDBC", *network_case(), 10)
