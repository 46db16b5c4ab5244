"""From a name such as "ahala:population=50" to an optimizer or a sampler."""

import contextlib
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from raymeta.errors import UserError, unknown_name
from raymeta.optimizers.auto import Needs, automatic
from raymeta.optimizers.base import Optimizer
from raymeta.optimizers.box import Array, Box
from raymeta.optimizers.parameters import Proposer
from raymeta.optimizers.rivals import LIBRARIES, rival_class
from raymeta.plugins import load_object

METHODS = "raymeta.optimizers.methods"
# Each class is in the module of `methods/` that bears its name, with "_" for "-".
CLASSES = {
    "ahala": "AHALA",
    "ala": "ALA",
    "bas-adam": "BASAdam",
    "bka": "BKA",
    "bpso": "BPSO",
    "cma-es": "CMAES",
    "csa-adam": "CSAAdam",
    "dbo": "DBO",
    "de": "DE",
    "enhanced-two": "EnhancedTWO",
    "es": "ES",
    "ga": "GA",
    "gbo": "GBO",
    "gjo": "GJO",
    "gmvo": "GMVO",
    "gwo": "GWO",
    "hgdbo": "HGDBO",
    "hgdbo-dbo": "AttractionDBO",
    "hill-climbing": "HillClimbing",
    "l-shade": "LSHADE",
    "l-srtde": "LSRTDE",
    "lca": "LCA",
    "lgwo": "LGWO",
    "mvo": "MVO",
    "nsga2": "NSGA2",
    "portfolio": "Portfolio",
    "psa": "PSA",
    "pso": "PSO",
    "qle-sca": "QLESCA",
    "random": "RandomSearch",
    "rime": "RIME",
    "roa": "ROA",
    "run": "RUN",
    "rw-gwo": "RWGWO",
    "shade-sqp": "SHADESQP",
    "ssa": "SSA",
    "tsa": "TSA",
    "woa": "WOA",
}
ELSEWHERE = {
    "auto": ("raymeta.optimizers.auto", "Auto"),
    "gp": ("raymeta.search.gp.sampler", "GPSampler"),
    "tpe": ("raymeta.search.samplers.tpe", "TPESampler"),
}
NAMES = tuple(sorted([*CLASSES, "tpe"]))  # the published methods
SPECIAL = ("auto", "gp")


@dataclass(frozen=True)
class OptimizerSpec:
    """An optimizer's or sampler's class with some of its parameters set. Get one from `resolve`."""

    name: str
    cls: type[Proposer]
    parameters: dict[str, Any] = field(default_factory=dict, hash=False)

    @property
    def label(self) -> str:
        """The name and the parameters, as on the command line."""
        settings = (
            f"{name}={str(value).lower() if isinstance(value, bool) else value}"
            for name, value in self.parameters.items()
        )
        return ":".join([self.name, *settings])

    @property
    def is_builtin(self) -> bool:
        module = self.cls.__module__
        return module.startswith(f"{METHODS}.") or (module, self.cls.__name__) in ELSEWHERE.values()


OptimizerLike = str | type[Proposer] | OptimizerSpec


class CatalogueEntry(NamedTuple):
    name: str
    summary: str
    parameters: dict[str, Any]  # with their defaults


def create(
    spec: OptimizerLike,
    bounds: ArrayLike,
    *,
    evaluations: int,
    seed: int | None = None,
    x0: ArrayLike | None = None,
    gradient: Callable[[Array], ArrayLike] | None = None,
    default_population: int | None = None,
    problem: Any = None,
    **parameters: Any,
) -> Optimizer:
    """Make an optimizer that is ready for `ask` and `tell`.

    Parameters
    ----------
    spec : str, Optimizer subclass or OptimizerSpec
        A name such as "gwo", "de:population=20" or "scipy:dual_annealing", "module:Class", or a class.
    bounds : array-like of shape (dim, 2)
        A (low, high) pair for each dimension.
    evaluations : int
        The budget.
    seed, x0, gradient : optional
        As for `Optimizer`.
    default_population : int, optional
        Replaces the method's own default, within its limits. A population that `spec` names goes first.
    problem : Problem, optional
        Tells "auto" about constraints, objectives and cost.
    **parameters
        The optimizer's own, such as `population`.

    Returns
    -------
    Optimizer

    Examples
    --------
    >>> optimizer = create("gwo", [(-5, 5)] * 3, evaluations=100, seed=0, population=20)
    >>> optimizer.ask().shape
    (20, 3)
    """
    resolved = resolve(spec, **parameters)
    if resolved.name == "auto":
        resolved = choose(resolved, _needs_of(problem, evaluations, Box(bounds).dim))
    cls = resolved.cls.as_optimizer()
    options = dict(resolved.parameters)
    if problem is not None and getattr(cls, "takes_problem", False):
        options["problem"] = problem
    if default_population is not None:
        options.setdefault("population", min(max(default_population, cls.min_population), cls.max_population))
    if x0 is not None:  # a class with a constructor of its own need not take these
        options["x0"] = x0
    if gradient is not None:
        options["gradient"] = gradient
    return cls(bounds, evaluations=evaluations, seed=seed, **options)


