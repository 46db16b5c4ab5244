"""A library that calls its objective itself, as an ask/tell optimizer.

The library runs in a thread, which waits inside the objective until the values are told. The two threads
take turns, so a seed fixes the result.
"""

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from contextlib import closing
from functools import partial
from queue import SimpleQueue
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.random import get_bit_generator, set_bit_generator  # type: ignore[attr-defined]

from raymeta.errors import UserError, unknown_name
from raymeta.optimizers.base import Optimizer, Search
from raymeta.optimizers.box import Array
from raymeta.optimizers.feasibility import INFEASIBLE, violation_of

Objective = Callable[[Array], Array]  # points (n, dim) to values (n,)

# Libraries do arithmetic on values, which infinity breaks, and Nevergrad cuts them off at 5e20.
PENALTY, FAILED = 1e18, 1e20
SHELL_OPTIONS = ("population", "transfer")
_GLOBAL_GENERATOR = threading.Lock()


class Start(NamedTuple):
    """What a library needs for one search. It holds only the coordinates that are free."""

    low: Array
    high: Array
    point: Array  # for a method that starts from one
    evaluations: int
    seed: int
    population: int | None  # None leaves it to the library
    options: Mapping[str, Any]  # the library's own parameters


class Solver(ABC):
    """One method of a library. Making one checks that both exist."""

    module: ClassVar[str]
    method: str  # as the library spells it

    @abstractmethod
    def __init__(self, method: str) -> None: ...

    @abstractmethod
    def parameter_names(self) -> Collection[str]:
        """The parameters that a user may set."""

    @abstractmethod
    def population_range(self) -> tuple[int, float]:
        """The fewest and the most agents: (1, 1) for a method without a population."""

    @abstractmethod
    def solve(self, objective: Objective, start: Start) -> None:
        """Minimise. If this returns before the budget is spent, it is called again for the rest."""


class Rival(Optimizer):
    """Runs its `solver` under the shell's budget and bounds."""

    solver: ClassVar[Solver]

    def __init__(self, bounds: Any, **options: Any) -> None:
        self._given_population = options.get("population")
        names = self.solver.parameter_names()
        self._options = {name: options.pop(name) for name in names if name in options}
        super().__init__(bounds, **options)
        self._recent = np.tile(self.best_point, (min(self.population, self.evaluations), 1))

    @classmethod
    def check_parameters(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """The library checks the values of its own parameters, when the search starts."""
        known = [*SHELL_OPTIONS, *cls.solver.parameter_names()]
        for name in given:
            if name not in known:
                raise unknown_name(f"{cls.__name__} parameter", name, known)
        shell = {name: given[name] for name in SHELL_OPTIONS if name in given}
        return {**given, **super().check_parameters(shell)}

    def usual_population(self) -> int:
        return int(min(self.default_population, self.max_population))

    @property
    def iterations(self) -> int:
        """A library does not say where its iterations end, so a population's worth counts as one."""
        return math.ceil(self.spent / self.population)

    def search(self) -> Search:
        free = self.box.span > 0
        if not free.any():
            yield self.best_point[None]
            return
        first = self.box.sample(self.rng, 1)[0] if self.spent else self.best_point
        start = Start(
            low=self.box.low[free],
            high=self.box.high[free],
            point=first[free],
            evaluations=self.evaluations - self.spent,
            seed=int(self.rng.integers(1, 2**31)),
            population=self._given_population,
            options=self._options,
        )
        with closing(_Turns(partial(self.solver.solve, start=start), start.seed)) as turns:
            proposed = self._next_points(turns, None)
            while proposed is not None:
                points = self.box.low[None].repeat(len(proposed), axis=0)
                points[:, free] = proposed
                values = yield points
                self._keep_as_agents(points)
                proposed = self._next_points(turns, _finite(values))

    def _next_points(self, turns: "_Turns", values: Array | None) -> Array | None:
        try:
            return turns.answer(values)
        except Exception as error:
            raise UserError(f"{type(self).__name__} failed: {type(error).__name__}: {error}") from error

    def _keep_as_agents(self, points: Array) -> None:
        """Where points come one by one, the latest stand for the agents in the figures of diversity."""
        if len(points) == 1:
            self._recent[(self.spent - 1) % len(self._recent)] = points[0]
            self.agents = self._recent[: self.spent]


def _finite(fitness: Array) -> Array:
    """The shell's fitness in the same order, but of a size that any library can work with."""
    if fitness.max() < INFEASIBLE:
        return fitness
    penalties = np.minimum(PENALTY * (1 + np.log1p(violation_of(fitness))), FAILED)
    return np.where(fitness < INFEASIBLE, fitness, penalties)


class _Stop(BaseException):
    """Unwinds a library's loop. No `except Exception` of its own can catch it."""


class _Turns:
    """`solve(objective)` in a thread that runs only while `answer` waits for it."""

    def __init__(self, solve: Callable[[Objective], None], seed: int) -> None:
        self._generator = np.random.MT19937(seed)
        self._answers: SimpleQueue[Array | None] = SimpleQueue()
        self._questions: SimpleQueue[Array | BaseException | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._work, args=(solve,), daemon=True)

    def answer(self, values: Array | None) -> Array | None:
        """Give the values of the last points, or None to begin. Returns the next, or None at the end."""
        # All these libraries draw from NumPy's global generator somewhere. For their turn it is the run's.
        with _GLOBAL_GENERATOR:
            users_generator = get_bit_generator()
            set_bit_generator(self._generator)
            try:
                if values is None:
                    self._thread.start()
                else:
                    self._answers.put(values)
                question = self._questions.get()
            finally:
                set_bit_generator(users_generator)
        if isinstance(question, BaseException):
            raise question
        return question

    def close(self) -> None:
        self._answers.put(None)

    def _work(self, solve: Callable[[Objective], None]) -> None:
        try:
            with np.errstate(all="ignore"):
                solve(self._objective)
            self._questions.put(None)
        except BaseException as error:
            self._questions.put(error)

    def _objective(self, points: Array) -> Array:
        self._questions.put(points)
        values = self._answers.get()
        if values is None:
            self.close()  # for a library that asks again all the same
            raise _Stop
        return values
