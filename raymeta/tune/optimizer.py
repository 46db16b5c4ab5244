"""A Tune searcher as an optimizer, so that `raymeta.compare` can rank it beside the others."""

import functools
import inspect
import itertools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from ray import tune
from ray.tune.search import Searcher

from raymeta.errors import UserError
from raymeta.optimizers import Optimizer, OptimizerSpec, Search
from raymeta.plugins import source_hash
from raymeta.spaces import Categorical, Dimension, JoinedSpace, Real
from raymeta.spaces.nesting import KeyPath, value_at
from raymeta.tune.domains import as_domain, vector
from raymeta.tune.objectives import STEP
from raymeta.tune.problem import TuneProblem

METRIC = "loss"
SEED_PARAMETERS = ("seed", "random_state", "random_state_seed")  # as Tune's searchers spell it
MAX_REFUSALS = 1000  # a searcher answers None to skip a repeated config


class _SearcherOptimizer(Optimizer):
    """Asks a Tune searcher for one trial at a time, so that it sees every result before it chooses."""

    default_population = max_population = 1
    takes_problem = True  # so that a searcher sees a TuneProblem's real settings, choices as choices
    new_searcher: Callable[[int], Searcher]

    def __init__(self, bounds: ArrayLike, *, problem: Any = None, **options: Any) -> None:
        super().__init__(bounds, **options)
        space = (
            problem.space if isinstance(problem, TuneProblem) else JoinedSpace({"x": vector(bounds)}, seed=0)
        )
        self._space = _Offer(space)

    def search(self) -> Search:
        searcher = self.new_searcher(int(self.rng.integers(2**31)))
        if not isinstance(searcher, Searcher):
            raise UserError(f"The function given to as_optimizer returned {searcher!r}, not a Tune searcher.")
        remaining = self.evaluations - self.spent
        accepted = searcher.set_search_properties(METRIC, "min", self._space.domains(), num_samples=remaining)
        if not accepted or searcher.mode != "min":
            raise UserError(
                f"Create the {type(self).__name__} without a space, metric or mode: compare sets them."
            )
        refusals = 0
        for trial_id in map(str, itertools.count()):
            config = searcher.suggest(trial_id)
            if config == Searcher.FINISHED:
                return
            refusals = refusals + 1 if config is None else 0
            if refusals > MAX_REFUSALS:
                raise UserError(
                    f"{type(self).__name__} stopped suggesting. It must work one trial at a time."
                )
            if config is not None:
                (value,) = yield self._space.point(config)
                _report(searcher, trial_id, config, float(value))


def _report(searcher: Searcher, trial_id: str, config: Mapping[str, Any], value: float) -> None:
    if not math.isfinite(value):
        searcher.on_trial_complete(trial_id, result=None, error=True)
        return
    result = {searcher.metric: value, STEP: 1, "done": True, "config": config}
    searcher.on_trial_result(trial_id, result)
    searcher.on_trial_complete(trial_id, result=result, error=False)


class _Offer:
    """A space in the terms that every searcher knows: no lists, no objects and no distributions."""

    def __init__(self, space: JoinedSpace) -> None:
        self._space = space
        self._dimensions = space.named_dimensions()
        if len(space.bounds) > len(self._dimensions):
            raise UserError("as_optimizer cannot offer a searcher a tune.choice that holds ranges. Use gp.")

    def domains(self) -> dict[str, Any]:
        nested: dict[str, Any] = {}
        for (*parents, key), dimension in self._dimensions.items():
            branch = nested
            for parent in parents:
                branch = branch.setdefault(str(parent), {})
            branch[str(key)] = _offered(dimension)
        return nested

    def point(self, config: Mapping[str, Any]) -> np.ndarray:
        """(1, dim) for a suggested config."""
        values: dict[KeyPath, Any] = {
            path: _meant(dimension, value_at(config, path)) for path, dimension in self._dimensions.items()
        }
        of_lists = [value for path, value in values.items() if path not in self._space.dimensions]
        return np.concatenate([self._space.encode_dimensions(values), of_lists])[None]


def _holds_objects(choice: Categorical) -> bool:
    return not all(isinstance(each, int | float | str | None) for each in choice.choices)


def _offered(dimension: Dimension) -> Any:
    """Objects are offered by their index, and a distribution by its quantiles."""
    if isinstance(dimension, Real):
        return as_domain(dimension)
    if isinstance(dimension, Categorical):
        return tune.choice(range(dimension.size) if _holds_objects(dimension) else dimension.choices)
    return tune.uniform(0, 1)


def _meant(dimension: Dimension, suggested: Any) -> Any:
    """The value for what a searcher chose of the `_offered`."""
    if isinstance(dimension, Real):
        return suggested
    if isinstance(dimension, Categorical):
        return dimension.choices[int(suggested)] if _holds_objects(dimension) else suggested
    return dimension.decode(np.array([suggested]))[0]


def as_optimizer(searcher: Callable[..., Searcher], *, name: str | None = None) -> OptimizerSpec:
    """Make an optimizer of a Tune searcher, for `raymeta.compare` and `raymeta.minimize`.

    The searcher gets one trial at a time, so it sees every result before it chooses.

    Parameters
    ----------
    searcher : Searcher subclass or callable
        A class such as `OptunaSearch`, which gets each run's seed as `seed`, `random_state` or
        `random_state_seed`; or a function from the seed to a searcher. Leave out its space, metric and mode.
    name : str, optional
        Its name in the tables. By default it is that of the class or function, and a lambda needs one.

    Returns
    -------
    OptimizerSpec
        It is accepted wherever an optimizer is named.

    Examples
    --------
    >>> from ray.tune.search.optuna import OptunaSearch
    >>> from raymeta import minimize
    >>> minimize(lambda x: x[0] ** 2, [(-1, 1)], as_optimizer(OptunaSearch), evaluations=5).nfev
    5
    """
    if not callable(searcher):
        raise UserError(
            "Each run needs a new searcher with its own seed, so give as_optimizer the class, or a function: "
            f"lambda seed: {type(searcher).__name__}(seed=seed)."
        )
    inner = searcher.func if isinstance(searcher, functools.partial) else searcher
    name = name or getattr(inner, "__name__", type(inner).__name__)
    if name == "<lambda>":
        raise UserError(
            "Name this searcher for the tables: as_optimizer(lambda seed: ..., name='my-searcher')."
        )
    factory = functools.partial(_construct, searcher) if inspect.isclass(inner) else searcher
    members = {"new_searcher": staticmethod(factory), "source_identity": source_hash(searcher)}
    return OptimizerSpec(name, type(name, (_SearcherOptimizer,), members))


def _construct(cls: Callable[..., Searcher], seed: int) -> Searcher:
    parameters = inspect.signature(cls).parameters
    return cls(**{name: seed for name in SEED_PARAMETERS if name in parameters})