def _needs_of(problem: Any, evaluations: int, dim: int) -> Needs:
    if problem is None:
        return Needs(evaluations, dim)
    needs = Needs(evaluations, dim, problem.objectives, problem.constrained, problem.costly)
    has_panel = getattr(getattr(problem, "space", None), "has_panel", False)
    return replace(needs, subject="settings and panel") if has_panel else needs


def choose(spec: OptimizerLike, needs: Needs) -> OptimizerSpec:
    """The optimizer that "auto" stands for in such a search. Any other stands for itself."""
    resolved = spec if isinstance(spec, OptimizerSpec) else resolve(spec)
    if resolved.name != "auto":
        return resolved
    name, parameters = automatic(resolved.parameters, needs)
    return resolve(name, **parameters)


def resolve(spec: OptimizerLike, **parameters: Any) -> OptimizerSpec:
    """Find an optimizer, and check its parameters.

    Parameters
    ----------
    spec : str, Optimizer subclass or OptimizerSpec
        "name" or "module:Class", either with any ":parameter=value"; or a class.
    **parameters
        Further parameters, which replace those in `spec`.

    Returns
    -------
    OptimizerSpec
        The class with its parameters. It is accepted wherever an optimizer is named.

    Examples
    --------
    >>> resolve("de:population=20", weight=0.7).label
    'de:population=20:weight=0.7'
    """
    if isinstance(spec, str):
        spec = _parse(spec)
    elif not isinstance(spec, OptimizerSpec):
        spec = _from_class(spec)
    if parameters.get("population") is None:
        parameters.pop("population", None)
    given = spec.parameters | parameters
    own = _constructor_keywords(spec.cls)
    checked = spec.cls.check_parameters({name: value for name, value in given.items() if name not in own})
    return OptimizerSpec(spec.name, spec.cls, given | checked)


def catalogue() -> list[CatalogueEntry]:
    """Every built-in optimizer."""
    entries = []
    for name in NAMES:
        cls = builtin(name)
        is_fixed = cls.as_optimizer().usual_population is Optimizer.usual_population
        population = cls.default_population if is_fixed else "auto"
        defaults = {key: each.default for key, each in cls.declared_parameters().items()}
        summary = (cls.__doc__ or "").partition("\n")[0]
        entries.append(CatalogueEntry(name, summary, {"population": population, **defaults}))
    return entries


def builtin(name: str) -> type[Proposer]:
    module, cls = ELSEWHERE.get(name) or (f"{METHODS}.{name.replace('-', '_')}", CLASSES[name])
    return getattr(import_module(module), cls)


def _parse(text: str) -> OptimizerSpec:
    head, *rest = (part.strip() for part in text.split(":"))
    name = head.lower().replace("_", "-")
    # In "ga:Mine" the head is a module, whereas "ga:population" is a slip.
    names_a_class = rest and "=" not in rest[0] and (name not in CLASSES or rest[0][:1].isupper())
    is_rival = name in LIBRARIES and (names_a_class or name != "cma")  # "cma" alone may mean our cma-es
    cls: type[Proposer]
    if is_rival:
        cls = rival_class(name, rest.pop(0) if names_a_class else "")
        name = cls.__name__
    elif names_a_class:
        name = f"{head}:{rest.pop(0)}"
        cls = _from_class(load_object(name)).cls
    elif name in CLASSES or name in ELSEWHERE:
        cls = builtin(name)
    else:
        raise unknown_name("optimizer", head, [*SPECIAL, *NAMES])
    parameters: dict[str, Any] = {}
    for setting in rest:
        key, _, value = (part.strip() for part in setting.partition("="))
        key = key.replace("-", "_")
        if not key or not value or key in parameters:
            raise UserError(
                f"Cannot read {setting!r} in {text!r}. Set a parameter once, as {name}:population=50."
            )
        parameters[key] = _read_value(value)
    return OptimizerSpec(name, cls, parameters)


def _read_value(text: str) -> Any:
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return number(text)
    return {"true": True, "false": False, "none": None}.get(text.lower(), text)


def _from_class(cls: Any) -> OptimizerSpec:
    if not (isinstance(cls, type) and issubclass(cls, Proposer)):
        raise UserError(
            f"{cls!r} is not an optimizer. Give a name such as 'ahala', or a subclass of raymeta.Optimizer "
            "or raymeta.Sampler (the class, not an instance)."
        )
    if issubclass(cls, Optimizer) and cls.search is Optimizer.search:
        raise UserError(f"{cls.__name__} must define search(self), a generator that yields points.")
    for name, place in ELSEWHERE.items():
        if place == (cls.__module__, cls.__name__):
            return OptimizerSpec(name, cls)
    package, _, module = cls.__module__.rpartition(".")
    return OptimizerSpec(module.replace("_", "-") if package == METHODS else cls.__name__, cls)


def _constructor_keywords(cls: type[Proposer]) -> set[str]:
    """The parameters that a subclass takes in an `__init__` of its own, and so checks itself."""
    constructors = [vars(base)["__init__"] for base in cls.__mro__[:-1] if "__init__" in vars(base)]
    if len(constructors) == 1:
        return set()
    *own, common = (set(inspect.signature(each).parameters) for each in constructors)
    return set().union(*own) - common
