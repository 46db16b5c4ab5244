"""What a comparison runs: optimizers, and on some tasks back-propagation."""

import json
import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

from raymeta import optimizers
from raymeta.analysis.sensitivity import Variant
from raymeta.errors import UserError, unknown_name
from raymeta.optimizers import OptimizerSpec
from raymeta.plugins import source_hash

RANDOM = "random"
SOLVERS = {"sgd": "SGD with momentum", "adam": "Adam"}
MOST_VARIANTS = 200


@dataclass(frozen=True)
class Solver:
    """Back-propagation, which enters the tasks that search a network's weights."""

    label: str
    name: str
    parameters: dict[str, Any]  # of the NetworkClassifier


Algorithm = OptimizerSpec | Solver


class Entrant(NamedTuple):
    """An algorithm in a study."""

    name: str  # in the tables
    key: str  # in the journal. It does not hang on the label, so a new label repeats no run.
    algorithm: Algorithm
    variant: Variant | None = None

    @property
    def source(self) -> str:
        """What the key stands for, so that a study is never resumed with something else under it."""
        if isinstance(self.algorithm, Solver) or self.algorithm.is_builtin:
            return self.algorithm.label
        return _with_source(self.algorithm)


def listed(given: Any) -> list[Any]:
    """A comma-separated text, a list or one object, as a list."""
    if isinstance(given, str):
        return [part.strip() for part in given.split(",") if part.strip()]
    if isinstance(given, Iterable):
        return [each for item in given for each in listed(item)]
    return [given]


def without_label(text: str) -> tuple[str | None, str]:
    """The two parts of "Label=name". An = after the first colon belongs to a parameter."""
    label, equals, rest = text.partition("=")
    if not equals or ":" in label:
        return None, text
    if not label.strip() or not rest.strip():
        raise UserError(f"Cannot read {text!r}. Put a label before a name, as in Mine=mine:Walk.")
    return label.strip(), rest.strip()


def resolve_entrants(given: Any, *, with_solvers: bool) -> list[Entrant]:
    """The algorithms in the order given, followed by those that always take part."""
    labelled: list[tuple[str | None, Any]]
    if isinstance(given, Mapping):
        labelled = [(str(label), each) for label, each in given.items()]
    else:
        labelled = [without_label(each) if isinstance(each, str) else (None, each) for each in listed(given)]
    if not labelled:
        raise UserError("No optimizer is named. Give at least one, such as `--optimizers ahala,gwo`.")

    by_name: dict[str, Entrant] = {}
    for label, each in labelled:
        for entrant in _entrants(label, each):
            if by_name.setdefault(entrant.name, entrant).algorithm != entrant.algorithm:
                raise UserError(f"Two different optimizers are both called {entrant.name!r}. Rename one.")
            if entrant.variant is not None:
                by_name[entrant.name] = entrant

    solvers = {each.algorithm.name for each in by_name.values() if isinstance(each.algorithm, Solver)}
    if solvers and not with_solvers:
        raise UserError(
            f"{min(solvers)} trains a network's weights, so it needs `--problems weights` and `--data`."
        )
    unasked = [name for name in SOLVERS if with_solvers and name not in solvers]
    for name in [*unasked, RANDOM]:
        by_name.setdefault(name, Entrant(name, name, _resolve(name)))
    return list(by_name.values())


def choose_reference(reference: Any, entrants: list[Entrant], included: Collection[str]) -> str:
    """The name of the optimizer that the others are tested against: by default the first."""
    names = [*(each.name for each in entrants), *included]
    if reference is None:
        return names[0]
    if isinstance(reference, str) and reference in names:
        return reference
    try:
        wanted = _resolve(reference)
        return next(each.name for each in entrants if each.algorithm == wanted)
    except (UserError, StopIteration):
        raise unknown_name("optimizer with runs to serve as `--reference` called", reference, names) from None


def _entrants(label: str | None, given: Any) -> list[Entrant]:
    if not isinstance(given, str):
        algorithm = _resolve(given)
        name = label or algorithm.label
        # Two classes may share their own name, so here the label is part of the key.
        return [Entrant(name, f"{name}={algorithm.label}", algorithm)]

    parts = [part.strip() for part in given.split(":")]
    swept = [part.partition("=") for part in parts if "|" in part and "=" in part]
    if not swept:
        algorithm = _resolve(given)
        return [Entrant(label or algorithm.label, algorithm.label, algorithm)]

    common = ":".join(part for part in parts if not ("|" in part and "=" in part))
    choices = [[(name.strip(), each.strip()) for each in values.split("|")] for name, _, values in swept]
    if math.prod(map(len, choices)) > MOST_VARIANTS:
        raise UserError(f"{given!r} stands for more than {MOST_VARIANTS} optimizers. Give fewer values.")
    entrants = []
    for settings in product(*choices):
        own = "".join(f":{name}={value}" for name, value in settings)
        algorithm = _resolve(common + own)
        name = label + own if label else algorithm.label
        entrants.append(Entrant(name, algorithm.label, algorithm, Variant(label or common, dict(settings))))
    return entrants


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
