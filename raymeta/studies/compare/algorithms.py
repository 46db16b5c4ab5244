"""What a comparison runs: optimizers, and on some tasks back-propagation."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from raymeta import optimizers
from raymeta.errors import UserError, unknown_name
from raymeta.optimizers import OptimizerSpec
from raymeta.plugins import source_hash

RANDOM = "random"
SOLVERS = {"sgd": "SGD with momentum", "adam": "Adam"}


@dataclass(frozen=True)
class Solver:
    """Back-propagation, which enters the tasks that search a network's weights."""

    label: str
    name: str
    parameters: dict[str, Any]  # of the NetworkClassifier


Algorithm = OptimizerSpec | Solver


def listed(given: Any) -> list[Any]:
    """A comma-separated text, a list or one object, as a list."""
    if isinstance(given, str):
        return [part.strip() for part in given.split(",") if part.strip()]
    return [each for item in given for each in listed(item)] if isinstance(given, Iterable) else [given]


def resolve_algorithms(given: Any, *, with_solvers: bool) -> dict[str, Algorithm]:
    """The algorithms by name, in the order given, followed by those that always take part."""
    if isinstance(given, Mapping):
        named = [(str(name), _resolve(each)) for name, each in given.items()]
    else:
        named = [(algorithm.label, algorithm) for algorithm in map(_resolve, listed(given))]
    if not named:
        raise UserError("No optimizer is named. Give at least one, such as `--optimizers ahala,gwo`.")
    algorithms: dict[str, Algorithm] = {}
    for name, algorithm in named:
        if algorithms.setdefault(name, algorithm) != algorithm:
            raise UserError(f"Two different optimizers are both called {name!r}. Rename one.")
    solvers = {each.name for each in algorithms.values() if isinstance(each, Solver)}
    if solvers and not with_solvers:
        raise UserError(
            f"{min(solvers)} trains a network's weights, so it needs `--problems weights` and `--data`."
        )
    for name in [*(name for name in SOLVERS if with_solvers and name not in solvers), RANDOM]:
        algorithms.setdefault(name, _resolve(name))
    return algorithms


def choose_reference(reference: Any, algorithms: Mapping[str, Algorithm]) -> str:
    """The name of the algorithm that the others are tested against: by default the first."""
    if reference is None:
        return next(iter(algorithms))
    if isinstance(reference, str) and reference in algorithms:
        return reference
    try:
        wanted = _resolve(reference)
        return next(name for name, algorithm in algorithms.items() if algorithm == wanted)
    except (UserError, StopIteration):
        raise unknown_name("optimizer to serve as `--reference` called", reference, algorithms) from None


def algorithm_sources(algorithms: Mapping[str, Algorithm]) -> dict[str, str]:
    """What each name stands for, so that a study is never resumed with something else under that name."""
    return {
        name: algorithm.label
        if isinstance(algorithm, Solver) or algorithm.is_builtin
        else _with_source(algorithm)
        for name, algorithm in algorithms.items()
    }


def _with_source(spec: OptimizerSpec) -> str:
    own = [base for base in spec.cls.__mro__[1:-1] if not base.__module__.startswith("raymeta.")]
    return " ".join([spec.label, *dict.fromkeys(map(source_hash, [spec.cls, *own]))])


def _resolve(given: Any) -> Algorithm:
    name, *settings = given.split(":") if isinstance(given, str) else [""]
    if name.lower() not in SOLVERS:
        return optimizers.resolve(given)
    try:
        parameters = {key: json.loads(value) for key, value in (each.split("=") for each in settings)}
    except ValueError:
        raise UserError(f"Cannot read {given!r}. Set numbers as in {name}:learning_rate=0.001.") from None
    return Solver(":".join([name.lower(), *settings]), name.lower(), parameters)
