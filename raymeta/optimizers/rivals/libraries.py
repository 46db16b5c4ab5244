"""How mealpy, pycma, Nevergrad and SciPy are called.

Each keeps its own defaults, but for the limits that would end a search before its budget does.
"""

import inspect
import math
import warnings
from collections.abc import Callable, Collection, Iterable
from types import ModuleType
from typing import Any, ClassVar

import numpy as np

from raymeta.errors import UserError, unknown_name
from raymeta.extras import import_optional
from raymeta.optimizers.box import Array
from raymeta.optimizers.rivals.adapter import Objective, Solver, Start

NO_POPULATION = (1, 1)


class Mealpy(Solver):
    module = "mealpy"
    PILOT_EPOCHS, MOST_EPOCHS = 5, 100_000  # mealpy refuses more

    def __init__(self, method: str) -> None:
        classes = self._library().get_all_optimizers(verbose=False)
        by_name = {f"{cls.__module__.rpartition('.')[2]}.{name}": cls for name, cls in classes.items()}
        by_name |= classes  # without the module
        self.method = _spelled(method, by_name, "mealpy")
        self._class = by_name[self.method]

    def parameter_names(self) -> Collection[str]:
        return _keywords(self._class)

    def population_range(self) -> tuple[int, float]:
        return 5, math.inf

    def solve(self, objective: Objective, start: Start) -> None:
        options = dict(start.options)
        if start.population is not None:
            options.setdefault("pop_size", start.population)
        if "epoch" not in options:
            options["epoch"] = self._epochs(start, options)
        self._run(_of_one_point(objective), start, options)

    def _epochs(self, start: Start, options: dict[str, Any]) -> int:
        """As many as the budget pays for, since most methods shrink their steps towards the last epoch.

        An epoch costs one evaluation an agent in some methods and many in others. A pilot on a made-up
        function counts them.
        """
        evaluations = 0

        def bowl(point: Array) -> float:
            nonlocal evaluations
            evaluations += 1
            return 1 + float(np.sum((point - start.point) ** 2))

        # It is cut short, as some methods refuse to be given so few epochs.
        pilot = self._run(
            bowl, start, options | {"epoch": self.MOST_EPOCHS}, {"max_epoch": self.PILOT_EPOCHS}
        )
        agents = pilot.pop_size
        cost = max(evaluations - agents, 1) / self.PILOT_EPOCHS
        epochs = math.ceil((start.evaluations - agents) / cost)
        return min(max(epochs, 2), self.MOST_EPOCHS)

    def _run(
        self,
        function: Callable[[Array], float],
        start: Start,
        options: dict[str, Any],
        termination: Any = None,
    ) -> Any:
        bounds = self._library().FloatVar(lb=start.low.tolist(), ub=start.high.tolist())
        model = self._class(**options)
        problem = {"obj_func": function, "bounds": bounds, "minmax": "min", "log_to": None}
        model.solve(problem, termination=termination, seed=start.seed)
        return model

    def _library(self) -> ModuleType:
        return import_optional(self.module, "An optimizer of mealpy")


class Pycma(Solver):
    module = "cma"
    FIRST_STEP = 0.2  # as a share of the box, as in Hansen's benchmarks on BBOB
    RESTARTS = 9
    METHODS = (
        "ipop",
        "bipop",
        "CMAEvolutionStrategy",
        "fmin",
        "fmin2",
    )

    def __init__(self, method: str) -> None:
        self._library()
        self.method = _spelled(method or "ipop", self.METHODS, "pycma")

    def parameter_names(self) -> Collection[str]:
        options = set(self._library().CMAOptions()) - {"bounds", "seed", "randn"}
        return ["sigma0", *sorted(options)]

    def population_range(self) -> tuple[int, float]:
        return 3, math.inf

    def solve(self, objective: Objective, start: Start) -> None:
        span = start.high - start.low
        options = {
            "bounds": [start.low, start.high],
            "seed": start.seed,
            "verbose": -9,
            "signals_filename": "",
        }
        if span.min() < span.max():
            options["CMA_stds"] = span / span.max()
        if start.population is not None:
            options["popsize"] = start.population
        options |= start.options
        step = options.pop("sigma0", self.FIRST_STEP * span.max())
        rng = np.random.default_rng(start.seed)
        means = [start.point]

        def next_mean() -> Array:
            return means.pop() if means else rng.uniform(start.low, start.high)

        def of_generation(points: list[Array]) -> list[float]:
            return objective(np.array(points)).tolist()

        self._library().fmin2(
            None,
            next_mean,
            step,
            options,
            parallel_objective=of_generation,
            restarts=self.RESTARTS if self.method in ("ipop", "bipop") else 0,
            bipop=self.method == "bipop",
        )

    def _library(self) -> ModuleType:
        return import_optional(self.module, "An optimizer of pycma")


class Nevergrad(Solver):
    module = "nevergrad"

    def __init__(self, method: str) -> None:
        self.method = _spelled(method, self._library().optimizers.registry, "nevergrad")

    def parameter_names(self) -> Collection[str]:
        """Those of its family, such as DifferentialEvolution. NGOpt and its like have none."""
        optimizer = self._optimizer()
        return [] if isinstance(optimizer, type) else list(optimizer.config())

    def population_range(self) -> tuple[int, float]:
        return (4, math.inf) if "popsize" in self.parameter_names() else NO_POPULATION

    def solve(self, objective: Objective, start: Start) -> None:
        options = dict(start.options)
        if start.population is not None and "popsize" in self.parameter_names():
            options.setdefault("popsize", start.population)
        make = self._optimizer()
        if options:
            make = type(make)(**make.config() | options)
        # Its CMA makes pycma give this warning in most generations.
        warnings.filterwarnings("ignore", "orphanated injected solution")
        box = self._library().p.Array(init=start.point, lower=start.low, upper=start.high)
        box.random_state = np.random.RandomState(start.seed)
        optimizer = make(parametrization=box, budget=start.evaluations)
        optimizer.minimize(_of_one_point(objective))

    def _optimizer(self) -> Any:
        return self._library().optimizers.registry[self.method]

    def _library(self) -> ModuleType:
        return import_optional(self.module, "An optimizer of Nevergrad")


class SciPy(Solver):
    module = "scipy"
    GLOBAL = ("differential_evolution", "dual_annealing", "basinhopping", "direct", "shgo")
    # The methods of `minimize` that take bounds, with their options. COBYLA and COBYQA hold a lock while
    # they run, so two runs could not take turns.
    LOCAL: ClassVar[dict[str, tuple[str, ...]]] = {
        "Nelder-Mead": ("xatol", "fatol", "adaptive", "maxiter", "maxfev"),
        "Powell": ("xtol", "ftol", "maxiter", "maxfev"),
        "L-BFGS-B": ("ftol", "gtol", "eps", "maxcor", "maxls", "maxiter", "maxfun"),
        "SLSQP": ("ftol", "eps", "maxiter"),
    }
    OURS = frozenset(["func", "bounds", "args", "x0", "seed", "rng", "workers", "vectorized", "callback"])

    def __init__(self, method: str) -> None:
        self.method = _spelled(method, [*self.GLOBAL, *self.LOCAL], "scipy")

    def parameter_names(self) -> Collection[str]:
        if self.method in self.LOCAL:
            return self.LOCAL[self.method]
        return [name for name in _keywords(self._function()) if name not in self.OURS]

    def population_range(self) -> tuple[int, float]:
        return (5, math.inf) if self.method == "differential_evolution" else NO_POPULATION

    def solve(self, objective: Objective, start: Start) -> None:
        bounds = list(zip(start.low, start.high, strict=True))
        if self.method in self.LOCAL:
            settings = {"x0": start.point, "bounds": bounds, "method": self.method}
            settings["options"] = dict(start.options)
        else:
            settings = self._settings(start, bounds) | dict(start.options)
        self._function()(_of_one_point(objective), **settings)

    def _settings(self, start: Start, bounds: list[tuple[float, float]]) -> dict[str, Any]:
        budget = start.evaluations
        evolution = {"bounds": bounds, "x0": start.point, "seed": start.seed, "maxiter": budget, "tol": 0}
        if start.population is not None:  # SciPy's own `popsize` is a multiple of the dimension
            shape = (start.population, len(bounds))
            evolution["init"] = np.random.default_rng(start.seed).uniform(start.low, start.high, shape)
        by_method: dict[str, dict[str, Any]] = {
            "differential_evolution": evolution,
            "dual_annealing": {"bounds": bounds, "x0": start.point, "seed": start.seed, "maxiter": budget},
            "basinhopping": {
                "x0": start.point,
                "seed": start.seed,
                "niter": budget,
                "minimizer_kwargs": {"bounds": bounds},
            },
            "direct": {"bounds": bounds, "maxfun": budget, "maxiter": budget, "vol_tol": 0, "len_tol": 0},
            "shgo": {"bounds": bounds, "iters": budget},
        }
        return by_method[self.method]

    def _function(self) -> Callable[..., Any]:
        from scipy import optimize

        return optimize.minimize if self.method in self.LOCAL else getattr(optimize, self.method)


def _of_one_point(objective: Objective) -> Callable[[Array], float]:
    return lambda point: objective(np.asarray(point, float).reshape(1, -1)).item()


def _keywords(function: Callable[..., Any]) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [each.name for each in parameters if each.kind != each.VAR_KEYWORD]


def _spelled(method: str, known: Iterable[str], library: str) -> str:
    """The library's own spelling of a method's name."""
    names = list(known)
    matches = [name for name in names if name.lower().replace("-", "_") == method.lower().replace("-", "_")]
    if not method:
        raise UserError(f"Name one of {library}'s optimizers, as in {library}:{names[0]}.")
    if not matches:
        raise unknown_name(f"optimizer of {library} called", method, names, limit=12)
    return method if method in matches else matches[0]
